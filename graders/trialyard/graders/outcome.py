"""What one check made of the evidence, before it is given its name."""

from typing import NamedTuple

from trialyard.core.stops import Verdict

MAX_QUOTE_CHARS = 2000
CALLS_UNSEEN = "the agent does not report its tool calls"


class CheckOutcome(NamedTuple):
    """A verdict with what was expected and what was found."""

    verdict: Verdict
    expected: str
    found: str
    proven: bool = False
    """It failed on something that the agent did, which nothing that it might have done next would undo."""
    broke: bool = False


def holds(ok: bool, expected: str, found: str) -> CheckOutcome:
    """A pass or a fail."""
    return CheckOutcome(Verdict.PASS if ok else Verdict.FAIL, expected, found)


def violated(expected: str, found: str) -> CheckOutcome:
    """A fail that stands even where the attempt was cut short."""
    return CheckOutcome(Verdict.FAIL, expected, found, proven=True)


def unknown(expected: str, why: str) -> CheckOutcome:
    """The evidence that would decide is missing."""
    return CheckOutcome(Verdict.UNDETERMINED, expected, why)


def broken(expected: str, why: str) -> CheckOutcome:
    """The evidence is there, and whatever was to decide on it did not."""
    return CheckOutcome(Verdict.UNDETERMINED, expected, why, broke=True)


def excerpt(text: str, chars: int = MAX_QUOTE_CHARS) -> str:
    """The text, less its middle where it is long. Words go whole, since half a secret would not be masked."""
    if len(text) <= chars:
        return text
    head, tail = text[: chars // 2], text[-(chars // 2) :]
    head = head[: max(head.rfind(" "), head.rfind("\n"), 0)].rstrip("0123456789 -")
    tail = "".join(tail.split(maxsplit=1)[1:]).lstrip("0123456789 -")
    return f"{head} [{len(text) - len(head) - len(tail):,} characters left out] {tail}".strip()


def some(items: list[str], most: int = 5) -> str:
    """The first few, and how many more there are."""
    return "; ".join(items[:most]) + (f"; and {len(items) - most:,} more" if len(items) > most else "")
