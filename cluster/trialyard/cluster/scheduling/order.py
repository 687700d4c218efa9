"""The order of a run's trials. It is part of the statistics: a bad hour must not look like a hard task."""

import hashlib
import heapq
import json
from collections.abc import Iterator

from trialyard.core.plan import Cell, Plan, TrialId


def trial_order(plan: Plan) -> Iterator[TrialId]:
    """Every planned trial, in memory that grows with the cells only.

    Repeat k of n falls at a seeded random point in the k-th n-th of the run. Cells of one size so form rounds, each
    shuffled anew, and a smaller cell, such as a control, is spread evenly among them.
    """

    def positions(cell: Cell) -> Iterator[tuple[float, TrialId]]:
        for repeat in range(cell.trials):
            position = (repeat + draw(plan.settings.seed, cell.task, cell.agent, repeat) / 2**32) / cell.trials
            yield position, TrialId(cell.task, cell.agent, repeat + 1)

    return (trial for _, trial in heapq.merge(*map(positions, plan.cells)))


def draw(*key: str | int) -> int:
    """A number below 2**32 that looks random and depends on `key` alone."""
    return int.from_bytes(hashlib.blake2s(json.dumps(key).encode(), digest_size=4).digest())
