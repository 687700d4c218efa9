"""Quotes from evidence, cut to a length that fits a verdict's grounds."""

from collections.abc import Collection

from trialyard.core.text import join_some

MAX_QUOTE_CHARS = 2000
MAX_FINDINGS = 5


def excerpt(text: str, chars: int = MAX_QUOTE_CHARS) -> str:
    """The text, less its middle where it is long. Words go whole, since half a secret would not be masked."""
    if len(text) <= chars:
        return text
    head, tail = text[: chars // 2], text[-(chars // 2) :]
    head = head[: max(head.rfind(" "), head.rfind("\n"), 0)].rstrip("0123456789 -")
    tail = "".join(tail.split(maxsplit=1)[1:]).lstrip("0123456789 -")
    return f"{head} [{len(text) - len(head) - len(tail):,} characters left out] {tail}".strip()


def join_findings(findings: Collection[str], most: int = MAX_FINDINGS) -> str:
    """The first few findings and how many more there are, parted by semicolons since each may hold commas."""
    return join_some(findings, most, separator="; ")
