"""Removes the pods of a run's dead drivers, and only those."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from trialyard.core.errors import StoreError
from trialyard.core.progress import Heartbeat
from trialyard.store import heartbeats
from trialyard.store.runs import Run


class Cleaned(NamedTuple):
    """The names of the pods that were deleted, and of those left alone since something may still be using them."""

    deleted: tuple[str, ...] = ()
    in_use: tuple[str, ...] = ()


def clean_up(run: Run, beats: Sequence[Heartbeat]) -> Cleaned:
    """Sweeps the pods of the drivers that `beats` says are running no more."""
    if run.plan.settings.sandbox != "kubernetes":
        return Cleaned()
    import asyncio

    from trialyard.cluster.kubernetes.sweep import sweep_run

    gone = {beat.driver for beat in beats if beat.state != "running"}
    sweep = sweep_run(run.plan, dead=gone, known={beat.driver for beat in beats})
    with ThreadPoolExecutor(1) as thread:  # the caller's own thread may have an event loop running
        cleaned = Cleaned(*thread.submit(asyncio.run, sweep).result())
    if not cleaned.deleted:  # a dying worker may yet have made one more, so only an empty sweep closes the matter
        with suppress(StoreError):
            for beat in beats:
                if beat.state == "dead":
                    heartbeats.add_heartbeat(run, beat.model_copy(update={"state": "ended"}))
    return cleaned
