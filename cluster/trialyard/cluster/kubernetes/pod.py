"""A pod whose sandbox has started, and the watch kept on it."""

import asyncio
import time

from trialyard.cluster.kubernetes.pod_status import ending, injected_fault
from trialyard.cluster.kubernetes.routes import Route
from trialyard.cluster.kubernetes.watch import TrackedPod, Watch
from trialyard.core.stops import Stop, Stopped

SETTLE_SECONDS = 8
"""How long a dead container waits for the kubelet to give the whole pod's reason."""
NODE_GRACE_SECONDS = 60
"""Kubernetes calls a silent node not ready after 40 or 50 seconds."""
OUTAGE_SECONDS = 600
_PROBE_SECONDS = 4


class PodHandle:
    """The `SandboxHandle` of a running pod."""

    needs_code = True

    def __init__(self, tracked: TrackedPod, watch: Watch, route: Route) -> None:
        self._tracked = tracked
        self._watch = watch
        self.transport = route
        self.lost: asyncio.Future[Stopped] = asyncio.get_running_loop().create_future()

    async def keep_watch(self) -> None:
        """Resolves `lost` when the time comes."""
        stopped = await self._end()
        if not self.lost.done():
            self.lost.set_result(stopped)

    async def explain(self) -> Stopped:
        """Why the server is out of reach: it is starved, its node is lost, or whatever the cluster comes to say."""
        node = self._tracked.pod.spec.node_name
        through_proxy = bool(self.transport.through)
        starved = Stopped(Stop.SANDBOX_DIED, f"the sandbox stopped answering, though {node} is healthy and in reach")
        reach = await self.transport.probe(2 * _PROBE_SECONDS)
        if not self.lost.done() and (cut_off := self._cut_off()):
            return cut_off
        if reach == "silent" and not through_proxy and not self.lost.done():
            return starved
        outage = self._watch.error
        await self._await_the_clusters_word()
        if self.lost.done():
            return self.lost.result()
        if reach == "silent" and not outage:
            return starved
        route = "the pod's address"
        if through_proxy:
            route = f"the API server's proxy ({outage or 'the node is ready'})"
        return Stopped(Stop.NODE_LOST, f"the sandbox on {node} could not be reached by {route}")

    async def _await_the_clusters_word(self) -> None:
        """The cluster may be about to say why, and cannot while its API server is down."""
        deadline = time.monotonic() + OUTAGE_SECONDS
        watched_seconds = 0
        while not self.lost.done() and watched_seconds < NODE_GRACE_SECONDS and time.monotonic() < deadline:
            await asyncio.wait([self.lost], timeout=1)
            if not self._watch.error:
                watched_seconds += 1

    async def _end(self) -> Stopped:
        tracked = self._tracked
        first_seen: float | None = None
        while True:
            if end := ending(tracked.pod, deleted=tracked.deleted):
                first_seen = first_seen or time.monotonic()
                if end.sure or time.monotonic() - first_seen >= SETTLE_SECONDS:
                    return end.stopped
                await tracked.change(1)
            elif not self._is_unready():
                await tracked.change()
            # With no readiness probe, a running pod is marked unready only when its node is. That also befalls healthy
            # nodes just after an API server outage, so the sandbox itself has the last word, and is asked twice.
            elif await self._answers() or await self._answers() or self._watch.error:
                await tracked.change(_PROBE_SECONDS)
            elif self._is_unready() and not ending(tracked.pod, deleted=tracked.deleted):
                node = tracked.pod.spec.node_name
                return self._cut_off() or Stopped(Stop.NODE_LOST, f"{node} is not ready, and its pod does not answer")

    def _cut_off(self) -> Stopped | None:
        """The stop for a silent sandbox beside an injected container that has failed, such as a mesh's proxy."""
        fault = injected_fault(self._tracked.pod)
        return Stopped(Stop.NODE_LOST, f"the sandbox does not answer, and {fault}") if fault else None

    def _is_unready(self) -> bool:
        return bool(self._tracked.pod.status.condition("Ready", "False"))

    async def _answers(self) -> bool:
        return await self.transport.probe(_PROBE_SECONDS) == "answers"
