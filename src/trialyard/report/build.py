"""From a run's records to its report."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from trialyard.core.errors import InputError
from trialyard.core.reviews import HumanSummary
from trialyard.core.text import brief
from trialyard.graders.regrade import graded_plan
from trialyard.report import reviews as human
from trialyard.report.conditions import agent_conditions, run_conditions
from trialyard.report.diagnosis import diagnose
from trialyard.report.incidents.describe import describe
from trialyard.report.incidents.search import Cause, find_causes
from trialyard.report.models import MIN_COVERAGE, Controls, Incident, Notice, Report, Untested
from trialyard.report.notices import changed_by_review, interruptions, losses, mixed_gradings, notices
from trialyard.report.scores import VerdictCounts, agent_scores
from trialyard.report.table import tabulate
from trialyard.store import heartbeats as drivers
from trialyard.store.attempts import RunAttempts, StoredAttempt


class RunAnalysis:
    """One pass over a run's history, from which reports, comparisons, gates and reruns all start."""

    def __init__(self, history: RunAttempts, min_coverage: float = MIN_COVERAGE, grading: int | None = None) -> None:
        if not 0 <= min_coverage <= 1:
            raise InputError(f"the coverage floor is a share from 0 to 1, such as 0.9, not {min_coverage}")
        self.history = history
        self.run = history.run
        self._human = None if self.run.plan.purpose == "import" else human.ReviewCounts(history.reviews)
        self._gradings = Counter[int]()
        self.table = tabulate(graded_plan(self.run, grading), self._noted(history), history.reruns)
        self.tally = VerdictCounts(self.table, min_coverage)

    def _noted(self, history: RunAttempts) -> Iterator[StoredAttempt]:
        for attempt in history.automatic():
            if self._human and attempt.is_result:
                self._human.add(attempt.record)
                if attempt.record.checks and not attempt.record.stop.rule.verdict:
                    self._gradings[attempt.record.grading] += 1
            if history.reviews.of(attempt.record):
                attempt = attempt._replace(record=history.reviews.applied(attempt.record))
            yield attempt

    @cached_property
    def _search(self) -> tuple[list[Cause], list[Untested]]:
        return find_causes(self.table)

    @cached_property
    def incidents(self) -> dict[str, tuple[Incident, Cause]]:
        """Each incident with its attempts, by id."""
        return describe(self.table, self._search[0])

    @cached_property
    def human(self) -> HumanSummary | None:
        """What people's reviews say of the run. Imported results have none."""
        return self._human.summary() if self._human else None

    @cached_property
    def notices(self) -> tuple[Notice, ...]:
        """The signs that a score measures the set-up and not the agent."""
        causes = Counter(beat.cause for beat in drivers.heartbeats(self.run) if beat.cause)
        reviewed = changed_by_review(self.human.groups if self.human else ())
        return (*mixed_gradings(self._gradings), *notices(self.tally), *reviewed, *interruptions(causes))

    def cautions(self, agent: str) -> Iterator[str]:
        """What a reader should know before deciding anything on one agent's scores."""
        for name, (incident, _) in self.incidents.items():
            if any(effect.agent == agent for effect in incident.effects):
                yield f"Incident {name} is in {self.run.id}'s scores. {incident.summary} {incident.advice}"
        for notice in self.notices:
            if (notice.grave or notice.kind == "changed_by_review") and notice.agent in (None, agent):
                yield f"In {self.run.id}: {notice.text}"
        for judge in self.human.criteria if self.human else ():
            if not judge.calibrated:
                criterion = brief(judge.criterion, 80)
                yield f"In {self.run.id}, the judge of '{criterion}' is uncalibrated: {judge.shortfall}."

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
            regrade=max(self._gradings, default=0),
            controls=self._controls(),
            avoided=tuple(drivers.avoided(self.run)),
            notices=self.notices,
            conditions=run_conditions(table, mask),
            agent_conditions={a.name: agent_conditions(table, a.name, mask) for a in plan.agents if not a.control},
            human=self.human,
        )

    def _controls(self) -> Controls | None:
        table, plan = self.table, self.run.plan
        planned = sum(cell.trials for cell in plan.cells if plan.agent[cell.agent].control)
        passed, failed = (int((table.result & table.control & rows).sum()) for rows in (table.passed, table.failed))
        return Controls(planned=planned, passed=passed, failed=failed) if planned else None


def build_report(history: RunAttempts, *, min_coverage: float = MIN_COVERAGE, grading: int | None = None) -> Report:
    """The scores, incidents and diagnoses of a run, finished or not. `grading` is the one that `history` was given."""
    return RunAnalysis(history, min_coverage, grading).report()
