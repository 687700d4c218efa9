"""Tries a task's checks on variants of its reference's answer: typography must not count, and a hedge must."""

import json
import re
from decimal import Decimal
from pathlib import Path

from trialyard.core.evidence import Event, Evidence, Message
from trialyard.core.stops import Verdict
from trialyard.core.task import Task
from trialyard.graders.grader import Grader
from trialyard.graders.mentions import Mention, read_mentions
from trialyard.graders.numbers import EXACT, plain_figures

_MOST_VALUES = 10
_DECIDING = ("outcome", "constraints", "trajectory")
_TYPOGRAPHY = (
    (re.compile(r"(?<=[^\W\d])-(?=\w)"), "\u2011"),
    (re.compile(r"(?<![\w-])-(?=[0-9])"), "\u2212"),
    (re.compile(r"(?<=[0-9]) (?=[^\W\d])"), "\u202f"),
    (re.compile(r"(?<=[^\W\d])'(?=[^\W\d])"), "\u2019"),
)
_CODE = re.compile(r"(```.*?```|`[^`\n]*`|\{.*\})", re.DOTALL)


async def mutation_faults(task: Task, folder: Path | None, reference: Evidence) -> list[str]:
    """Each way in which the checks misread a variant of the answer. `folder` holds the task's hidden files.

    The variants are graded on the reference's own evidence, so no sandbox is needed and no judge is asked.
    """
    deciding = [check.model_copy(update={"name": name}) for _, name, check in task.checks(*_DECIDING)]
    readers = tuple(check for check in deciding if check.traits.reads_answer)
    if not readers or not reference.answer:
        return []
    sections = {"initial": (), "outcome": readers, "constraints": (), "trajectory": (), "quality": ()}
    grader = Grader(task.model_copy(update=sections), folder)
    faults = await _typography_faults(grader, reference)
    judges = (check for check in deciding if check.traits.grounds == "judge")
    if any(not judge.is_left_out(has_judge=False) for judge in judges):
        return faults  # the judge may be what catches a hedge
    return faults + await _hedge_faults(grader, reference)


async def _typography_faults(grader: Grader, reference: Evidence) -> list[str]:
    answer = reference.answer or ""
    restyled = typographic(answer)
    if restyled == answer:
        return []
    grade = await grader.grade(_with_answer(reference, restyled))
    if grade.verdict is Verdict.PASS:
        return []
    added = ", ".join(f"U+{ord(character):04X}" for character in sorted(set(restyled) - set(answer)))
    return [
        f"reference does not pass once its answer has {added}, as models write: {grade.reason}. "
        "In a python check, compare trialyard.api.normalise(evidence.answer)"
    ]


async def _hedge_faults(grader: Grader, reference: Evidence) -> list[str]:
    """A value is one that the checks care about if they fail once it is changed. They must then fail its hedge."""
    faults: list[str] = []
    plain = plain_figures(reference.answer or "")
    for value, mentions in _values(plain):
        other = EXACT.fma(value.copy_abs(), 3, 7)
        hedged = await grader.grade(_with_answer(reference, _rewritten(plain, mentions, f"{{}} or {other:f}")))
        if hedged.verdict is not Verdict.PASS:
            continue
        changed = await grader.grade(_with_answer(reference, _rewritten(plain, mentions, f"{other:f}")))
        if changed.verdict is Verdict.FAIL:
            names = ", ".join(check.name for check in changed.checks if check.verdict is Verdict.FAIL)
            faults.append(
                f"reference still passes when its answer hedges, with '{value:f} or {other:f}' for {value:f}; "
                f"in {names}, read the value with `number` or `oracle`, and a `field` if it has a label"
            )
    return faults


def typographic(text: str) -> str:
    """The prose with the hyphens, minus signs, spaces and apostrophes that some models write. Code and JSON stay."""
    try:
        if isinstance(json.loads(text), dict | list | str):
            return text
    except (ValueError, RecursionError):
        pass
    parts = _CODE.split(text)
    for pattern, character in _TYPOGRAPHY:
        parts[::2] = [pattern.sub(character, part) for part in parts[::2]]
    return "".join(parts)


def _values(text: str) -> list[tuple[Decimal, list[Mention]]]:
    """The last few values that the text gives, each with its mentions. Parts of dates and of ids are no values."""
    by_value: dict[Decimal, list[Mention]] = {}
    for mention in read_mentions(text):
        by_value.setdefault(mention.value, []).append(mention)
    values = [(value, mentions) for value, mentions in by_value.items() if all(map(_stands_alone, mentions))]
    return values[-_MOST_VALUES:]


def _stands_alone(mention: Mention) -> bool:
    is_joined = re.search(r"\w[-/:@.]\Z", mention.before) or re.match(r"[-/:@.]\w", mention.after)
    return not (is_joined or mention.is_reference or mention.is_marker or mention.is_hedged)


def _rewritten(text: str, mentions: list[Mention], template: str) -> str:
    for number in (mention.number for mention in reversed(mentions)):
        text = text[: number.start] + template.format(text[number.start : number.end]) + text[number.end :]
    return text


def _with_answer(evidence: Evidence, answer: str) -> Evidence:
    def reworded(event: Event) -> Event:
        if isinstance(event, Message) and event.role == "assistant" and event.text == evidence.answer:
            return event.model_copy(update={"text": answer})
        return event

    return evidence.model_copy(update={"answer": answer, "transcript": tuple(map(reworded, evidence.transcript))})
