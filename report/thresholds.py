"""Tests one threshold of a gate on some cells."""

from typing import NamedTuple

import numpy as np

from ..contracts.gate import Outcome, Threshold
from . import estimates
from .model import Interval, Measure
from .scores import Tally
from .table import Ints
from .words import amount, counted, listed, percent, points

_SLACK = 1e-9
"""So that nine of ten meets 0.9, whatever the order of addition."""

Result = tuple[Outcome, str]


class Trials(NamedTuple):
    """One agent's results on some tasks. A task that it was never given has the cell -1."""

    tally: Tally
    cells: Ints


class Test(NamedTuple):
    """One threshold of a rule."""

    threshold: Threshold
    limit: float
    k: int
    bound: bool

    def on(self, own: Trials, baseline: Trials | None) -> Result:
        """The outcome, and why."""
        if self.threshold == "max_violations":
            return self._violations(own)
        if self.threshold in ("min_pass_rate", "min_pass_hat_k"):
            return self._consistency(own)
        if baseline and self.threshold == "max_drop":
            return self._drop(own, baseline)
        return self._efficiency(own)

    @property
    def _figure(self) -> str:
        return "pass rate" if self.k == 1 else f"pass^{self.k}"

    def meets(self, passed: Ints, n: Ints) -> bool:
        """Whether these counts meet a threshold on consistency."""
        if (n < self.k).all():
            return False
        value = self._interval(passed, n)[0] if self.bound else np.nanmean(estimates.pass_hat(passed, n, self.k))
        return bool(value >= self.limit - _SLACK)

    def _interval(self, passed: Ints, n: Ints) -> Interval:
        if len(n) > 1:
            return estimates.task_interval(estimates.pass_hat(passed, n, self.k)[n >= self.k])
        low, high = estimates.clopper_pearson(passed, n)
        return float(low[0]) ** self.k, float(high[0]) ** self.k

    def _decide(self, text: str, margin: float, bound_margin: float) -> Result:
        """An estimate on the wrong side fails. A bound on the wrong side only shows that more evidence is needed."""
        if margin < -_SLACK:
            return "fail", text
        if self.bound and bound_margin < -_SLACK:
            return "undecided", f"{text}; the estimate meets it, but the evidence is too thin for the bound to"
        return "pass", text

    def _consistency(self, own: Trials) -> Result:
        tally, cells = own
        passed, n, planned = tally.passed[cells], tally.decided[cells], tally.planned[cells]
        need = f"needs {'a lower bound of ' * self.bound}{percent(self.limit)}"
        if thin := _thin(own, self.k):
            at_best = estimates.pass_hat(planned - tally.failed[cells], planned, self.k).mean()
            if at_best < self.limit - _SLACK:
                return "fail", f"{self._figure} is at most {percent(float(at_best))} though all the rest pass, {need}"
            return "undecided", thin
        value, (low, high) = float(np.nanmean(estimates.pass_hat(passed, n, self.k))), self._interval(passed, n)
        counts = f"{passed[0]} of {n[0]}; " if len(cells) == 1 else ""
        text = f"{self._figure} {percent(value)} ({counts}{percent(low)} to {percent(high)}), {need}"
        return self._decide(text, value - self.limit, low - self.limit)

    def _drop(self, own: Trials, baseline: Trials) -> Result:
        shared = baseline.cells >= 0
        if not shared.any() or shared.mean() < own.tally.min_coverage:
            return "undecided", f"the baseline has {shared.sum():,} of {counted(len(shared), 'task')}"
        own, baseline = (Trials(tally, cells[shared]) for tally, cells in (own, baseline))
        for whose, trials in (("", own), ("in the baseline, ", baseline)):
            if thin := _thin(trials, self.k):
                return "undecided", whose + thin
        now, before = (estimates.pass_hat(t.passed[cells], t.decided[cells], self.k) for t, cells in (own, baseline))
        if not (paired := ~np.isnan(now - before)).any():
            return "undecided", "no task has enough verdicts in both runs"
        now, before = now[paired], before[paired]
        change, (low, high) = float((now - before).mean()), estimates.paired_interval(now - before, cautious=True)
        if len(own.cells) == 1:
            (low_now, high_now), (low_before, high_before) = (
                self._interval(tally.passed[cells], tally.decided[cells]) for tally, cells in (own, baseline)
            )
            # Newcombe's interval for the difference of two independent rates.
            low = change - float(np.hypot(now[0] - low_now, high_before - before[0]))
            high = change + float(np.hypot(high_now - now[0], before[0] - low_before))
        text = (
            f"{self._figure} went from {percent(float(before.mean()))} to {percent(float(now.mean()))}: "
            f"{points(change)} points ({points(low)} to {points(high)}), "
            f"needs {'a lower bound of ' * self.bound}{points(-self.limit)} or better"
        )
        return self._decide(text, change + self.limit, low + self.limit)

    def _violations(self, own: Trials) -> Result:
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

    def _efficiency(self, own: Trials) -> Result:
        tally, table = own.tally, own.tally.table
        if thin := _thin(own, 1):
            return "undecided", thin
        measure: Measure = "seconds" if self.threshold == "max_p95_seconds" else "cost"
        rows = tally.verdicts(own.cells)
        passes = rows[table.passed[rows]]
        values = table.measures[measure][rows if self.threshold == "max_cost_per_success" else passes]
        known = values[~np.isnan(values)]
        if not len(passes):
            return "undecided", f"no trial passed, so the {measure} of a pass is unknown"
        if not len(known) or len(known) < tally.min_coverage * len(values):
            return "undecided", f"{measure} was recorded for {len(known):,} of {counted(len(values), 'trial')}"
        if self.threshold == "max_cost_per_success":
            value = float(known.mean()) * len(rows) / len(passes)
            return self._decide(f"cost for each success {amount(value)}, allows {self.limit:g}", self.limit - value, 0)
        value, high = float(np.quantile(known, 0.95)), estimates.p95_bound(known)
        bound = f" (at most {amount(high)})" if high < np.inf else f" ({len(known)} passes give no upper bound)"
        text = f"p95 {measure} {amount(value)}{bound * self.bound}, allows {self.limit:g}"
        return self._decide(text, self.limit - value, self.limit - high)


def _thin(trials: Trials, k: int) -> str:
    """Why a figure over these trials would not stand, if it would not."""
    tally, cells = trials
    n, planned, floor = tally.decided[cells], tally.planned[cells], tally.min_coverage
    if not n.any() or tally.coverage(cells) < floor:
        return f"only {n.sum():,} of {counted(int(planned.sum()), 'trial')} have a verdict, and {percent(floor)} must"
    if (n < k).all() or (n >= k).mean() < floor:
        return f"only {(n >= k).sum():,} of {counted(len(n), 'task')} have the {counted(k, 'verdict')} that it takes"
    return ""
