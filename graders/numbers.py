"""Reads numbers out of prose: 1,250.5, 325 million, 3억 2,500만."""

import re
from collections.abc import Iterator
from decimal import Decimal

_DIGITS = r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,9}(?![0-9])|[0-9]{1,40})(?:\.[0-9]{1,40})?"
_SMALL = {"십": 10, "백": 100, "천": 1000}
_LARGE = {"만": 10**4, "억": 10**8, "조": 10**12}
_ENGLISH = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}

# Digits glued to a Latin word, as in A320 or TRAVEL-2026, are part of a name.
_START = re.compile(
    rf"(?<![A-Za-z0-9_])(?<![A-Za-z]-|[0-9]\.)"
    rf"(?P<minus>[-−][$₩€£]?)?(?P<digits>{_DIGITS}|(?<!\.)\.[0-9]{{1,40}})(?![0-9])"
    rf"(?:(?P<power>[eE][-+]?[0-9]{{1,3}})(?![0-9])| ?(?P<scale>(?ai:{'|'.join(_ENGLISH)}))(?![A-Za-z]))?"
)
_UNIT = r"(?:[십백천]?(?:만(?![큼족료])|억|조(?![건항각]))|[십백천])"
_FIRST_UNIT = re.compile(rf"(?: (?={_UNIT} ?원))?(?P<unit>{_UNIT})")
_NEXT_PART = re.compile(rf" ?(?P<digits>{_DIGITS})(?P<unit>{_UNIT}|(?= ?원))")


def numbers_in(text: str) -> Iterator[Decimal]:
    """Each number in the text, in order."""
    position = 0
    while found := _START.search(text, position):
        value = Decimal(found["digits"].replace(",", "") + (found["power"] or ""))
        position = found.end()
        if found["scale"]:
            value *= _ENGLISH[found["scale"].lower()]
        elif unit := _FIRST_UNIT.match(text, position):
            value, position = _korean(text, value, unit["unit"], unit.end())
        yield -value if found["minus"] else value


def _korean(text: str, count: Decimal, unit: str, position: int) -> tuple[Decimal, int]:
    """Adds up parts while their units fall, so that `3억 5억` stays two numbers."""
    total = group = Decimal(0)
    large = small = 10**16
    while True:
        small = _SMALL.get(unit[:1], 1)
        group += count * small
        if unit[-1:] in _LARGE:
            large = small = _LARGE[unit[-1]]
            total, group = total + group * large, Decimal(0)
        part = _NEXT_PART.match(text, position) if unit else None
        if not part:
            return total + group, position
        count, unit = Decimal(part["digits"].replace(",", "")), part["unit"]
        size = count * _SMALL.get(unit[:1], 1)
        if size >= small or size * _LARGE.get(unit[-1:], 1) >= large:
            return total + group, position
        position = part.end()
