"""Removes the sandboxes of a run's dead drivers, and only those."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from trialyard.core.errors import StoreError
from trialyard.core.plan import Plan
from trialyard.core.progress import Heartbeat
from trialyard.runner.sandbox.backend import Cleaned, FoundSandbox
from trialyard.runner.sandbox.registry import capabilities_of, open_backend
from trialyard.store import heartbeats
from trialyard.store.runs import Run


def clean_up(run: Run, beats: Sequence[Heartbeat]) -> Cleaned:
    """Sweeps the sandboxes of the drivers that `beats` says are running no more."""
    if not capabilities_of(run.plan.settings).outlives_worker:
        return Cleaned()
    with ThreadPoolExecutor(1) as thread:  # the caller's own thread may have an event loop running
        cleaned = thread.submit(asyncio.run, _sweep(run.plan, beats)).result()
    if not cleaned.deleted:  # a dying worker may yet have made one more, so only an empty sweep closes the matter
        with suppress(StoreError):
            for beat in beats:
                if beat.state == "dead":
                    heartbeats.add_heartbeat(run, beat.model_copy(update={"state": "ended"}))
    return cleaned


async def _sweep(plan: Plan, beats: Sequence[Heartbeat]) -> Cleaned:
    known = {beat.driver for beat in beats}
    gone = {beat.driver for beat in beats if beat.state != "running"}

    def is_left_over(found: FoundSandbox) -> bool:
        """A driver with no heartbeat, such as a `shell`, keeps its sandbox until that stops."""
        if found.driver in known:
            return found.driver in gone
        return found.has_stopped

    backend = open_backend(plan, "clean")
    try:
        return await backend.sweep(is_left_over)
    finally:
        await backend.close()
