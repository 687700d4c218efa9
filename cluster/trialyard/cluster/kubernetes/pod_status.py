"""Reads from a pod's status why it stopped or cannot start. Infrastructure is blamed only on the cluster's own word."""

import re
import shlex
from decimal import Decimal
from typing import NamedTuple

from trialyard.cluster.kubernetes.manifest import COPIER, JOB_PREFIX, SERVICE_PREFIX
from trialyard.cluster.kubernetes.objects import Container, ContainerPhase, Pod
from trialyard.cluster.kubernetes.quantities import parse_api_quantity
from trialyard.core.stops import Stop, Stopped
from trialyard.runner.sandbox.bootstrap import LEASE_EXIT_STATUS
from trialyard.runner.sandbox.spec import SandboxSpec

_KILLED_STATUSES = (137, 143)
_OWN_DISK = re.compile(r"exceeded its local ephemeral storage|ephemeral local storage usage exceeds|EmptyDir volume")
_FORGOTTEN = ("Unknown", "ContainerStatusUnknown")
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_NO_SUCH_IMAGE = re.compile(r"not found|manifest unknown|unauthorized|denied|NeverPull|InvalidImageName", re.I)
_THROTTLED = re.compile(r"QPS exceeded|too ?many ?requests", re.I)


class PodEnding(NamedTuple):
    """Why a pod is of no more use. Unless it is `sure`, a better reason may follow in a moment."""

    stopped: Stopped
    sure: bool = True


def ending(pod: Pod, *, deleted: bool = False) -> PodEnding | None:
    """Why the pod is of no more use, or None while it is starting or running."""
    status = pod.status
    if status.reason == "Evicted" and _OWN_DISK.search(status.message):
        return PodEnding(Stopped(Stop.DISK_LIMIT, status.message.strip()))
    if disruption := status.condition("DisruptionTarget", "True"):
        stop = Stop.NODE_LOST if disruption.reason in ("DeletionByTaintManager", "DeletionByPodGC") else Stop.EVICTED
        return PodEnding(Stopped(stop, f"{disruption.reason}: {disruption.message}"))
    if pod.is_over and status.reason:
        return PodEnding(Stopped(Stop.EVICTED, f"{status.reason}: {status.message}"))
    if deleted or pod.metadata.deletion_timestamp:
        return PodEnding(Stopped(Stop.EVICTED, f"pod {pod.metadata.name} was deleted from outside"))
    for container in (pod.sandbox, *status.init_container_statuses):
        if end := _container_ending(pod, container):
            return end
    return None


def _container_ending(pod: Pod, container: Container) -> PodEnding | None:
    end = container.state.terminated or container.last_state.terminated
    runs_once = container.name == COPIER or container.name.startswith(JOB_PREFIX)
    if not end or (runs_once and end.exit_code == 0):
        return None
    what, node = _title(container), pod.spec.node_name
    if end.reason in _FORGOTTEN:
        cause = f"{node} lost track of {what}: it may have restarted"
        return PodEnding(Stopped(Stop.NODE_LOST, cause), sure=pod.is_over)
    if container is pod.sandbox and end.exit_code == LEASE_EXIT_STATUS:
        return PodEnding(Stopped(Stop.NODE_LOST, f"the sandbox on {node} heard nothing from its worker, and stopped"))
    if end.reason == "OOMKilled":
        return PodEnding(Stopped(Stop.OUT_OF_MEMORY, f"{what} was killed at its memory limit"))
    stop = Stop.SANDBOX_KILLED if end.exit_code in _KILLED_STATUSES else Stop.SANDBOX_DIED
    cause = f"{what} exited with status {end.exit_code} ({_words(end)})"
    # An eviction kills the containers first, and gives its reason only once the whole pod is over.
    return PodEnding(Stopped(stop, cause), sure=pod.is_over)


def never_healthy(pod: Pod, spec: SandboxSpec) -> Stopped | None:
    """The stop for a service that the kubelet ended, once its health check had had all its time."""
    if pod.sandbox.state.running or pod.sandbox.state.terminated:
        return None
    checks = {SERVICE_PREFIX + sidecar.name: sidecar.health for sidecar in spec.sidecars}
    # Services start in turn, so only the last to have started can still be waiting for its check.
    started = [
        each
        for each in pod.status.init_container_statuses
        if each.state.running or each.state.terminated or each.last_state.terminated
    ]
    if not started:
        return None
    container = started[-1]
    check, end = checks.get(container.name), container.state.terminated or container.last_state.terminated
    if not (check and end and end.started_at and end.finished_at):
        return None
    if (end.finished_at - end.started_at).total_seconds() < check.patience_seconds - 1:  # the times are whole seconds
        return None
    cause = f"{_title(container)} was not healthy in {check.patience_seconds:g} s: `{shlex.join(check.command)}` failed"
    return Stopped(Stop.BAD_INITIAL_STATE, cause)


def was_turned_away(pod: Pod) -> bool:
    """Whether the node was still full of pods that the scheduler already counted as gone. Nothing has run."""
    return pod.is_over and pod.status.reason.startswith("OutOf")


def lacks_python(pod: Pod) -> bool:
    """Whether the image has nothing to run the sandbox's server with."""
    end = pod.sandbox.state.terminated
    return bool(end and (end.exit_code == 127 or re.search(r"executable file not found|exec format", end.message)))


class PullFailure(NamedTuple):
    """An image that a node could not get. It is `lasting` where the registry said that there is no such image."""

    image: str
    words: str
    lasting: bool


def pull_failure(pod: Pod) -> PullFailure | None:
    """A failed pull, unless the node or the registry is merely pacing them."""
    for container in (*pod.status.init_container_statuses, pod.sandbox):
        if (waiting := container.state.waiting) and waiting.reason in _PULL_FAILURES:
            words = _words(waiting)
            if not _THROTTLED.search(words):
                return PullFailure(container.image, words, bool(_NO_SUCH_IMAGE.search(words)))
    return None


def lacks_room(pod: Pod) -> bool:
    """Whether the pod is unscheduled, and would fit some node if that were less full."""
    unscheduled = pod.status.condition("PodScheduled", "False")
    return bool(unscheduled and re.search(r"Insufficient|Too many pods", unscheduled.message))


def obstacle(pod: Pod) -> str:
    """What a pod that has not started is waiting for, in the cluster's words."""
    if unscheduled := pod.status.condition("PodScheduled", "False"):
        return f"{unscheduled.reason}: {unscheduled.message}"
    for container in (*pod.status.init_container_statuses, pod.sandbox):
        if container.state.waiting:
            return f"{_title(container)} is waiting: {_words(container.state.waiting)}"
    return f"{pod.spec.node_name} has not taken it up" if pod.spec.node_name else "it has not been scheduled"


def never_fits_quota(message: str) -> bool:
    """Whether a quota's refusal shows that one pod alone is over it."""
    found = re.search(r"requested: (\S+), used: \S+, limited: (\S+)", message)
    if not found:
        return False
    requested, limited = map(_amounts, found.groups())
    return any(amount > limited.get(name, amount) for name, amount in requested.items())


def _amounts(text: str) -> dict[str, Decimal]:
    pairs = (part.partition("=") for part in text.split(","))
    return {name: parse_api_quantity(value) for name, _, value in pairs}


def _title(container: Container) -> str:
    name = container.name
    if name == COPIER:
        return "the container that brings Python"
    for prefix in (SERVICE_PREFIX, JOB_PREFIX):
        if name.startswith(prefix):
            return f"service '{name.removeprefix(prefix)}'"
    return "the sandbox"


def _words(phase: ContainerPhase) -> str:
    return ": ".join(filter(None, (phase.reason, " ".join(phase.message.split())[-600:])))
