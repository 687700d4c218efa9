"""Reading a run's results."""

from pathlib import Path

from ..report.model import Report
from ..store.blobs import open_blobs
from ..store.history import History
from ..store.runs import Run


def report(run: str, *, store: str | Path | None = None) -> Report:
    """The scores, incidents and diagnoses of a run, finished or not."""
    from ..report.build import build_report

    return build_report(History(Run(open_blobs(store), run)))
