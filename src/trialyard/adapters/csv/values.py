"""Verdicts, numbers and times as they are spelt in files of results. What could mean two things is refused."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import TypeVar

from trialyard.core.stops import Verdict

Word = TypeVar("Word", bound=str)

_BLANKS = {"", "-", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"}
_VERDICTS = {
    **dict.fromkeys(("true", "t", "yes", "y", "pass", "passed", "success", "correct"), Verdict.PASS),
    **dict.fromkeys(("false", "f", "no", "n", "fail", "failed", "failure", "incorrect"), Verdict.FAIL),
    **dict.fromkeys((*_BLANKS, "undetermined"), Verdict.UNDETERMINED),
    "review": Verdict.REVIEW,
}
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]{1,2})?")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([,. '\u00a0\u202f])[0-9]{3}(?:\1[0-9]{3})*((?!\1)[.,][0-9]+)?")
_LAST_SECOND = 1e11


def shown(text: str, most: int = 40) -> str:
    """A cell, quoted for a message."""
    return f"'{text[:most]}{'...' if len(text) > most else ''}'"


def is_blank(text: str) -> bool:
    """Whether the cell says that there is no value."""
    return text.lower() in _BLANKS


def choice(column: str, text: str, *words: Word) -> Word:
    """One of some words, in any letter case."""
    for word in words:
        if word == text.lower():
            return word
    raise ValueError(f"{column}: {shown(text)} is not {' or '.join(words)}; --column {column}= ignores the column")


@lru_cache(1_000)
def verdict(text: str, pass_at: float | None) -> Verdict:
    """The verdict that a cell gives: by a word, 1 or 0, or a score against `pass_at`."""
    if found := _VERDICTS.get(text.lower()):
        return found
    score = _number(text)
    if score is None:
        raise ValueError(f"passed: {shown(text)} is not true/false, pass/fail or 1/0; leave it empty for no verdict")
    if pass_at is None and score not in (0, 1):
        raise ValueError(f"passed: {shown(text)} is a score, not 1 or 0; give the least that passes with --pass-at")
    least = 1 if pass_at is None else pass_at
    return Verdict.PASS if score >= least else Verdict.FAIL


def _number(text: str) -> float | None:
    return float(text.replace(",", ".")) if len(text) < 50 and _NUMBER.fullmatch(text) else None


def amount(text: str, decimal_comma: bool) -> float:
    """A time or a cost. `decimal_comma` says that the file's separator leaves the comma free for that."""
    bare = text.strip("$€£₩¥ \u00a0")
    if grouped := _THOUSANDS.fullmatch(bare):
        if _number(bare) is None:
            bare = bare.replace(grouped[1], "")
        elif grouped[1] == "," and not decimal_comma:
            raise ValueError(f"{shown(text)} could be {bare.replace(',', '')} or {bare.replace(',', '.')}; write it so")
    number = _number(bare)
    if number is None or number < 0:
        raise ValueError(f"{shown(text)} is not a number of 0 or more")
    return number


def count(text: str, decimal_comma: bool) -> int:
    """A whole number, in which a separator before three digits can only mark thousands."""
    grouped = _THOUSANDS.fullmatch(text)
    if grouped and not decimal_comma and text.count(".") == 1 and text.endswith(".000"):
        grouped = None  # a count that was printed to three decimals
    number = amount(text.replace(grouped[1], "") if grouped else text, decimal_comma)
    if not number.is_integer():
        raise ValueError(f"{shown(text)} is not a whole number")
    return int(number)


def is_day_number(text: str) -> bool:
    """Whether it looks like a date of 2009 to 2064 that a spreadsheet wrote as days since 1900."""
    return 40_000 <= (_number(text) or 0) < 60_000


def moment(text: str, day_first: bool | None, *, days: bool) -> float:
    """Seconds since 1970, from that number (or its milli-, micro- or nanoseconds) or a date. No zone means UTC."""
    seconds = _number(text)
    if seconds is None:
        try:
            when = datetime.fromisoformat(text)
        except ValueError:
            when = _written_date(text, day_first)
        seconds = when.replace(tzinfo=when.tzinfo or UTC).timestamp()
    elif days:
        seconds = round((seconds - 25_569) * 86_400, 3)
    else:
        seconds /= next((unit for unit in (1, 1e3, 1e6) if seconds / unit < _LAST_SECOND), 1e9)
    if not 0 <= seconds < _LAST_SECOND:
        raise ValueError(f"{shown(text)} is not a time such as 2026-01-31 14:05:00")
    return seconds


def _written_date(text: str, day_first: bool | None) -> datetime:
    from dateutil import parser

    if re.match(r"[0-9]{4}\D", text):
        day_first = False
    elif day_first is None and re.match(r"[0-9]{1,2}\.[0-9]{1,2}\.", text):
        day_first = True  # nobody writes the month first with dots
    try:
        one, other = (
            parser.parse(text, default=datetime(1970, 1, 1), dayfirst=first, tzinfos=_zone)
            for first in ((True, False) if day_first is None else (day_first, day_first))
        )
    except (ValueError, OverflowError):
        raise ValueError(f"{shown(text)} is not a time such as 2026-01-31 14:05:00+09:00") from None
    if one != other:
        raise ValueError(f"{shown(text)} could be {one:%d %B} or {other:%d %B}; give --day-first or --month-first")
    return one


def _zone(name: str | None, offset: int | None) -> int:
    if name and offset is None:
        raise ValueError(f"the zone {name} has no one offset")
    return offset or 0
