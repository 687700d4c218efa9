"""Comparing agents, and deciding a release."""

from pathlib import Path

from trialyard.core.errors import InputError
from trialyard.core.task import Kind
from trialyard.loaders.yaml import read_yaml
from trialyard.report.gate.policy import GateDecision, GatePolicy
from trialyard.report.models import MIN_COVERAGE, Comparison
from trialyard.store.blobs import open_blobs
from trialyard.workflows.notify import announce_gate


def compare(
    *runs: str, kind: Kind | None = None, store: str | Path | None = None, min_coverage: float = MIN_COVERAGE
) -> Comparison:
    """Compares two agents, second minus first, or ranks more. Each is `RUN:AGENT`, or `RUN` for all its agents.

    `kind` is needed where they share tasks of both kinds.
    """
    first, *more = compare_kinds(*runs, kind=kind, store=store, min_coverage=min_coverage)
    if more:
        raise InputError("regression and capability tasks are never averaged together; choose one with --kind")
    return first


def compare_kinds(
    *runs: str, kind: Kind | None = None, store: str | Path | None = None, min_coverage: float = MIN_COVERAGE
) -> list[Comparison]:
    """As `compare`, with a comparison for each kind of task."""
    from trialyard.report import compare as comparison
    from trialyard.report.sides import Sides, paired

    finder = Sides(open_blobs(store), min_coverage)
    sides = paired([side for name in runs for side in finder.named(name)])
    shared = comparison.shared_tasks(sides)
    if kind and kind not in shared:
        raise InputError(f"these agents share no {kind} task with a verdict, only {' and '.join(shared)} tasks")
    return [comparison.compare(sides, each, tasks) for each, tasks in shared.items() if kind in (None, each)]


def gate(run: str, policy: str | Path, *, baseline: str | None = None, store: str | Path | None = None) -> GateDecision:
    """Holds `RUN:AGENT`, or every agent of `RUN`, to a policy file. `baseline` is `RUN` or `RUN:AGENT` too."""
    from trialyard.report.gate.decide import decide
    from trialyard.report.sides import Sides, paired

    rules = read_yaml(Path(policy), GatePolicy)
    finder = Sides(open_blobs(store), rules.min_coverage)
    gated = finder.named(run)
    both = paired([*gated, *(finder.named(baseline) if baseline else [])])
    sides, baselines = both[: len(gated)], both[len(gated) :]
    try:
        decision = decide(rules, sides, baselines)
    except InputError as error:
        raise InputError(f"{policy}: {error}") from None
    announce_gate(decision)
    return decision
