"""Deletes the pods that a dead worker or driver left. It selects by run, so other people's pods are never touched."""

import asyncio
from collections.abc import Callable, Set

from trialyard.cluster.kubernetes.client import Api, ApiError
from trialyard.cluster.kubernetes.manifest import DRIVER_LABEL, RUN_LABEL, WORKER_LABEL, run_label
from trialyard.cluster.kubernetes.objects import Pod
from trialyard.core.errors import InputError
from trialyard.core.plan import Plan

_AT_ONCE = 16

Swept = tuple[tuple[str, ...], tuple[str, ...]]
"""The pods deleted, and those kept."""


async def sweep_worker(plan: Plan, worker: str) -> Swept:
    """Deletes a worker's pods."""
    return await _sweep(plan, f",{WORKER_LABEL}={worker}", lambda _: True)


async def sweep_run(plan: Plan, *, dead: Set[str], known: Set[str]) -> Swept:
    """Deletes the pods of dead drivers. One with no heartbeat, such as a `shell`, keeps its pod until that stops."""

    def is_left_over(pod: Pod) -> bool:
        driver = pod.metadata.labels.get(DRIVER_LABEL)
        return driver in dead or (driver not in known and pod.is_over)

    return await _sweep(plan, "", is_left_over)


async def _sweep(plan: Plan, selector: str, is_left_over: Callable[[Pod], bool]) -> Swept:
    api = Api(plan.settings.namespace)
    try:
        pods, _ = await api.list(f"{RUN_LABEL}={run_label(plan)}{selector}")
        names = tuple(pod.metadata.name for pod in pods if is_left_over(pod))
        for start in range(0, len(names), _AT_ONCE):
            await asyncio.gather(*map(api.delete, names[start : start + _AT_ONCE]))
    except ApiError as error:
        if error.is_passing:
            raise
        raise InputError(str(error)) from None
    finally:
        await api.close()
    return names, tuple(pod.metadata.name for pod in pods if not is_left_over(pod))
