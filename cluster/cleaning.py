"""Removes the pods of a run's dead drivers, and only those."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ..store import drivers
from ..store.runs import Run


class Cleaned(NamedTuple):
    """The names of the pods that were deleted, and of those left alone since something may still be using them."""

    deleted: tuple[str, ...] = ()
    in_use: tuple[str, ...] = ()


def clean_up(run: Run, *, patient: bool, only_if_due: bool = False, spare: str | None = None) -> Cleaned:
    """Sweeps the run's pods. A driver heard from lately is alive, unless we are `patient` and watch it fall silent.

    With `only_if_due`, Kubernetes is asked only where some driver but `spare` did not end tidily.
    """
    if run.plan.settings.sandbox != "kubernetes":
        return Cleaned()
    first = beats = drivers.heartbeats(run)
    deadline = time.monotonic() + drivers.LAPSE_SECONDS * patient
    while time.monotonic() < deadline and any(b in first and b.driver != spare and drivers.is_alive(b) for b in beats):
        time.sleep(1)
        beats = drivers.heartbeats(run)
    silent = [b for b in beats if b.driver != spare and (not drivers.is_alive(b) or (patient and b in first))]
    untidy = [beat for beat in silent if beat.state != "ended"]
    if only_if_due and not untidy:
        return Cleaned()
    import asyncio

    from .kube.sweep import sweep_run

    sweep = sweep_run(run.plan, dead={beat.driver for beat in silent}, known={beat.driver for beat in beats})
    with ThreadPoolExecutor(1) as thread:  # the caller's own thread may have an event loop running
        cleaned = Cleaned(*thread.submit(asyncio.run, sweep).result())
    if not cleaned.deleted:  # a dying worker may yet have made one more, so only an empty sweep closes the matter
        for beat in untidy:
            drivers.add_heartbeat(run, beat.model_copy(update={"state": "ended"}))
    return cleaned
