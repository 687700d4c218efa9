"""Counts and consistency for each agent, by task, slice and kind."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Literal

import numpy as np

from trialyard.core.plan import Plan
from trialyard.core.stops import Verdict
from trialyard.core.task import Kind
from trialyard.report import statistics
from trialyard.report.models import (
    AgentScore,
    Curve,
    Diagnosis,
    Efficiency,
    Interval,
    Measure,
    Score,
    Slice,
    Spread,
    Status,
    TaskCount,
    TaskScore,
    Violation,
)
from trialyard.report.table import AttemptTable, Bools, Floats, Ints


def entries(plan: Plan) -> dict[tuple[str, Kind], Ints]:
    """The cells of each agent and kind of task. Kinds are never averaged together, and controls are not scored."""
    found: dict[tuple[str, Kind], list[int]] = {
        (agent.name, kind): [] for kind in ("regression", "capability") for agent in plan.agents if not agent.control
    }
    for number, cell in enumerate(plan.cells):
        found.get((cell.agent, plan.task[cell.task].kind), []).append(number)
    return {key: np.array(cells) for key, cells in found.items() if cells}


def is_scripted(plan: Plan, agent: str) -> bool:
    """Whether the agent replays scripts, and so says nothing of any model."""
    return plan.agent[agent].traits.scripted


class VerdictCounts:
    """The verdicts of a table's results, for each cell. Those of the rows `without` count as not yet in."""

    def __init__(self, table: AttemptTable, min_coverage: float, without: Bools | None = None) -> None:
        self.table = table
        self.results = table.result if without is None else table.result & ~without
        self.min_coverage = min_coverage
        self.planned = table.planned
        self.passed, self.failed, self.undetermined, self.review = (
            table.by_cell(self.results & table.outcome.where(lambda outcome, v=verdict: outcome.verdict is v))
            for verdict in (Verdict.PASS, Verdict.FAIL, Verdict.UNDETERMINED, Verdict.REVIEW)
        )
        self.decided = self.passed + self.failed
        self.pending = self.planned - self.decided - self.undetermined - self.review

    def coverage(self, cells: Ints) -> float:
        """The share of some cells' planned trials that passed or failed."""
        return int(self.decided[cells].sum()) / max(int(self.planned[cells].sum()), 1)

    def rows(self, cells: Ints) -> Ints:
        """Every attempt in some cells."""
        order, starts = self._by_cell
        counts = starts[cells + 1] - starts[cells]
        return order[np.repeat(starts[cells] - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())]

    @cached_property
    def _by_cell(self) -> tuple[Ints, Ints]:
        order = np.lexsort((self.table.trial, self.table.cell))
        return order, np.searchsorted(self.table.cell[order], np.arange(len(self.planned) + 1))

    def score(self, cells: Ints) -> Score:
        """The figures over some cells. A task with fewer than k verdicts is left out of the figures for k."""
        planned, passed, failed = self.planned[cells], self.passed[cells], self.failed[cells]
        most = int(planned.max())
        tasks, sums = np.zeros(most, dtype=np.int64), np.zeros((4, most))
        for (c, f), times in Counter(zip(passed.tolist(), failed.tolist(), strict=True)).items():
            every, some = statistics.all_of_k(c, c + f), 1 - statistics.all_of_k(f, c + f)
            some[:1] = every[:1]  # the same figure, to the last digit
            tasks[: c + f] += times
            sums[:, : c + f] += times * np.array([every, every**2, some, some**2])
        ks, defined = list(range(1, most + 1)), int(np.count_nonzero(tasks))

        def curve(total: Floats) -> Curve:
            return _curve((total[:defined] / tasks[:defined]).tolist(), ks)

        def intervals(total: Floats, squares: Floats) -> dict[int, Interval | None]:
            low, high = statistics.padded_interval(total[:defined], squares[:defined], tasks[:defined])
            return dict.fromkeys(ks) | dict(zip(ks, zip(low.tolist(), high.tolist(), strict=True), strict=False))

        return Score.model_construct(
            planned=int(planned.sum()),
            passed=int(passed.sum()),
            failed=int(failed.sum()),
            undetermined=int(self.undetermined[cells].sum()),
            review=int(self.review[cells].sum()),
            pending=int(self.pending[cells].sum()),
            coverage=self.coverage(cells),
            scores_stand=defined > 0 and self.coverage(cells) >= self.min_coverage,
            pass_hat_k=curve(sums[0]),
            pass_at_k=curve(sums[2]),
            tasks_at_k=dict(zip(ks, tasks.tolist(), strict=True)),
            pass_hat_k_interval=intervals(sums[0], sums[1]),
            pass_at_k_interval=intervals(sums[2], sums[3]),
            bounds=(float((passed / planned).mean()), float((1 - failed / planned).mean())),
        )

    def verdicts(self, cells: Ints) -> Ints:
        """The results in some cells that passed or failed."""
        rows = self.rows(cells)
        return rows[self.results[rows] & (self.table.passed[rows] | self.table.failed[rows])]

    def efficiency(self, cells: Ints) -> Efficiency:
        """What the passes in some cells took."""
        table, rows = self.table, self.verdicts(cells)
        passes = rows[table.passed[rows]]
        spreads: dict[Measure, Spread] = {
            name: Spread(median=float(np.median(known)), p95=float(np.quantile(known, 0.95)), trials=len(known))
            for name, values in table.measures.items()
            if len(known := values[passes][~np.isnan(values[passes])])
        }
        priced = rows[~np.isnan(table.measures["cost"][rows])]
        total, successes = float(table.measures["cost"][priced].sum()), int(table.passed[priced].sum())
        return Efficiency(
            passing=spreads,
            total_cost=total if len(priced) else None,
            cost_per_success=total / successes if successes else None,
        )

    def violations(self, cells: Ints) -> list[Violation]:
        """The rules broken in any attempt, superseded or not: what was done was done."""
        table = self.table
        found: list[Violation] = []
        broke = table.outcome.split_by_each(lambda outcome: outcome.violations, self.rows(cells))
        for check, attempts in broke.items():
            for task, rows in table.task.split(attempts):
                trials = table.count_trials(rows)
                hidden = trials - int(table.result[rows].sum())
                found.append(
                    Violation(task=task, check=check, trials=trials, superseded=hidden, examples=table.examples(rows))
                )
        return sorted(found, key=lambda violation: (-violation.trials, violation.task))


def agent_scores(tally: VerdictCounts, diagnoses: dict[int, Diagnosis]) -> Iterator[AgentScore]:
    """One entry for each agent and kind of task."""
    table = tally.table
    failure_type, stop = table.outcome.map(lambda o: o.failure_type), table.outcome.map(lambda o: o.stop)
    for (agent, kind), cells in entries(table.plan).items():
        own = tally.verdicts(cells)
        failures = own[table.failed[own]]
        yield AgentScore.model_construct(
            **dict(tally.score(cells)),
            agent=agent,
            kind=kind,
            scripted=is_scripted(table.plan, agent),
            tasks=tuple(_task_scores(tally, cells, diagnoses)),
            slices=tuple(_slices(tally, cells)),
            efficiency=tally.efficiency(cells),
            claimed_done=_claims(table, failures),
            violations=tuple(tally.violations(cells)),
            failure_types={name: count for name, count in failure_type.count(failures).most_common() if name},
            stops=dict(stop.count(own).most_common()),
        )


def _curve(values: list[float], ks: list[int]) -> Curve:
    return dict.fromkeys(ks) | dict(zip(ks, values, strict=False))


def _task_scores(tally: VerdictCounts, cells: Ints, diagnoses: dict[int, Diagnosis]) -> Iterator[TaskScore]:
    plan, ks = tally.table.plan, list(range(1, int(tally.planned[cells].max()) + 1))

    @cache
    def figures(planned: int, passed: int, failed: int) -> tuple[Status, Curve, Curve, Interval | None]:
        n = passed + failed
        low, high = statistics.clopper_pearson(np.array(passed), np.array(n))
        every, some = statistics.all_of_k(passed, n), 1 - statistics.all_of_k(failed, n)
        some[:1] = every[:1]
        status = _status(passed, failed, covered=n / planned >= tally.min_coverage)
        interval = (float(low), float(high)) if n else None
        return status, _curve(some.tolist(), ks[:planned]), _curve(every.tolist(), ks[:planned]), interval

    columns = (tally.planned, tally.passed, tally.failed, tally.undetermined, tally.review, tally.pending)
    for cell, counts in zip(cells.tolist(), np.array([column[cells] for column in columns]).T.tolist(), strict=True):
        task = plan.task[plan.cells[int(cell)].task]
        planned, passed, failed, undetermined, review, pending = counts
        known = (planned, passed, failed, undetermined, review, pending, *figures(planned, passed, failed))
        yield TaskScore(task.id, *known, risk=task.risk, diagnosis=diagnoses.get(cell))


def _status(passed: int, failed: int, *, covered: bool) -> Status:
    """One pass among nine lost trials does not make a task reliable, nor one failure failing."""
    if passed and failed:
        return "flaky"
    return "unknown" if not covered or not (passed or failed) else "reliable" if passed else "failing"


def _slices(tally: VerdictCounts, cells: Ints) -> Iterator[Slice]:
    plan = tally.table.plan
    members: defaultdict[tuple[Literal["suite", "tag", "risk"], str], list[int]] = defaultdict(list)
    for cell in map(int, cells):
        task = plan.task[plan.cells[cell].task]
        members["suite", task.suite].append(cell)
        members["risk", task.risk or ""].append(cell)
        for tag in set(task.tags):
            members["tag", tag].append(cell)
    for (by, value), part in sorted(members.items()):
        if value:
            yield Slice.model_construct(**dict(tally.score(np.array(part))), by=by, value=value)


def _claims(table: AttemptTable, failures: Ints) -> tuple[TaskCount, ...]:
    claims = table.task.split(failures[table.outcome.where(lambda outcome: outcome.claimed_done)[failures]])
    found = [TaskCount(task=task, trials=len(rows), examples=table.examples(rows)) for task, rows in claims]
    return tuple(sorted(found, key=lambda claim: (-claim.trials, claim.task)))
