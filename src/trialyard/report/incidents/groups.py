"""The groups of attempts that could share a cause: places, stretches of time, and places for a stretch."""

from collections.abc import Callable, Iterator

import numpy as np

from trialyard.core.record import Place
from trialyard.report.incidents.detector import Group
from trialyard.report.table import AttemptTable, Bools, Floats, Ints

MIN_TRIALS = 3
"""Fewer than this are never an incident."""

DIMENSIONS: dict[str, Callable[[Place], tuple[str | None, ...]]] = {
    "node": lambda place: (place.node,),
    "endpoint": lambda place: (place.endpoint,),
    "service": lambda place: place.services,
    "zone": lambda place: (place.zone,),
    "image": lambda place: (place.image_digest or place.image,),
    "worker": lambda place: (place.worker,),
}


def places(table: AttemptTable, rows: Bools, *dimensions: str) -> list[Group]:
    """One group for each value of each dimension."""
    return [
        Group(dimension, value, members)
        for dimension in dimensions
        for value, members in table.place.split_by_each(DIMENSIONS[dimension], rows).items()
        if value
    ]


def distinct(groups: list[Group]) -> list[Group]:
    """The groups large enough to test, less those that repeat an earlier one: a zone of one node is that node."""
    large = [group for group in groups if len(group.rows) >= MIN_TRIALS]
    first_with_rows = {group.rows.tobytes(): group for group in reversed(large)}
    return list(reversed(first_with_rows.values()))


def in_start_order(table: AttemptTable, rows: Ints) -> Ints:
    """Those of `rows` whose start is known. Never by end: slow failures would collect in the last window."""
    rows = rows[~np.isnan(table.started[rows])]
    return rows[np.argsort(table.started[rows], kind="stable")]


def windows(table: AttemptTable, rows: Bools) -> Iterator[Group]:
    """Half-overlapping stretches that hold 5%, 10% and 20% of the rows."""
    order = in_start_order(table, np.flatnonzero(rows))
    times = table.started[order]
    if len(order) < 2 * MIN_TRIALS:
        return
    spans: set[tuple[int, int]] = set()
    for halves in (40, 20, 10):
        edges = _edges(times, halves)
        spans |= set(zip(edges, edges[2:], strict=False))
    yield from (Group("window", "", order[a:b], timed=True) for a, b in sorted(spans) if b - a >= MIN_TRIALS)


def spells(table: AttemptTable, rows: Bools, groups: list[Group]) -> Iterator[Group]:
    """Each group in each fifth of the run. One that holds every row has the windows instead."""
    times = np.sort(table.started[rows & ~np.isnan(table.started)])
    cuts = times[[edge for edge in _edges(times, 5)[1:-1] if edge < len(times)]] if len(times) else times
    for group in groups:
        order = in_start_order(table, group.rows)
        if len(order) < len(times):
            parts = np.split(order, np.searchsorted(table.started[order], cuts))
            yield from (group._replace(rows=part, timed=True) for part in parts if MIN_TRIALS <= len(part) < len(order))


def _edges(times: Floats, parts: int) -> list[int]:
    """Where to cut sorted times into equal parts. Equal times stay together, since their order means nothing."""
    return [*np.searchsorted(times, times[np.arange(parts) * len(times) // parts]).tolist(), len(times)]


def widened(table: AttemptTable, stretch: Ints, pool: Ints, excess: Floats) -> Ints:
    """A stretch grown into `pool` for as long as the trials beside it look more like it than like the rest.

    It is never trimmed: dropping the passes at its ends would have a rerun replace failures alone.
    """
    order = in_start_order(table, pool)
    times, own = table.started[order], table.started[stretch]
    first, last = int((times < own.min()).sum()), int((times <= own.max()).sum())
    gain = excess[order] - excess[stretch].mean() / 2
    before, after = (int(np.cumsum(np.append(0, side)).argmax()) for side in (gain[:first][::-1], gain[last:]))
    return order[(times >= times[first - before]) & (times <= times[last + after - 1])]
