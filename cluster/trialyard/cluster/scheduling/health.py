"""Which nodes and model replicas keep faulting. Only faults of infrastructure count, never a verdict."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from trialyard.core.progress import Avoided
from trialyard.core.record import Record
from trialyard.core.stops import Stop

STRIKES = 3
NODE_FAULTS = frozenset(
    {Stop.SANDBOX_NOT_STARTED, Stop.NODE_LOST, Stop.EVICTED, Stop.SANDBOX_KILLED, Stop.HOST_DISK_FULL}
)
REPLICA_FAULTS = frozenset({Stop.MODEL_DOWN})


class _Streak(NamedTuple):
    strikes: int = 0
    faults: int = 0
    struck: float = 0
    """When the last strike's attempt ended."""


class Health:
    """Avoids a place after three strikes with no sound attempt between them, provided that another place works.

    Attempts that were in flight together make one strike, so a single mishap condemns nothing.
    """

    def __init__(self, dimension: Literal["node", "endpoint"], avoided: Iterable[Avoided]) -> None:
        self._dimension: Literal["node", "endpoint"] = dimension
        self._faults = NODE_FAULTS if dimension == "node" else REPLICA_FAULTS
        self._streaks: dict[str, _Streak] = {}
        self._working: dict[object, set[str]] = {}
        self.avoided = {place.value for place in avoided if place.dimension == dimension}

    def faulted(self, record: Record) -> str | None:
        """The place that spoiled this attempt, if one of this kind did."""
        return self._place(record) if record.stop in self._faults else None

    def working(self, need: object) -> set[str]:
        """The places that have served `need` and have not faulted since. Not every node can run every task."""
        return self._working.setdefault(need, set())

    def add(self, record: Record, need: object) -> Avoided | None:
        """Takes in an attempt, and returns its place where that is avoided from now on."""
        place = self._place(record)
        if not place or place in self.avoided:
            return None
        if not record.stop.rule.retry:
            self._streaks.pop(place, None)
            self.working(need).add(place)
        if record.stop not in self._faults:
            return None
        for places in self._working.values():
            places.discard(place)
        strikes, faults, struck = self._streaks.get(place, _Streak())
        ended = (record.started or 0) + (record.seconds or 0)
        if (record.started or 0) >= struck:
            strikes, struck = strikes + 1, ended
        self._streaks[place] = _Streak(strikes, faults + 1, struck)
        if strikes < STRIKES or not self.working(need):
            return None
        self.avoided.add(place)
        return Avoided(dimension=self._dimension, value=place, since=ended, faults=faults + 1, cause=record.cause)

    def _place(self, record: Record) -> str | None:
        return record.place.node if self._dimension == "node" else record.place.endpoint
