"""Replacing the trials that an incident or the infrastructure spoiled."""

from collections.abc import Callable
from pathlib import Path

from ..contracts.errors import InputError
from ..contracts.progress import Progress
from ..report.model import Report
from ..store.blobs import open_blobs
from ..store.history import History
from ..store.runs import Run
from . import running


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
    from ..report.build import Analysis
    from ..report.repair import order_rerun

    if bool(incident) == undetermined:
        raise InputError("say what to rerun: either --incident ID or --undetermined")
    stored = Run(open_blobs(store), run)
    if stored.plan.purpose == "import":
        raise InputError(f"run '{run}' holds imported results; run those trials again in their own harness")
    analysis = Analysis(History(stored))
    if order := order_rerun(analysis, incident, anywhere=anywhere):
        stored.add_rerun(order)
    elif analysis.table.complete:
        return analysis.report()
    return running.resume(run, store=store, stored=True, on_progress=on_progress)
