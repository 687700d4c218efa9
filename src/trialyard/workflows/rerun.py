"""Replacing the trials that an incident or the infrastructure spoiled."""

from collections.abc import Callable
from pathlib import Path

from trialyard.core.errors import InputError
from trialyard.core.progress import Progress
from trialyard.report.models import Report
from trialyard.store.attempts import RunAttempts
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run
from trialyard.workflows import run as running


def rerun(
    run: str,
    *,
    incident: str | None = None,
    undetermined: bool = False,
    anywhere: bool = False,
    store: str | Path | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Report:
    """Replaces all of an incident's trials, or those that infrastructure left undetermined. The originals are kept.

    They run on the stored tasks and agents, away from faulty nodes and replicas unless `anywhere` says those are fixed.
    """
    from trialyard.report.build import RunAnalysis
    from trialyard.report.incidents.repair import order_rerun

    if bool(incident) == undetermined:
        raise InputError("say what to rerun: either --incident ID or --undetermined")
    stored = Run(open_blobs(store), run)
    if stored.plan.purpose == "import":
        raise InputError(f"run '{run}' holds imported results; run those trials again in their own harness")
    analysis = RunAnalysis(RunAttempts(stored))
    if order := order_rerun(analysis, incident, anywhere=anywhere):
        stored.add_rerun(order)
    elif analysis.table.complete:
        return analysis.report()
    return running.resume(run, store=store, stored=True, on_progress=on_progress)
