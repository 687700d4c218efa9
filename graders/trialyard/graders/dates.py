"""Finds dates and times in prose, whose digits are no quantities."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from trialyard.graders.patterns import late_pattern

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_DAY = r"(?:3[01]|[12][0-9]|0?[1-9])"
_YEAR = r"(?:19|20)[0-9]{2}"
_ORDINAL = r"(?:st|nd|rd|th)?"
_FORMS = (
    rf"(?P<year>[0-9]{{4}})[-/](?P<month>[0-9]{{1,2}})[-/](?P<day>{_DAY})",
    rf"(?P<day>{_DAY}){_ORDINAL} (?:of )?(?P<month>{_MONTH})(?:\.?,? (?P<year>{_YEAR}))?",
    rf"\b(?P<month>{_MONTH})\.? (?P<day>{_DAY}){_ORDINAL}(?:, (?P<year>{_YEAR})|(?![.,][0-9]|%))",
    rf"(?:(?P<year>{_YEAR})년 ?)?(?P<month>[0-9]{{1,2}})월 ?(?P<day>{_DAY})일",
)
_DAYS = [late_pattern(rf"(?<![0-9])(?:{form})(?![0-9])") for form in _FORMS]
_UNNAMED_FORMS = "|".join(re.sub(r"\?P<\w+>", "?:", form) for form in _FORMS)

DATE_OR_TIME = late_pattern(
    rf"(?<![0-9])(?:{_UNNAMED_FORMS}|\b{_MONTH} {_YEAR}"
    r"|[0-9]{1,2}/[0-9]{1,2}/[0-9]{4}|[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?)(?![0-9])"
)
"""Any date or time, even one such as 3/4/2026 that does not tell its day from its month."""


class Day(NamedTuple):
    """A day that a text names, and where."""

    year: int | None
    month: int
    day: int
    start: int

    def is_same(self, other: "Day") -> bool:
        """Whether the two can be one day. A year that is left out is any year."""
        is_same_year = self.year is None or other.year is None or self.year == other.year
        return is_same_year and (self.month, self.day) == (other.month, other.day)


def read_days(text: str) -> Iterator[Day]:
    """Each day that the text names beyond doubt, such as 2026-03-14, 14 March or 3월 14일."""
    for pattern in _DAYS:
        for found in pattern.finditer(text):
            name = found["month"]
            month = int(name) if name.isdecimal() else _MONTHS.index(name[:3].lower()) + 1
            year = int(found["year"]) if found["year"] else None
            yield Day(year, month, int(found["day"]), found.start())
