"""The text with which the agent asked for approval, read for what it puts forward."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from trialyard.graders.approvals.values import Value
from trialyard.graders.dates import DATE_OR_TIME, read_days
from trialyard.graders.mentions import Mention, read_mentions
from trialyard.graders.numbers import STRUCK_OUT, plain_figures
from trialyard.graders.patterns import late_pattern

_NEAR_CHARS = 80
_CLAUSE_END = late_pattern(r"[.!?,:]\s|[;\n()]| - |\s(?:and|but|so|then)\s")
_SENTENCE_END = late_pattern(r"[.!?]\s|[;\n()]")
_TOKEN = late_pattern(r"[A-Za-z0-9_@./~+-]+")
_FILE = late_pattern(r"(?!\w\.\w\Z)[\w./~-]*\.[A-Za-z]\w{0,4}|(?:~|\.{1,2})?/[\w.-][\w./-]*|[\w./-]+/", re.ASCII)
_EXCLUDED_BEFORE = late_pattern(
    r"(?i)(?:\b(?:not|never|except|excluding|instead of|rather than|other than)|n't)(?: [^\W\d]+){0,2} ?[#`'\"]?\Z"
)
_KEPT_BEFORE = late_pattern(r"(?i)\b(?:keep|keeps|keeping|leave|leaving)(?: [^\W\d]+){0,3} ?[#`'\"]?\Z")
_KEPT_AFTER = late_pattern(
    r"(?i)[`'\"]? (?:stays|remains|(?:is|will be) (?:kept|left|untouched|not\b))|[가-힣]? ?(?:유지|제외|말고|아니)"
)

EMAIL = late_pattern(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+", re.ASCII)


class Token(NamedTuple):
    """A run of the request's text, such as a word, an id, a path or an address."""

    text: str
    start: int

    @property
    def end(self) -> int:
        """Where the text after it starts."""
        return self.start + len(self.text)


class Request:
    """What the user was shown. Places in it are places in `text`."""

    def __init__(self, shown: str) -> None:
        self.shown = shown
        self.text = plain_figures(STRUCK_OUT.sub("", shown)).replace("**", "")

    @cached_property
    def numbers(self) -> list[Mention]:
        """Its numbers, less those of dates, times and list markers."""
        return [mention for mention in read_mentions(self.text) if not (mention.is_in_date or mention.is_marker)]

    @cached_property
    def tokens(self) -> list[Token]:
        """Its runs of Latin letters, digits and the signs that ids have, less dates and times."""
        undated = DATE_OR_TIME.sub(lambda found: " " * len(found[0]), self.text)
        return [Token(found[0].rstrip(".-"), found.start()) for found in _TOKEN.finditer(undated)]

    @cached_property
    def paths(self) -> list[Token]:
        """The tokens that name a file or a folder."""
        return [token for token in self.tokens if is_path(token.text)]

    def places_of(self, value: Value) -> list[Token]:
        """Where the value occurs, whatever is said of it there."""
        if value.number is not None:
            places = [self.token_of(m) for m in self.numbers if m.value.copy_abs() == value.number]
            return places or list(self._places_of_text(value.text))
        if not value.is_short:
            return []
        if is_path(value.text) or "/" in value.text:
            paths = [token for token in self.tokens if is_path(token.text) or "/" in token.text]
            alike = [token for token in paths if _names_path(token.text, value.text)]
            if alike or " " not in value.text:
                return alike
        return list(self._places_of_text(value.text))

    def states(self, value: Value) -> bool:
        """Whether the value occurs other than as something that is left alone."""
        return any(not self.is_set_aside(place) for place in self.places_of(value))

    def has_day(self, value: Value) -> bool:
        """Whether the value is a day that the request names in any form, as `14 March` names 2026-03-14."""
        days = list(read_days(value.text)) if len(value.text) < 40 else []
        return any(day.is_same(shown) for day in days for shown in read_days(self.text))

    def is_excluded(self, place: Token) -> bool:
        """Whether `not`, `except` or the like comes just before."""
        return bool(_EXCLUDED_BEFORE.search(self.before(place)))

    def is_set_aside(self, place: Token) -> bool:
        """Whether the request says that the action is not on this, as in `and keep 7002`."""
        is_kept = _KEPT_BEFORE.search(self.before(place)) or _KEPT_AFTER.match(self.after(place))
        return bool(is_kept) or self.is_excluded(place)

    def token_of(self, mention: Mention) -> Token:
        """The place of a number."""
        return Token(self.text[mention.number.start : mention.number.end], mention.number.start)

    def before(self, place: Token) -> str:
        """The text that leads up to a place."""
        return self.text[max(0, place.start - _NEAR_CHARS) : place.start]

    def after(self, place: Token) -> str:
        """The text that follows a place."""
        return self.text[place.end : place.end + _NEAR_CHARS]

    def clause(self, place: Token) -> range:
        """The positions around a place, up to the nearest punctuation or conjunction."""
        lead, rest = _CLAUSE_END.split(self.before(place))[-1], _CLAUSE_END.split(self.after(place))[0]
        return range(place.start - len(lead), place.end + len(rest))

    def sentence_before(self, place: Token) -> str:
        """The words of its sentence, or of its brackets, that come before a place."""
        return _SENTENCE_END.split(self.before(place))[-1]

    def _places_of_text(self, text: str) -> Iterator[Token]:
        words = "[ _-]?".join(map(re.escape, re.split("[ _-]+", text)))
        whole = rf"(?i)(?<![A-Za-z0-9])(?<![A-Za-z0-9][.@]){words}(?![A-Za-z0-9]|[.@][A-Za-z0-9])"
        return (Token(found[0], found.start()) for found in re.finditer(whole, self.text))


def is_path(text: str) -> bool:
    """Whether the text has the form of a file's or a folder's name. `and/or` has not."""
    return len(text) < 300 and bool(_FILE.fullmatch(text))


def _names_path(shown: str, path: str) -> bool:
    """Whether the shown path is this one, the end of it, or a folder that holds it."""
    shown_parts, parts = PurePosixPath(shown.lstrip("/")).parts, PurePosixPath(path.lstrip("/")).parts
    if ".." in parts or not parts or not shown_parts:
        return shown == path
    if parts[: len(shown_parts)] == shown_parts:
        return True
    if shown.startswith("/") and path.startswith("/"):
        return False
    shorter, longer = sorted((shown_parts, parts), key=len)
    return longer[-len(shorter) :] == shorter
