"""One pod an attempt: one create, one delete, and a watch that all of a worker's attempts share."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from trialyard.cluster.kubernetes import pod_status
from trialyard.cluster.kubernetes.client import Api
from trialyard.cluster.kubernetes.lifecycle import WARM_UP_SECONDS, PodRequests
from trialyard.cluster.kubernetes.manifest import RUN_LABEL, WORKER_LABEL, image_name, manifest, pod_name, run_label
from trialyard.cluster.kubernetes.nodes import Nodes
from trialyard.cluster.kubernetes.objects import Pod
from trialyard.cluster.kubernetes.pod import PodHandle
from trialyard.cluster.kubernetes.routes import Routes
from trialyard.cluster.kubernetes.watch import TrackedPod, Watch
from trialyard.core.errors import InputError
from trialyard.core.record import Place
from trialyard.core.stops import Stop, Stopped
from trialyard.runner.sandbox.backend import BackendContext, OnPlace
from trialyard.runner.sandbox.spec import SandboxSpec

SLOW_START_SECONDS = 10
LOST_NODE_SECONDS = 8
"""A node that reads not ready for less than this may only be catching up after an API server outage."""
NO_IMAGE_SECONDS = 4
PULL_RETRY_SECONDS = 15
"""Long enough for the kubelet to try once more."""
WATCH_REFUSED_SECONDS = 3


class _Durations:
    """For how long each of some conditions has held without a break."""

    def __init__(self) -> None:
        self._since: dict[str, float] = {}

    def seconds(self, condition: str, *, holds: bool) -> float:
        """Notes whether the condition holds now. The answer is 0 where it does not."""
        if not holds:
            self._since.pop(condition, None)
            return 0
        now = time.monotonic()
        return now - self._since.setdefault(condition, now)


class PodStarter:
    """Starts and deletes the pods of one process. Make it inside a running event loop."""

    def __init__(self, context: BackendContext) -> None:
        self._context = context
        self._settings = context.plan.settings
        self._api = Api(self._settings.namespace)
        self._requests = PodRequests(self._api, self._settings.pods.start_seconds, context.on_status)
        self._routes = Routes(self._api, self._settings.pods.reach)
        self._nodes = Nodes(self._api)
        self._watch = Watch(self._api, f"{RUN_LABEL}={run_label(context.plan)},{WORKER_LABEL}={context.worker}")
        self._follower = asyncio.create_task(self._watch.follow())
        self._pulled_images: set[str] = set()
        self._scheduled_pods: set[str] = set()
        self._started_tasks: set[str] = set()

    async def close(self) -> None:
        """Finishes deleting pods, and drops the connections."""
        await self._requests.close()
        self._follower.cancel()
        await asyncio.wait([self._follower])
        await self._routes.close()
        await self._api.close()

    @asynccontextmanager
    async def open(self, spec: SandboxSpec, token_hash: str, on_place: OnPlace) -> AsyncGenerator[PodHandle]:
        """A running pod, as `SandboxBackend.open` describes. One that a full node turns away is made again."""
        deadline = time.monotonic() + self._settings.pods.start_seconds
        while True:
            async with self._create(spec, token_hash) as tracked:
                try:
                    await self._await_start(spec, tracked)
                except Stopped:
                    if pod_status.was_turned_away(tracked.pod) and time.monotonic() < deadline:
                        await asyncio.sleep(1)
                        continue
                    raise
                finally:
                    on_place(self._place(spec, tracked.pod, zone=None))
                zone = await self._nodes.zone(tracked.pod.spec.node_name or "")
                on_place(self._place(spec, tracked.pod, zone))
                handle = PodHandle(tracked, self._watch, await self._routes.to(tracked.pod))
                watcher = asyncio.create_task(handle.keep_watch())
                try:
                    yield handle
                finally:
                    watcher.cancel()
                return

    @asynccontextmanager
    async def _create(self, spec: SandboxSpec, token_hash: str) -> AsyncGenerator[TrackedPod]:
        name = pod_name(spec.trial)
        tracked = self._watch.tracked[name] = TrackedPod(name)
        try:
            await self._requests.create(name, manifest(self._context, spec, name, token_hash))
            tracked.created = True
            yield tracked
        finally:
            del self._watch.tracked[name]
            self._scheduled_pods.discard(name)
            self._requests.note(name, "")
            await self._requests.delete(name)

    async def _await_start(self, spec: SandboxSpec, tracked: TrackedPod) -> None:
        durations = _Durations()
        health_seconds = sum(sidecar.health.patience_seconds for sidecar in spec.sidecars if sidecar.health)
        while not self._has_started(spec, tracked):
            pod, node = tracked.pod, tracked.pod.spec.node_name
            self._check_watch(durations)
            self._check_pull(spec, pod, durations)
            # A pod that waits for our own pods to make room is only queueing.
            is_queueing = pod_status.lacks_room(pod) and bool(self._scheduled_pods)
            waited_seconds = durations.seconds("start", holds=not is_queueing)
            if waited_seconds > self._settings.pods.start_seconds + (health_seconds if node else 0):
                raise self._start_timeout(spec, pod)
            is_slow = waited_seconds > SLOW_START_SECONDS
            is_node_lost = bool(is_slow and node and await self._nodes.is_lost(node))
            if durations.seconds("lost node", holds=is_node_lost) > LOST_NODE_SECONDS:
                raise Stopped(Stop.NODE_LOST, f"{node} stopped being ready before the pod started")
            if is_queueing:
                self._requests.note(tracked.name, "waiting for room on the nodes")
            elif is_slow and not node:
                self._requests.note(tracked.name, f"waiting for a pod: {pod_status.obstacle(pod)}")
            else:
                self._requests.note(tracked.name, "")
            await tracked.change(2)

    def _check_watch(self, durations: _Durations) -> None:
        """Raises where we may not watch pods. Once one has run, a refusal may be an API server warming up."""
        error = self._watch.error
        grace_seconds = WARM_UP_SECONDS if self._pulled_images else WATCH_REFUSED_SECONDS
        if durations.seconds("refused watch", holds=bool(error and error.status == 403)) > grace_seconds:
            raise InputError(f"cannot follow pods: {error}")

    def _check_pull(self, spec: SandboxSpec, pod: Pod, durations: _Durations) -> None:
        """Raises where an image cannot be pulled. That ends the run, unless the image has been pulled before."""
        failure = pod_status.pull_failure(pod)
        if not failure:
            return
        grace_seconds = NO_IMAGE_SECONDS if failure.lasting else PULL_RETRY_SECONDS
        if durations.seconds("failed pull", holds=True) <= grace_seconds:
            return
        if failure.image in self._pulled_images:
            raise Stopped(Stop.SANDBOX_NOT_STARTED, failure.words)
        node = pod.spec.node_name
        raise InputError(f"{node} cannot pull {failure.image}, for task '{spec.trial.task}': {failure.words}")

    def _start_timeout(self, spec: SandboxSpec, pod: Pod) -> InputError | Stopped:
        """A pod that no node takes ends the run, unless something says that another might be taken."""
        seconds, task = self._settings.pods.start_seconds, spec.trial.task
        why = self._watch.error or pod_status.obstacle(pod)
        if pod.spec.node_name or self._watch.error or spec.avoid.nodes or task in self._started_tasks:
            return Stopped(Stop.SANDBOX_NOT_STARTED, f"the pod did not start in {seconds:g} s: {why}")
        return InputError(f"no node took a pod of task '{task}' in {seconds:g} s: {why}")

    def _has_started(self, spec: SandboxSpec, tracked: TrackedPod) -> bool:
        """Raises where the pod ended first. The agent has not begun, so nothing here is its fault."""
        pod = tracked.pod
        terminated = pod.sandbox.state.terminated
        if pod.spec.node_name:
            self._scheduled_pods.add(tracked.name)
        if terminated and pod_status.lacks_python(pod):
            image = pod.sandbox.image
            raise InputError(f"image {image}, of task '{spec.trial.task}', needs python3: {terminated.message}")
        if end := pod_status.ending(pod, deleted=tracked.deleted):
            unhealthy = pod_status.never_healthy(pod, spec)
            if unhealthy and end.stopped.stop in (Stop.SANDBOX_KILLED, Stop.SANDBOX_DIED):
                raise unhealthy
            if end.stopped.stop.rule.retry:
                raise end.stopped
            if end.stopped.stop is Stop.SANDBOX_DIED and terminated:
                raise Stopped(Stop.SANDBOX_NOT_STARTED, end.stopped.cause)
            raise Stopped(Stop.BAD_INITIAL_STATE, f"before the agent began, {end.stopped.cause}")
        if not (pod.sandbox.state.running and pod.status.pod_ip):
            return False
        self._started_tasks.add(spec.trial.task)
        self._pulled_images.update(image_name(self._settings, container.image) for container in spec.containers)
        return True

    def _place(self, spec: SandboxSpec, pod: Pod, zone: str | None) -> Place:
        enforced = ("cpu", "memory", "disk")
        if self._settings.pods.network_enforced and not spec.network:
            enforced += ("network",)
        _, _, digest = pod.sandbox.image_id.rpartition("@")
        return Place(
            node=pod.spec.node_name,
            zone=zone,
            image=image_name(self._settings, spec.main.image),
            image_digest=digest or None,
            enforced=enforced,
        )
