"""Tests one threshold of a gate on some cells."""

from typing import NamedTuple

import numpy as np

from trialyard.core.text import amount, counted, listed, percent, points
from trialyard.report import statistics
from trialyard.report.gate.counts import GateTally
from trialyard.report.gate.policy import Outcome, Threshold
from trialyard.report.models import Interval, Measure
from trialyard.report.table import Floats, Ints

_SLACK = 1e-9
"""So that nine of ten meets 0.9, whatever the order of addition."""

_UNBOUNDED = 1e18
"""Stands for a time or a cost that nothing limits. A quantile of infinities is undefined."""

Result = tuple[Outcome, str]


class GatedTrials(NamedTuple):
    """One agent's results on some tasks. A task that it was never given has the cell -1."""

    tally: GateTally
    cells: Ints

    @property
    def unknown(self) -> int:
        """How many of the trials are undetermined, wait for a review, or have not run."""
        return int((self.tally.planned[self.cells] - self.tally.decided[self.cells]).sum())


class _Counts(NamedTuple):
    """Each task's passes, and the trials that they are among."""

    passed: Ints
    n: Ints

    @classmethod
    def as_decided(cls, trials: GatedTrials) -> "_Counts":
        return cls(trials.tally.passed[trials.cells], trials.tally.decided[trials.cells])

    @classmethod
    def rest_failed(cls, trials: GatedTrials) -> "_Counts":
        return cls(trials.tally.passed[trials.cells], trials.tally.planned[trials.cells])

    @classmethod
    def rest_passed(cls, trials: GatedTrials) -> "_Counts":
        planned = trials.tally.planned[trials.cells]
        return cls(planned - trials.tally.failed[trials.cells], planned)


class Test(NamedTuple):
    """One threshold of a rule."""

    threshold: Threshold
    limit: float
    k: int
    bound: bool

    def on(self, own: GatedTrials, baseline: GatedTrials | None) -> Result:
        """The outcome on the trials that have a verdict, and why."""
        if self.threshold == "max_violations":
            return self._violations(own)
        if self.threshold in ("min_pass_rate", "min_pass_hat_k"):
            return self._consistency(own)
        if baseline and self.threshold == "max_drop":
            return self._drop(own, baseline)
        return self._efficiency(own)

    def doubt(self, own: GatedTrials, baseline: GatedTrials | None) -> str:
        """How a threshold that is met would be missed with all that is unknown at its worst. Empty if it would not."""
        if self.threshold == "max_violations":
            return self._violations_at_worst(own)
        if baseline and self.threshold == "max_drop":
            return self._drop_at_worst(own, baseline)
        if not own.unknown:
            return ""
        if self.threshold in ("min_pass_rate", "min_pass_hat_k"):
            outcome, text = self._rate(_Counts.rest_failed(own))
            return "" if outcome == "pass" else f"if {_unknown(own)} had failed: {text}"
        if self.threshold == "max_cost_per_success":
            return self._cost_per_success_at_worst(own)
        return self._p95_at_worst(own)

    @property
    def _measure(self) -> Measure:
        return "seconds" if self.threshold == "max_p95_seconds" else "cost"

    @property
    def _need(self) -> str:
        return "needs a lower bound of" if self.bound else "needs"

    @property
    def _figure(self) -> str:
        return "pass rate" if self.k == 1 else f"pass^{self.k}"

    def meets(self, passed: Ints, n: Ints) -> bool:
        """Whether these counts meet a threshold on consistency."""
        if (n < self.k).all():
            return False
        value = self._interval(passed, n)[0] if self.bound else np.nanmean(statistics.pass_hat(passed, n, self.k))
        return bool(value >= self.limit - _SLACK)

    def _interval(self, passed: Ints, n: Ints) -> Interval:
        if len(n) > 1:
            return statistics.task_interval(statistics.pass_hat(passed, n, self.k)[n >= self.k])
        low, high = statistics.clopper_pearson(passed, n)
        return float(low[0]) ** self.k, float(high[0]) ** self.k

    def _decide(self, text: str, margin: float, bound_margin: float) -> Result:
        """An estimate on the wrong side fails. A bound on the wrong side only shows that more evidence is needed."""
        if margin < -_SLACK:
            return "fail", text
        if self.bound and bound_margin < -_SLACK:
            return "undecided", f"{text}; the estimate meets it, but the evidence is too thin for the bound to"
        return "pass", text

    def _consistency(self, own: GatedTrials) -> Result:
        if thin := _thin(own, self.k):
            at_best = float(statistics.pass_hat(*_Counts.rest_passed(own), self.k).mean())
            if at_best < self.limit - _SLACK:
                need = f"{self._need} {percent(self.limit)}"
                return "fail", f"{self._figure} is at most {percent(at_best)} though all the rest pass, {need}"
            return "undecided", thin
        return self._rate(_Counts.as_decided(own))

    def _rate(self, counts: _Counts) -> Result:
        passed, n = counts
        value, (low, high) = float(np.nanmean(statistics.pass_hat(passed, n, self.k))), self._interval(passed, n)
        share = f"{passed[0]} of {n[0]}; " if len(n) == 1 else ""
        need = f"{self._need} {percent(self.limit)}"
        text = f"{self._figure} {percent(value)} ({share}{percent(low)} to {percent(high)}), {need}"
        return self._decide(text, value - self.limit, low - self.limit)

    def _drop(self, own: GatedTrials, baseline: GatedTrials) -> Result:
        shared = baseline.cells >= 0
        if not shared.any() or shared.mean() < own.tally.min_coverage:
            return "undecided", f"the baseline has {shared.sum():,} of {counted(len(shared), 'task')}"
        own, baseline = _paired(own, baseline)
        for whose, trials in (("", own), ("in the baseline, ", baseline)):
            if thin := _thin(trials, self.k):
                return "undecided", whose + thin
        return self._change(_Counts.as_decided(own), _Counts.as_decided(baseline))

    def _drop_at_worst(self, own: GatedTrials, baseline: GatedTrials) -> str:
        own, baseline = _paired(own, baseline)
        suppositions: list[str] = []
        if own.unknown:
            suppositions.append(f"{_unknown(own)} had failed")
        if baseline.unknown:
            suppositions.append(f"{_unknown(baseline)} in the baseline had passed")
        outcome, text = self._change(_Counts.rest_failed(own), _Counts.rest_passed(baseline))
        return "" if outcome == "pass" else f"if {' and '.join(suppositions)}: {text}"

    def _change(self, own: _Counts, baseline: _Counts) -> Result:
        now, before = statistics.pass_hat(*own, self.k), statistics.pass_hat(*baseline, self.k)
        if not (paired := ~np.isnan(now - before)).any():
            return "undecided", "no task has enough verdicts in both runs"
        now, before = now[paired], before[paired]
        change, (low, high) = float((now - before).mean()), statistics.paired_interval(now - before, cautious=True)
        if len(own.n) == 1:
            (low_now, high_now), (low_before, high_before) = self._interval(*own), self._interval(*baseline)
            # Newcombe's interval for the difference of two independent rates.
            low = change - float(np.hypot(now[0] - low_now, high_before - before[0]))
            high = change + float(np.hypot(high_now - now[0], before[0] - low_before))
        text = (
            f"{self._figure} went from {percent(float(before.mean()))} to {percent(float(now.mean()))}: "
            f"{points(change)} points ({points(low)} to {points(high)}), {self._need} {points(-self.limit)} or better"
        )
        return self._decide(text, change + self.limit, low + self.limit)

    def _violations(self, own: GatedTrials) -> Result:
        table, rows = own.tally.table, own.tally.rows(own.cells)
        if table.plan.purpose == "import":
            return "undecided", "imported results do not say which rules were broken"
        rows = rows[table.broke_rule[rows]]
        count, hidden = table.count_trials(rows), table.count_trials(rows) - int(table.result[rows].sum())
        checks = sorted({name for outcome in table.outcome.count(rows) for name in outcome.violations})
        text = f"{counted(count, 'trial')} with a violation, allows {self.limit:.0f}"
        text += f" ({listed(checks)}; see {listed(table.examples(rows))})" if count else ""
        text += f"; {hidden:,} in attempts that were superseded" if hidden else ""
        if count <= self.limit and (thin := _thin(own, 1)):
            return "undecided", thin
        return "fail" if count > self.limit else "pass", text

    def _violations_at_worst(self, own: GatedTrials) -> str:
        tally, table, rows = own.tally, own.tally.table, own.tally.rows(own.cells)
        unchecked = dict(tally.unchecked(own.cells))
        doubtful = np.array(list(unchecked), dtype=np.int64)
        pending = tally.pending_with_rules(own.cells)
        if table.count_trials(np.concatenate([rows[table.broke_rule[rows]], doubtful])) + pending <= self.limit:
            return ""
        gaps: list[str] = []
        if unchecked:
            rules = listed(sorted({name for names in unchecked.values() for name in names}))
            where = f"{rules}; see {listed(table.examples(doubtful))}"
            gaps.append(f"rules went unchecked in {counted(len(unchecked), 'trial')} ({where})")
        if pending:
            gaps.append(f"there is no result yet for {counted(pending, 'trial')}")
        return ", and ".join(gaps)

    def _efficiency(self, own: GatedTrials) -> Result:
        tally, table = own.tally, own.tally.table
        if thin := _thin(own, 1):
            return "undecided", thin
        measure = self._measure
        rows = tally.verdicts(own.cells)
        passes = rows[tally.passes[rows]]
        values = table.measures[measure][rows if self.threshold == "max_cost_per_success" else passes]
        known = values[~np.isnan(values)]
        if not len(passes):
            return "undecided", f"no trial passed, so the {measure} of a pass is unknown"
        if not len(known) or len(known) < tally.min_coverage * len(values):
            return "undecided", f"{measure} was recorded for {len(known):,} of {counted(len(values), 'trial')}"
        if self.threshold == "max_cost_per_success":
            value = float(known.mean()) * len(rows) / len(passes)
            return self._decide(f"cost for each success {amount(value)}, allows {self.limit:g}", self.limit - value, 0)
        value, high = float(np.quantile(known, 0.95)), statistics.p95_bound(known)
        bound = f" (at most {amount(high)})" if high < np.inf else f" ({len(known)} passes give no upper bound)"
        text = f"p95 {measure} {amount(value)}{bound * self.bound}, allows {self.limit:g}"
        return self._decide(text, self.limit - value, self.limit - high)

    def _p95_at_worst(self, own: GatedTrials) -> str:
        """Only passes count, so at worst each unknown trial that is over the limit passes, and the others fail."""
        tally, rows = own.tally, own.tally.rows(own.cells)
        values = tally.table.measures[self._measure][rows[tally.passes[rows]]]
        unknown = np.nan_to_num(_whole_measures(own, self._measure), nan=_UNBOUNDED)
        over = unknown[unknown > self.limit]
        values = np.concatenate([values[~np.isnan(values)], over])
        worst = statistics.p95_bound(values) if self.bound else float(np.quantile(values, 0.95))
        if worst <= self.limit + _SLACK:
            return ""
        return f"it would be missed if {counted(len(over), 'trial')} with no verdict had passed above that limit"

    def _cost_per_success_at_worst(self, own: GatedTrials) -> str:
        """At worst each unknown trial fails. One whose whole cost is not known costs as much as the dearest attempt."""
        tally, costs = own.tally, own.tally.table.measures["cost"]
        decided = tally.verdicts(own.cells)
        dearest = float(np.nanmax(costs[tally.rows(own.cells)]))
        unknown = np.nan_to_num(_whole_measures(own, "cost"), nan=dearest)
        total = float(np.nanmean(costs[decided])) * len(decided) + float(unknown.sum())
        value = total / int(tally.passes[decided].sum())
        if value <= self.limit + _SLACK:
            return ""
        return f"if {_unknown(own)} had failed: cost for each success {amount(value)}"


def _paired(own: GatedTrials, baseline: GatedTrials) -> tuple[GatedTrials, GatedTrials]:
    """Both, on the tasks that the baseline has."""
    shared = baseline.cells >= 0
    return GatedTrials(own.tally, own.cells[shared]), GatedTrials(baseline.tally, baseline.cells[shared])


def _whole_measures(trials: GatedTrials, measure: Measure) -> Floats:
    """What each trial with no verdict took. It is NaN where the trial was cut short or has not run."""
    tally, table = trials.tally, trials.tally.table
    rows = tally.rows(trials.cells)
    rows = rows[tally.without_verdict[rows] & ~tally.cut_short[rows]]
    return np.concatenate([table.measures[measure][rows], np.full(trials.unknown - len(rows), np.nan)])


def _unknown(trials: GatedTrials) -> str:
    """The trials with no verdict, in words."""
    tally, rows = trials.tally, trials.tally.rows(trials.cells)
    examples = tally.table.examples(rows[tally.without_verdict[rows]])
    text = f"the {counted(trials.unknown, 'trial')} with no verdict"
    return f"{text} (see {listed(examples)})" if examples else text


def _thin(trials: GatedTrials, k: int) -> str:
    """Why a figure over these trials would not stand, if it would not."""
    tally, cells = trials
    n, planned, floor = tally.decided[cells], tally.planned[cells], tally.min_coverage
    if not n.any() or tally.coverage(cells) < floor:
        return f"only {n.sum():,} of {counted(int(planned.sum()), 'trial')} have a verdict, and {percent(floor)} must"
    if (n < k).all() or (n >= k).mean() < floor:
        return f"only {(n >= k).sum():,} of {counted(len(n), 'task')} have the {counted(k, 'verdict')} that it takes"
    return ""
