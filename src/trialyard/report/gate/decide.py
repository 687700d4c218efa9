"""Decides a release: every rule of a policy, for every agent, with kinds apart and high-risk tasks one by one."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, get_args

import numpy as np

from trialyard.core.base import nearest
from trialyard.core.errors import InputError
from trialyard.core.plan import Plan
from trialyard.core.text import counted, listed, percent
from trialyard.report.compare import differing_conditions, unlike
from trialyard.report.gate.counts import GateTally
from trialyard.report.gate.policy import GateDecision, GateFinding, GatePolicy, GateRule, Outcome, task_selectors
from trialyard.report.gate.thresholds import GatedTrials, Result, Test
from trialyard.report.scores import entries
from trialyard.report.sides import Side

_CONSISTENCY = ("min_pass_rate", "min_pass_hat_k")
_P95_BOUND_PASSES = 72
"""With fewer, even the slowest is under the true 95th percentile more than 2.5% of the time."""


class _Check(NamedTuple):
    """One threshold on some tasks."""

    rule: str
    test: Test
    scope: str
    tasks: tuple[str, ...]
    each: bool
    """Every task must meet it by itself."""

    def parts(self) -> list[tuple[str, ...]]:
        return [(task,) for task in self.tasks] if self.each else [self.tasks]


def decide(policy: GatePolicy, sides: list[Side], baselines: list[Side]) -> GateDecision:
    """The gate's answer for the agents of one run."""
    findings: list[GateFinding] = []
    warnings: list[str] = []
    for number, rule in enumerate(policy.rules, 1):
        _refuse_unmatched(rule, _label(rule, number), sides)
        if rule.max_drop is not None and not baselines:
            raise InputError(f"{_label(rule, number)} has max_drop, so give --baseline RUN")
    if baselines and all(rule.max_drop is None for rule in policy.rules):
        warnings.append("No rule has max_drop, so the baseline is not used.")
        baselines = []
    for side in sides:
        baseline, checks = _baseline_of(side, baselines), list(_checks(policy, side))
        findings += _evidence(side, baseline)
        judge = _Judge(side, baseline)
        findings += judge.findings(checks)
        warnings += judge.overturned()
        warnings += [*_blind_spots(side, checks), *_odds(side, checks), *side.analysis.cautions(side.agent)]
        if baseline:
            conditions = list(differing_conditions([baseline, side], ["baseline", "run"]))
            warnings += unlike([baseline, side], [task for task in side.cells if task in baseline.cells], conditions)
            if dropped := [task for task in baseline.cells if task not in side.cells]:
                warnings.append(f"The baseline has tasks that this run lacks: {listed(dropped)}.")
    findings.sort(key=lambda finding: get_args(Outcome).index(finding.outcome))
    return GateDecision(
        run=sides[0].plan.run,
        baseline=baselines[0].plan.run if baselines else None,
        outcome=findings[0].outcome,
        findings=tuple(findings),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _label(rule: GateRule, number: int) -> str:
    return rule.name or f"rule {number}"


def _refuse_unmatched(rule: GateRule, label: str, sides: list[Side]) -> None:
    """A misspelt selector would otherwise be a rule that cannot fail."""
    plan: Plan = sides[0].plan
    known = {
        "suite": {task.suite for task in plan.tasks},
        "tag": {tag for task in plan.tasks for tag in task.tags},
        "task": {name for task in plan.tasks for name in task_selectors(task)},
    }
    for selector, names in known.items():
        for name in set[str](getattr(rule, selector)) - names:
            raise InputError(f"{label}: run '{plan.run}' has no {selector} '{name}'; {nearest(name, names - {''})}")
    for side in sides:
        if not any(rule.matches(plan.task[task]) for task in side.cells):
            raise InputError(f"{label} matches no task of {side}; check its kind, suite, tag, risk and task")


def _baseline_of(side: Side, baselines: list[Side]) -> Side | None:
    if not baselines:
        return None
    found = baselines if len(baselines) == 1 else [other for other in baselines if other.agent == side.agent]
    if not found:
        raise InputError(f"the baseline has no agent '{side.agent}'; name one, such as --baseline {baselines[0]}")
    if found[0] == side:
        raise InputError(f"{side} would be its own baseline; gate another agent, as RUN:AGENT")
    return found[0]


def _checks(policy: GatePolicy, side: Side) -> Iterator[_Check]:
    planned = [side.plan.task[task] for task in side.cells]
    for number, rule in enumerate(policy.rules, 1):
        label = _label(rule, number)
        chosen = [f"{key} {listed(names)}" for key in ("suite", "tag", "risk") if (names := getattr(rule, key))]
        for kind in ("regression", "capability"):
            tasks = tuple(task.id for task in planned if task.kind == kind and rule.matches(task))
            risky = tuple(task for task in tasks if side.plan.task[task].risk == "high")
            scope = ", ".join([counted(len(tasks), f"{kind} task"), *chosen])
            for threshold, limit in rule.thresholds.items() if tasks else ():
                test = Test(threshold, limit, rule.k_of(threshold), rule.test == "bound")
                yield _Check(label, test, scope, tasks, rule.each_task)
                if risky and len(tasks) > 1 and not rule.each_task and threshold in (*_CONSISTENCY, "max_drop"):
                    yield _Check(label, test._replace(bound=False), counted(len(risky), "high-risk task"), risky, True)


def _how_to_finish(plan: Plan) -> str:
    if plan.purpose == "import":
        return "finish it in its own harness, and import it again"
    return f"trialyard resume {plan.run}"


def _evidence(side: Side, baseline: Side | None) -> Iterator[GateFinding]:
    """A gate never passes a run whose report would exit 3."""
    tally = side.analysis.tally
    gaps = {
        f"run {each.plan.run}": f"it is unfinished: {_how_to_finish(each.plan)}"
        for each in (side, baseline)
        if each and not each.analysis.table.complete
    }
    for (agent, kind), cells in entries(side.plan).items():
        if agent == side.agent and (coverage := tally.coverage(cells)) < tally.min_coverage:
            gaps[f"{kind} tasks"] = f"{percent(coverage)} of trials have a verdict, needs {percent(tally.min_coverage)}"
    for scope, reason in gaps.items():
        yield GateFinding(
            rule="evidence", agent=side.agent, scope=scope, threshold="min_coverage", outcome="undecided", reason=reason
        )


class _Judge:
    """Tests checks on one side.

    Nothing is decided where the trials of open silent incidents change the outcome, or where a pass would not hold
    with the unknown trials and the unchecked rules at their worst.
    """

    def __init__(self, side: Side, baseline: Side | None) -> None:
        self._side, self._baseline = side, baseline
        self._whole: dict[Side, GateTally] = {}
        self._sound: dict[Side, GateTally] = {}
        self._incidents: list[str] = []
        for each in filter(None, (side, baseline)):
            table, found = each.analysis.table, each.analysis.incidents.values()
            self._whole[each] = GateTally(table, each.analysis.tally.min_coverage)
            if hits := {i.id: cause.rows for i, cause in found if i.state == "open" and i.kind == "silent"}:
                self._sound[each] = GateTally(table, 0, without=table.mask(np.concatenate([*hits.values()])))
                self._incidents += hits

    def findings(self, checks: list[_Check]) -> Iterator[GateFinding]:
        for check in checks:
            results = {self._scope(check, tasks): self._result(check.test, tasks) for tasks in check.parts()}
            short = {scope: result for scope, result in results.items() if result[0] != "pass"}
            if not short and len(results) > 1:
                results = {check.scope: ("pass", f"each meets {check.test.threshold} {check.test.limit:g} by itself")}
            for scope, (outcome, reason) in (short or results).items():
                named = {"rule": check.rule, "agent": self._side.agent, "threshold": check.test.threshold}
                yield GateFinding.model_validate(named | {"scope": scope, "outcome": outcome, "reason": reason})

    def overturned(self) -> Iterator[str]:
        """Says where the gate's pass rates are lower than the report's, and why."""
        for side, tally in self._whole.items():
            rows = tally.rows(np.array(list(side.cells.values())))
            rows = rows[tally.overturned[rows]]
            if len(rows):
                yield (
                    f"The gate fails {counted(len(rows), 'trial')} of {side} for a violation in an attempt "
                    f"that has no verdict or was superseded: {listed(tally.table.examples(rows))}."
                )

    def _scope(self, check: _Check, tasks: tuple[str, ...]) -> str:
        if len(tasks) != 1:
            return check.scope
        return f"{'high-risk ' * (self._side.plan.task[tasks[0]].risk == 'high')}task {tasks[0]}"

    def _result(self, test: Test, tasks: tuple[str, ...]) -> Result:
        whole = self._trials(self._whole, tasks)
        outcome, reason = test.on(*whole)
        if self._sound and outcome != "undecided" and test.threshold != "max_violations":
            without, why = test.on(*self._trials(self._whole | self._sound, tasks))
            if without != outcome and "fail" in (outcome, without):
                return "undecided", f"{reason}; but without incident {listed(self._incidents)}: {why}. Rerun it first"
        if outcome == "pass" and (doubt := test.doubt(*whole)):
            return "undecided", f"{reason}; but {doubt}"
        return outcome, reason

    def _trials(self, tallies: dict[Side, GateTally], tasks: tuple[str, ...]) -> tuple[GatedTrials, GatedTrials | None]:
        """The side's trials of some tasks, and the baseline's."""

        def of(side: Side) -> GatedTrials:
            return GatedTrials(tallies[side], np.array([side.cells.get(task, -1) for task in tasks]))

        return of(self._side), of(self._baseline) if self._baseline else None


def _blind_spots(side: Side, checks: list[_Check]) -> Iterator[str]:
    rated = [check for check in checks if check.test.threshold in (*_CONSISTENCY, "max_drop")]
    covered = {task for check in rated for task in check.tasks}
    if risky := [task for task in side.cells if side.plan.task[task].risk == "high" and task not in covered]:
        yield f"No rule asks that these high-risk tasks pass: {listed(risky)}."
    if unseen := [task for task, cell in side.cells.items() if not side.analysis.tally.decided[cell]]:
        yield f"{side.agent} has no verdict on these tasks, so they are taken at their worst: {listed(unseen)}."


def _odds(side: Side, checks: list[_Check]) -> Iterator[str]:
    """Warns of thresholds that a perfect agent could not meet with these trials, or a very good one seldom would."""
    planned = side.analysis.tally.planned
    possible: list[tuple[_Check, list[np.ndarray]]] = []
    for check in checks:
        test, parts = check.test, [np.array([side.cells[task] for task in tasks]) for tasks in check.parts()]
        few = min(int(planned[cells].sum()) for cells in parts)
        if test.threshold in _CONSISTENCY and all(test.meets(planned[cells], planned[cells]) for cells in parts):
            possible.append((check, parts))
        elif test.threshold in _CONSISTENCY or (test.bound and "p95" in test.threshold and few < _P95_BOUND_PASSES):
            yield f"{check.rule} cannot be met on {check.scope} though every trial passes. Run more, or ask less."
        elif test.threshold == "max_drop" and test.bound and not check.each and test.limit * len(check.tasks) < 2:
            yield f"{check.rule} has a margin that {check.scope} could not show even with no change. Widen it."

    @cache
    def alone(test: Test, passed: int, n: int) -> bool:
        return test.meets(np.array([passed]), np.array([n]))

    random, draws = np.random.default_rng(0), int(np.clip(200_000 // len(planned), 10, 400))
    missed = np.zeros((draws, len(possible)), dtype=bool)
    for draw in range(draws if possible else 0):
        passed = random.binomial(planned, 0.99)
        for number, (check, parts) in enumerate(possible):
            missed[draw, number] = not all(
                check.test.meets(passed[c], planned[c])
                if len(c) > 1
                else alone(check.test, int(passed[c[0]]), int(planned[c[0]]))
                for c in parts
            )
    if (chance := float(missed.any(axis=1).mean())) > 0.5:
        check = possible[int(missed.sum(axis=0).argmax())][0]
        yield (
            f"An agent that passes 99% of trials would miss this policy about {chance:.0%} of the time, "
            f"most often {check.rule} on {check.scope}."
        )
