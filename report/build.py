"""From a run's records to its report."""

from collections.abc import Iterator
from functools import cached_property

from ..contracts.errors import InputError
from ..graders import human
from ..store import drivers
from ..store.history import Attempt, History
from .causes import Cause, find_causes
from .conditions import agent_conditions, run_conditions
from .diagnosis import diagnose
from .incidents import describe
from .model import MIN_COVERAGE, Controls, Incident, Report, Untested
from .notices import losses, notices
from .scores import Tally, agent_scores
from .table import tabulate


class Analysis:
    """One pass over a run's history, from which reports, comparisons, gates and reruns all start."""

    def __init__(self, history: History, min_coverage: float = MIN_COVERAGE) -> None:
        if not 0 <= min_coverage <= 1:
            raise InputError(f"the coverage floor is a share from 0 to 1, such as 0.9, not {min_coverage}")
        self.run = history.run
        self._human = None if self.run.plan.purpose == "import" else human.Tally(self.run)
        self._regrade = 0
        self.table = tabulate(self.run.plan, self._noted(history), history.reruns)
        self.tally = Tally(self.table, min_coverage)

    def _noted(self, history: History) -> Iterator[Attempt]:
        for attempt in history:
            if self._human and attempt.is_result:
                self._human.add(attempt.record)
                self._regrade = max(self._regrade, attempt.record.grading)
            yield attempt

    @cached_property
    def _search(self) -> tuple[list[Cause], list[Untested]]:
        return find_causes(self.table)

    @cached_property
    def incidents(self) -> dict[str, tuple[Incident, Cause]]:
        """Each incident with its attempts, by id."""
        return describe(self.table, self._search[0])

    def report(self) -> Report:
        """Everything that there is to say of the run."""
        table, plan, mask = self.table, self.run.plan, self.run.mask
        diagnoses = diagnose(table, {name: cause.rows for name, (_, cause) in self.incidents.items()})
        return Report(
            run=plan.run,
            complete=table.complete,
            purpose=plan.purpose,
            created=plan.created,
            min_coverage=self.tally.min_coverage,
            agents=tuple(agent_scores(self.tally, diagnoses)),
            incidents=tuple(incident for incident, _ in self.incidents.values()),
            untested=tuple(self._search[1]),
            losses=tuple(losses(table)),
            retries=int((table.attempt > 1).sum()),
            replaced=table.count_trials(table.replaced),
            regrade=self._regrade,
            controls=self._controls(),
            avoided=tuple(drivers.avoided(self.run)),
            notices=tuple(notices(self.tally)),
            conditions=run_conditions(table, mask),
            agent_conditions={a.name: agent_conditions(table, a.name, mask) for a in plan.agents if not a.control},
            human=self._human.summary() if self._human else None,
        )

    def _controls(self) -> Controls | None:
        table, plan = self.table, self.run.plan
        planned = sum(cell.trials for cell in plan.cells if plan.agent[cell.agent].control)
        passed, failed = (int((table.result & table.control & rows).sum()) for rows in (table.passed, table.failed))
        return Controls(planned=planned, passed=passed, failed=failed) if planned else None


def build_report(history: History, *, min_coverage: float = MIN_COVERAGE) -> Report:
    """The scores, incidents and diagnoses of a run, finished or not."""
    return Analysis(history, min_coverage).report()
