"""Removes what a dead run left on the cluster."""

from pathlib import Path

from trialyard.cluster.clean import Cleaned, clean_up
from trialyard.cluster.liveness import find_live_drivers
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run


def clean(run: str, *, store: str | Path | None = None) -> Cleaned:
    """Deletes the pods of the run's dead drivers. Live drivers, other runs and the store's results are left alone.

    Where a driver has not signed off, this waits up to 20 seconds to see whether it is heard from again.
    """
    stored = Run(open_blobs(store), run)
    return clean_up(stored, find_live_drivers(stored))
