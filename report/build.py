"""From a run's records to its report."""

from collections import Counter, defaultdict
from math import comb
from statistics import fmean

from ..store.history import History
from .model import AgentScore, Counts, Report, TaskScore


def build_report(history: History) -> Report:
    """Counts and scores."""
    plan = history.run.plan
    seen = Counter((r.task, r.agent, r.verdict.value) for r in history.results())
    groups = defaultdict(list)
    for task, agent, n in plan.cells:
        if not plan.agent[agent].control:
            p, f, u, r = (seen[task, agent, v] for v in ("pass", "fail", "undetermined", "review"))
            score = TaskScore(
                task=task, planned=n, passed=p, failed=f, undetermined=u, review=r, pending=n - p - f - u - r
            )
            groups[agent, plan.task[task].kind].append(score)
    entries = []
    for (agent, kind), tasks in groups.items():
        total = {name: sum(getattr(t, name) for t in tasks) for name in Counts.model_fields}
        at = {k: [t for t in tasks if t.passed + t.failed >= k] for k in range(1, max(t.planned for t in tasks) + 1)}

        def mean(k, ts, field):
            return fmean(comb(getattr(t, field), k) / comb(t.passed + t.failed, k) for t in ts)

        entries.append(
            AgentScore(
                agent=agent,
                kind=kind,
                tasks=tasks,
                **total,
                scores_stand=total["passed"] + total["failed"] >= 0.9 * total["planned"],
                pass_at_k={k: 1 - mean(k, ts, "failed") if ts else None for k, ts in at.items()},
                pass_hat_k={k: mean(k, ts, "passed") if ts else None for k, ts in at.items()},
                tasks_at_k={k: len(ts) for k, ts in at.items()},
            )
        )
    return Report(run=plan.run, complete=not any(e.pending for e in entries), agents=entries)
