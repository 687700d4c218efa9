"""One pod an attempt: one create, one delete, and a watch that all of a worker's attempts share."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from functools import cached_property

from trialyard.cluster.backends import OnStatus
from trialyard.cluster.kubernetes import pod_status
from trialyard.cluster.kubernetes.client import Api
from trialyard.cluster.kubernetes.lifecycle import WARM_UP_SECONDS, PodRequests
from trialyard.cluster.kubernetes.manifest import RUN_LABEL, WORKER_LABEL, image_name, manifest, pod_name, run_label
from trialyard.cluster.kubernetes.nodes import Nodes
from trialyard.cluster.kubernetes.objects import Pod
from trialyard.cluster.kubernetes.pod import PodHost
from trialyard.cluster.kubernetes.routes import Routes
from trialyard.cluster.kubernetes.watch import Tracked, Watch
from trialyard.core.errors import InputError
from trialyard.core.plan import Plan
from trialyard.core.record import Place
from trialyard.core.stops import Stop, Stopped
from trialyard.runner.sandbox.backend import SandboxHandle, SandboxSpec

SLOW_START_SECONDS = 10
LOST_NODE_SECONDS = 8
"""A node that reads not ready for less than this may only be catching up after an API server outage."""
NO_IMAGE_SECONDS = 4
PULL_RETRY_SECONDS = 15
"""Long enough for the kubelet to try once more."""


class PodHosts:
    """See `runner.host.Hosts`."""

    def __init__(self, plan: Plan, driver: str, worker: str, on_status: OnStatus | None = None) -> None:
        self._plan = plan
        self._driver = driver
        self._worker = worker
        self._on_status = on_status
        self._follower: asyncio.Task[None] | None = None
        self._pulled: set[str] = set()
        self._scheduled: set[str] = set()
        self._started: set[str] = set()
        """The tasks of which a pod has run."""

    @cached_property
    def _api(self) -> Api:
        return Api(self._plan.settings.namespace)

    def _connect(self) -> None:
        api, pods = self._api, self._plan.settings.pods
        self._requests = PodRequests(api, pods.start_seconds, self._on_status)
        self._routes = Routes(api, pods.reach)
        self._nodes = Nodes(api)
        self._watch = Watch(api, f"{RUN_LABEL}={run_label(self._plan)},{WORKER_LABEL}={self._worker}")
        self._follower = asyncio.create_task(self._watch.follow())

    async def close(self) -> None:
        if follower := self._follower:
            self._follower = None
            await self._requests.close()
            follower.cancel()
            await asyncio.wait([follower])
            await self._routes.close()
            await self._api.close()
            del self._api

    @asynccontextmanager
    async def open(self, order: SandboxSpec, found: list[Place]) -> AsyncGenerator[SandboxHandle]:
        if not self._follower:
            self._connect()
        deadline = time.monotonic() + self._plan.settings.pods.start_seconds
        while True:
            async with self._pod(order) as tracked:
                try:
                    await self._await_start(order, tracked)
                except Stopped:
                    if pod_status.was_turned_away(tracked.pod) and time.monotonic() < deadline:
                        await asyncio.sleep(1)
                        continue
                    raise
                finally:
                    found.append(self._place(order, tracked.pod, None))
                found.append(self._place(order, tracked.pod, await self._nodes.zone(tracked.pod.spec.node_name or "")))
                host = PodHost(tracked, self._watch, await self._routes.to(tracked.pod))
                watcher = asyncio.create_task(host.keep_watch())
                try:
                    yield host
                finally:
                    watcher.cancel()
                return

    @asynccontextmanager
    async def _pod(self, order: SandboxSpec) -> AsyncGenerator[Tracked]:
        name = pod_name(order.ticket)
        tracked = self._watch.tracked[name] = Tracked(name)
        try:
            await self._requests.create(name, manifest(self._plan, order, name, self._driver, self._worker))
            tracked.created = True
            yield tracked
        finally:
            del self._watch.tracked[name]
            self._scheduled.discard(name)
            self._requests.note(name, "")
            await self._requests.delete(name)

    async def _await_start(self, order: SandboxSpec, tracked: Tracked) -> None:
        start_seconds = self._plan.settings.pods.start_seconds
        since: dict[str, float] = {}

        def lasted(key: str, holds: object) -> float:
            """For how long something has held without a break."""
            if not holds:
                since.pop(key, None)
                return -1
            return time.monotonic() - since.setdefault(key, time.monotonic())

        while not self._has_started(order, tracked):
            pod, node = tracked.pod, tracked.pod.spec.node_name
            refused = self._watch.error if self._watch.error and self._watch.error.status == 403 else None
            if lasted("refused", refused) > (WARM_UP_SECONDS if self._pulled else 3):
                raise InputError(f"cannot follow pods: {refused}")
            if (pull := pod_status.pull_failure(pod)) and lasted("pull", pull) > (
                NO_IMAGE_SECONDS if pull.lasting else PULL_RETRY_SECONDS
            ):
                if pull.image in self._pulled:
                    raise Stopped(Stop.SANDBOX_NOT_STARTED, pull.words)
                raise InputError(f"{node} cannot pull {pull.image}, for task '{order.ticket.id.task}': {pull.words}")
            # A pod that waits for our own pods to make room is only queueing.
            queueing = pod_status.lacks_room(pod) and bool(self._scheduled)
            waited = lasted("start", not queueing)
            if waited > start_seconds:
                why = self._watch.error or pod_status.obstacle(pod)
                if not (node or self._watch.error or order.ticket.avoid.nodes or order.ticket.id.task in self._started):
                    raise InputError(
                        f"no node took a pod of task '{order.ticket.id.task}' in {start_seconds:g} s: {why}"
                    )
                raise Stopped(Stop.SANDBOX_NOT_STARTED, f"the pod did not start in {start_seconds:g} s: {why}")
            slow = waited > SLOW_START_SECONDS
            if lasted("lost", slow and node and await self._nodes.is_lost(node)) > LOST_NODE_SECONDS:
                raise Stopped(Stop.NODE_LOST, f"{node} stopped being ready before the pod started")
            stuck = f"waiting for a pod: {pod_status.obstacle(pod)}" if slow and not node else ""
            self._requests.note(tracked.name, "waiting for room on the nodes" if queueing else stuck)
            await tracked.change(2)

    def _has_started(self, order: SandboxSpec, tracked: Tracked) -> bool:
        """Raises where the pod ended first. The agent has not begun, so nothing here is its fault."""
        pod = tracked.pod
        if pod.spec.node_name:
            self._scheduled.add(tracked.name)
        if pod_status.lacks_python(pod):
            words = pod.sandbox.state.terminated.message if pod.sandbox.state.terminated else ""
            raise InputError(f"image {pod.sandbox.image}, of task '{order.ticket.id.task}', needs python3: {words}")
        if end := pod_status.ending(pod, deleted=tracked.deleted):
            if end.stopped.stop.rule.retry:
                raise end.stopped
            died = pod.sandbox.state.terminated
            if end.stopped.stop is Stop.SANDBOX_DIED and died:
                raise Stopped(Stop.SANDBOX_NOT_STARTED, end.stopped.cause)
            raise Stopped(Stop.BAD_INITIAL_STATE, f"before the agent began, {end.stopped.cause}")
        if not (pod.sandbox.state.running and pod.status.pod_ip):
            return False
        self._started.add(order.ticket.id.task)
        environment = order.task.environment
        named = [environment.image, *(service.image for service in environment.services if service.image)]
        self._pulled.update(image_name(self._plan.settings, image) for image in named)
        return True

    def _place(self, order: SandboxSpec, pod: Pod, zone: str | None) -> Place:
        settings, environment = self._plan.settings, order.task.environment
        offline = settings.pods.network_enforced and not environment.network
        return Place(
            node=pod.spec.node_name,
            zone=zone,
            image=image_name(settings, environment.image),
            image_digest=pod.sandbox.image_id.rpartition("@")[2] or None,
            enforced=("cpu", "memory", "disk", *(["network"] if offline else [])),
        )
