"""Compares texts, values and rows with what a task expects."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import cast

import regex
from pydantic import JsonValue

from ..contracts.checks.match import Match, Row
from ..contracts.probes import Table
from .finding import excerpt, some
from .numbers import numbers_in

PATTERN_SECONDS = 5

_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,99}(?:\.[0-9]{0,99})?|\.[0-9]{1,99})(?:[eE][-+]?[0-9]{1,3})?")
_NOT_HANGUL_WORD = r"[^\W\p{Hangul}_]"


def as_text(value: JsonValue) -> str:
    """A value as it is compared and shown. Composed, since macOS spells Korean file names letter by letter."""
    return unicodedata.normalize("NFC", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def as_number(value: JsonValue) -> Decimal | None:
    """The value, if it is a number or is text that holds nothing else."""
    text = str(value).strip() if isinstance(value, str | int | float) else ""
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def named(name: str, patterns: Iterable[str]) -> bool:
    """Whether a tool's name or a path fits one of the patterns, in which `*` stands for anything."""
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def describe(match: Match) -> str:
    """The conditions, much as the task gave them."""
    shown = {key: json.dumps(value, ensure_ascii=False) for key, value in match.conditions.items()}
    return shown["equals"] if list(shown) == ["equals"] else ", ".join(f"{k} {v}" for k, v in shown.items())


def describe_fields(fields: Mapping[str, Match]) -> str:
    """Conditions by argument, column or JSON path."""
    return ", ".join(f"{name}: {describe(match)}" for name, match in fields.items())


def fits(match: Match, value: JsonValue) -> bool:
    """Whether every condition holds. Raises TimeoutError where a pattern cannot finish."""
    return next(misses(match, value), None) is None


def misses(match: Match, value: JsonValue) -> Iterator[str]:
    """Each condition that does not hold, in a few words."""
    text = "" if value is None else as_text(value)
    if match.equals is not None and not _equal(match.equals, value):
        yield "another value"
    if match.empty is not None and match.empty != (value in ([], {}) or not text.strip()):
        yield "not empty" if match.empty else "empty"
    folded = text.casefold() if match.contains or match.word or match.any_word or match.lacks else ""
    yield from (f"no '{part}'" for part in match.contains if as_text(part).casefold() not in folded)
    yield from (f"has '{part}'" for part in match.lacks if as_text(part).casefold() in folded)
    yield from (f"no word '{word}'" for word in match.word if not _has_word(folded, word))
    if match.any_word and not any(_has_word(folded, word) for word in match.any_word):
        yield "none of the words"
    if match.not_pattern and search(match.not_pattern, text):
        yield "has the forbidden pattern"
    if match.pattern:
        found = search(match.pattern, text)
        if not found:
            yield "no match for the pattern"
        text = (found[1] if found.re.groups else found[0]) or "" if found else ""
    if match.number is not None:
        wanted, slack = Decimal(str(match.number)), Decimal(str(match.tolerance))
        if not any(abs(number - wanted) <= slack for number in numbers_in(text)):
            yield "no such number"
    if match.min is not None or match.max is not None:
        yield from _out_of_range(match, text)


def _out_of_range(match: Match, text: str) -> Iterator[str]:
    numbers = numbers_in(text)
    number, another = next(numbers, None), next(numbers, None)
    if number is None or another is not None:
        yield "not one number"
    elif match.min is not None and number < Decimal(str(match.min)):
        yield "too low"
    elif match.max is not None and number > Decimal(str(match.max)):
        yield "too high"


def search(pattern: str, text: str) -> regex.Match[str] | None:
    """Unlike `re`, this lets other threads run, and raises TimeoutError on text that makes it backtrack without end."""
    compiled = regex.compile(as_text(pattern), regex.MULTILINE)
    return compiled.search(text, concurrent=True, timeout=PATTERN_SECONDS)  # pyright: ignore[reportUnknownMemberType]


def _has_word(folded: str, word: str) -> bool:
    """Korean writes particles against a word, so Hangul may follow one. 10 is not in 100, 10.5, -10 or 10만."""
    word = as_text(word).casefold()
    before = r"(?<!\p{L})" if "가" <= word[0] <= "힣" else rf"(?<!{_NOT_HANGUL_WORD})"
    before += r"(?<!\d[.,]|(?<![\w.])[-.])" if word[0].isdigit() else ""
    after = rf"(?!{_NOT_HANGUL_WORD})" + (r"(?![.,]\d|[십백천만억])" if word[-1].isdigit() else "")
    return bool(search(before + r"\s+".join(map(regex.escape, word.split())) + after, folded))


def _equal(expected: JsonValue, found: JsonValue) -> bool:
    """Files and models give numbers as text, so 3 equals "3" and 3.0. True never equals 1."""
    if isinstance(expected, dict):
        same_keys = isinstance(found, dict) and found.keys() == expected.keys()
        return same_keys and all(_equal(v, cast(dict[str, JsonValue], found)[k]) for k, v in expected.items())
    if isinstance(expected, list):
        return isinstance(found, list) and len(found) == len(expected) and all(map(_equal, expected, found))
    if expected is None or found is None:
        return expected is found
    if isinstance(expected, bool):
        return as_text(found).strip().lower() == as_text(expected)
    if isinstance(expected, str):
        return as_text(found).replace("\r\n", "\n").strip() == as_text(expected).strip()
    return as_number(found) == as_number(expected)


def field_misses(fields: Mapping[str, Match], value: JsonValue) -> Iterator[str]:
    """Each field that is absent or wrong. A name such as `items.0.id` looks inside, and `.` is the whole."""
    for path, match in fields.items():
        try:
            found = _at(value, path)
        except LookupError:
            if not match.empty:
                yield f"no {path}"
        else:
            if not fits(match, found):
                yield f"{path} is {excerpt(as_text(found), 200)}"


def _at(value: JsonValue, path: str) -> JsonValue:
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in filter(None, path.split(".")):
        if isinstance(value, dict):
            value = value[step]
        elif isinstance(value, list) and step.removeprefix("-").isdecimal():
            value = value[int(step)]
        else:
            raise LookupError(step)
    return value


def row_fits(row: Row, columns: Sequence[str], cells: Sequence[JsonValue]) -> bool:
    """Whether a table's row is the one expected, by position or by the columns that are named."""
    if isinstance(row, dict):
        found = dict(zip(columns, cells, strict=False))
        return all(column in found and fits(match, found[column]) for column, match in row.items())
    return len(row) == len(cells) and all(map(fits, row, cells))


def describe_rows(rows: Sequence[Row]) -> str:
    """The rows that a task expects."""
    shown = [describe_fields(row) if isinstance(row, dict) else ", ".join(map(describe, row)) for row in rows]
    return some([f"({row})" for row in shown]) or "no rows"


def rows_fit(rows: Sequence[Row], table: Table, *, ordered: bool) -> bool:
    """Whether the table has these rows and no others."""
    if len(rows) != len(table.rows):
        return False
    if all(row_fits(row, table.columns, cells) for row, cells in zip(rows, table.rows, strict=True)):
        return True
    return not ordered and _pairs_off(rows, table)


def _pairs_off(rows: Sequence[Row], table: Table) -> bool:
    """A loose expectation may take the row that a strict one needs, so this is a matching and not a search."""
    partner: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        for index in sorted(range(len(rows)), key=partner.__contains__):
            if index not in tried and row_fits(rows[wanted], table.columns, table.rows[index]):
                tried.add(index)
                if index not in partner or place(partner[index], tried):
                    partner[index] = wanted
                    return True
        return False

    return all(place(wanted, set()) for wanted in range(len(rows)))
