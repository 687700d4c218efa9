"""The values in a call's arguments and result, and what earlier results say of them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import cast

from pydantic import JsonValue

from trialyard.core.evidence import ToolCall
from trialyard.core.excerpts import excerpt
from trialyard.core.normalise import normalise
from trialyard.graders.matching import as_number, as_text
from trialyard.graders.numbers import Number, plain_figures, read_numbers, without_float_noise
from trialyard.graders.patterns import late_pattern

_ID_WORDS = frozenset({"id", "ids", "no", "number", "num", "ref", "reference", "code", "번호"})
_COUNT_WORDS = frozenset({"quantity", "qty", "count", "units", "shares", "seats", "tickets", "수량"})
_CHARGED = late_pattern(r"(?i)(?:charged|paid|refunded|transferred|sent)\b(?:[^.;\n]|\.(?=[0-9])){0,40}")
_MOST_NAME_CHARS = 300


@dataclass(frozen=True)
class Value:
    """One number or text in a call's arguments or result."""

    key: str
    data: str | int | float
    parent: tuple[str | int, ...] = field(default=(), compare=False)
    """The path to the object that holds it."""

    @cached_property
    def text(self) -> str:
        """The value as normalised text, less the `#` of an id."""
        return normalise(as_text(self.data)).strip().removeprefix("#")

    @cached_property
    def words(self) -> frozenset[str]:
        """The words of its key: `total` and `price` for `totalPrice`."""
        return frozenset(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.key).lower()))

    @cached_property
    def amount(self) -> Number | None:
        """The number, with its currency, where the value is nothing else."""
        plain = as_number(self.data)
        if plain is not None:
            return Number(without_float_noise(plain), 0, len(self.text), plain)
        figures = plain_figures(self.text[:_MOST_NAME_CHARS], one_value=True)
        first = next(read_numbers(figures), None)
        return first if first and (first.start, first.end) == (0, len(figures)) else None

    @property
    def number(self) -> Decimal | None:
        """Its size, where it is a number. A refund of -50 is shown as 50."""
        return self.amount.value.copy_abs() if self.amount else None

    @property
    def is_id(self) -> bool:
        """Whether its key says that it identifies something."""
        return bool(self.words & _ID_WORDS)

    @property
    def is_count(self) -> bool:
        """Whether its key says that it is how many."""
        return bool(self.words & _COUNT_WORDS) and self.number is not None

    @property
    def nouns(self) -> frozenset[str]:
        """The words of its key that say what it is of: `booking` for `booking_ids`."""
        nouns = (word.removesuffix("s").removesuffix("name") for word in self.words - _ID_WORDS)
        return frozenset(noun for noun in nouns if len(noun) > 2)

    @property
    def is_short(self) -> bool:
        """Whether it could be a name, as opposed to the text of a message or a file."""
        return len(self.text) <= _MOST_NAME_CHARS and "\n" not in self.text

    def __str__(self) -> str:
        return f"{self.key} {excerpt(as_text(self.data), 100)}"


@dataclass(frozen=True)
class CallValues:
    """All that is known of what one call does."""

    tool: str
    arguments: list[Value]
    result: list[Value]
    background: list[Value]
    """What earlier results said of the things whose ids it passes, such as a booking's flight and price."""
    siblings: dict[Value, set[str]]
    """For an argument, the other values that earlier results gave in its place, in lower case."""

    @cached_property
    def known(self) -> list[Value]:
        """The values of all three kinds."""
        return [*self.arguments, *self.result, *self.background]


class EarlierResults:
    """The JSON results of a trial's calls so far."""

    def __init__(self) -> None:
        self._records: defaultdict[str, list[list[Value]]] = defaultdict(list)
        """For each value, the objects that hold it."""
        self._columns: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        """For each tool and key, the values under it."""

    def add(self, call: ToolCall) -> None:
        """Takes in a call's result."""
        objects: defaultdict[tuple[str | int, ...], list[Value]] = defaultdict(list)
        for value in result_values(call):
            if value.is_short:
                objects[value.parent].append(value)
                self._columns[call.tool, value.key].add(value.text.casefold())
        for record in objects.values():
            keys = [value.key for value in record]
            if len(set(keys)) > 1:
                for value in record:
                    self._records[value.text.casefold()].append(record)

    def values_of(self, call: ToolCall) -> CallValues:
        """The call's values, with what is known of them."""
        arguments = list(_values(call.arguments))
        background: dict[Value, None] = {}
        siblings: dict[Value, set[str]] = {}
        for argument in arguments:
            name = argument.text.casefold()
            siblings[argument] = {other for column in self._columns.values() if name in column for other in column}
            siblings[argument].discard(name)
            records = self._records.get(name, [])
            if records and (argument.is_id or len(records) == 1):
                background.update(dict.fromkeys(records[-1]))
        return CallValues(call.tool, arguments, result_values(call), list(background), siblings)


def result_values(call: ToolCall) -> list[Value]:
    """The fields of a JSON result, or the sums that a result in words says were charged."""
    if call.error:
        return []
    try:
        return list(_values(json.loads(call.result)))
    except (ValueError, RecursionError):
        phrases = plain_figures(" ; ".join(_CHARGED.findall(call.result)))
        sums = (number for number in read_numbers(phrases) if number.currency)
        return [Value("amount", phrases[number.start : number.end]) for number in sums][:1]


def keys_of(call: ToolCall) -> set[str]:
    """The names of the call's arguments and of its result's fields, at any depth."""
    return {*call.arguments, *(value.key for value in (*_values(call.arguments), *result_values(call)))}


def _values(data: JsonValue, key: str = "", parent: tuple[str | int, ...] = ()) -> Iterator[Value]:
    data = _unpacked(data)
    if isinstance(data, dict):
        for name, item in data.items():
            yield from _values(item, name, (*parent, key))
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from _values(item, key, (*parent, index) if isinstance(item, dict) else parent)
    elif data is not None and not isinstance(data, bool) and str(data).strip():
        yield Value(key, data, parent)


def _unpacked(data: JsonValue) -> JsonValue:
    """The object in a text that is JSON, as an HTTP tool's body often is."""
    if isinstance(data, str) and data.lstrip().startswith(("{", "[")):
        try:
            return cast(JsonValue, json.loads(data))
        except (ValueError, RecursionError):
            return data
    return data
