"""Deletes the pods that a dead worker or driver left. It selects by run, so other people's pods are never touched."""

import asyncio
from collections.abc import Callable

from trialyard.cluster.kubernetes.client import Api, ApiError
from trialyard.cluster.kubernetes.manifest import DRIVER_LABEL, RUN_LABEL, WORKER_LABEL, run_label
from trialyard.cluster.kubernetes.objects import Pod
from trialyard.core.errors import InputError
from trialyard.core.plan import Plan
from trialyard.runner.sandbox.backend import Cleaned, FoundSandbox

_AT_ONCE = 16


async def sweep(plan: Plan, is_left_over: Callable[[FoundSandbox], bool]) -> Cleaned:
    """Deletes those of the run's pods that are left over."""
    api = Api(plan.settings.namespace)
    try:
        pods, _ = await api.list(f"{RUN_LABEL}={run_label(plan)}")
        left_over = tuple(pod.metadata.name for pod in pods if is_left_over(_found(pod)))
        for start in range(0, len(left_over), _AT_ONCE):
            await asyncio.gather(*map(api.delete, left_over[start : start + _AT_ONCE]))
    except ApiError as error:
        if error.is_transient:
            raise
        raise InputError(str(error)) from None
    finally:
        await api.close()
    in_use = tuple(pod.metadata.name for pod in pods if not is_left_over(_found(pod)))
    return Cleaned(deleted=left_over, in_use=in_use)


def _found(pod: Pod) -> FoundSandbox:
    labels = pod.metadata.labels
    has_stopped = pod.is_over or bool(pod.sandbox.state.terminated)  # an injected container may run on
    return FoundSandbox(labels.get(DRIVER_LABEL, ""), labels.get(WORKER_LABEL, ""), has_stopped)
