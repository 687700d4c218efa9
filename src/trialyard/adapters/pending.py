"""Works out which planned trials a file lacks."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from math import ceil

from trialyard.adapters.agents import ForeignAgent
from trialyard.adapters.trial import Pending

_MAX_UNNAMED_TASKS = 1000


class PlanCopies:
    """Finds the files that are copies of one job, perhaps taken at different times, by the trials that they share."""

    def __init__(self) -> None:
        self._first_plan: dict[Hashable, str] = {}
        self._original: dict[str, str] = {}
        self._finished = Counter[str]()

    def add(self, plan: str, identity: Hashable) -> bool:
        """Takes a finished trial of a plan, and says whether that trial was met before."""
        self._finished[plan] += 1
        first = self._first_plan.get(identity)
        if first is None:
            self._first_plan[identity] = plan
            return False
        self._original.setdefault(plan, self._original.get(first, first))
        return True

    def outdated(self) -> set[str]:
        """The plans of which another copy has finished at least as many trials."""
        fullest: dict[str, str] = {}
        for plan, _ in self._finished.most_common():
            fullest.setdefault(self._original.get(plan, plan), plan)
        return self._finished.keys() - fullest.values()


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
