"""Tunes Python's garbage collector, in processes that are Trialyard's own."""

import gc

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


def collect_less_often() -> None:
    """Call this before the imports. At the default of 700, collecting takes about a tenth of a process's start."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
