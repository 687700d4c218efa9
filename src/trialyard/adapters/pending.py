"""Works out which planned trials a file lacks."""

from collections.abc import Iterable, Iterator, Mapping
from math import ceil

from trialyard.adapters.agents import ForeignAgent
from trialyard.adapters.trial import Pending

_MAX_UNNAMED_TASKS = 1000


def pending_trials(
    where: str,
    agent: ForeignAgent,
    done: Mapping[str, int],
    *,
    tasks: Iterable[str] = (),
    repeats: int = 1,
    total: int | None = None,
) -> Iterator[Pending]:
    """The trials that one agent lacks, if each task was to be repeated so often.

    `tasks` are those that the plan names. `total` is the planned count, where it is stated, and decides how many are
    pending: any that no named task accounts for go to tasks called `(unnamed 1)` and so on.
    """
    gaps = {task: max(repeats - done.get(task, 0), 0) for task in (*done, *tasks)}
    left = sum(gaps.values()) if total is None else total - sum(done.values())
    for task, gap in gaps.items():
        if gap and left > 0:
            yield Pending(where, task, agent, min(gap, left))
            left -= gap
    unnamed = min(ceil(left / max(repeats, 1)), _MAX_UNNAMED_TASKS)
    for place in range(unnamed):
        yield Pending(where, f"(unnamed {place + 1})", agent, (left + place) // unnamed)
