"""Removes what a dead run left on the cluster."""

from pathlib import Path

from ..cluster.cleaning import Cleaned, clean_up
from ..store.blobs import open_blobs
from ..store.runs import Run


def clean(run: str, *, store: str | Path | None = None) -> Cleaned:
    """Deletes the pods of the run's dead drivers. Live drivers, other runs and the store's results are left alone.

    Where a driver was heard from in the last 20 seconds, this waits to see whether it is heard from again.
    """
    return clean_up(Run(open_blobs(store), run), patient=True)
