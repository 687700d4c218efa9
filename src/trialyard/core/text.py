"""Figures and lists as sentences hold them."""

from collections.abc import Collection
from datetime import UTC, datetime
from decimal import Decimal
from itertools import islice
from math import ceil, floor


def counted(number: int, noun: str) -> str:
    """`1 trial`, `1,200 trials`, `2 retries`."""
    return f"{number:,} {noun if number == 1 else noun[:-1] + 'ies' if noun.endswith('ry') else noun + 's'}"


def listed(names: Collection[str], most: int = 3) -> str:
    """The first few names, and how many more there are."""
    rest = len(names) - most
    return ", ".join(islice(names, most)) + (f" and {rest:,} more" if rest > 0 else "")


def percent(share: float | None) -> str:
    """A share to one decimal, never rounded to all or to none."""
    if share is None:
        return "-"
    return f"{min(max(share, 0.001), 0.999) if 1e-12 < share < 1 - 1e-12 else share:.1%}".replace(".0%", "%")


def with_interval(share: float | None, interval: tuple[float, float] | None) -> str:
    """`42% (31 to 53)`, with the ends rounded outwards."""
    if interval is None:
        return percent(share)
    return f"{percent(share)} ({floor(interval[0] * 100 + 1e-9)} to {ceil(interval[1] * 100 - 1e-9)})"


def points(difference: float) -> str:
    """A difference of shares, in percentage points."""
    return f"{round(difference * 100, 1) + 0:+.1f}"


def amount(value: float | None) -> str:
    """A measure to about three figures."""
    return "-" if value is None else f"{value:,.0f}" if value >= 100 else f"{Decimal(f'{value:.3g}'):f}"


def moment(seconds: float) -> str:
    """A time, in UTC."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"


def period(start: float, end: float) -> str:
    """From one time to another."""
    first, last = moment(start), moment(end)
    return first + f" to {last[11:] if first[:10] == last[:10] else last}" * (first != last) + " UTC"


def brief(text: str, most: int = 160) -> str:
    """Text on one line, cut to a length."""
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 3] + "..."
