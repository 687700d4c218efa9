"""A pod whose sandbox has started, and the watch kept on it."""

import asyncio
import time

from trialyard.cluster.kubernetes.pod_status import ending
from trialyard.cluster.kubernetes.routes import Route
from trialyard.cluster.kubernetes.watch import Tracked, Watch
from trialyard.core.stops import Stop, Stopped

SETTLE_SECONDS = 8
"""How long a dead container waits for the kubelet to give the whole pod's reason."""
NODE_GRACE_SECONDS = 60
"""Kubernetes calls a silent node not ready after 40 or 50 seconds."""
OUTAGE_SECONDS = 600
_PROBE_SECONDS = 4


class PodHost:
    """See `runner.host.Host`."""

    needs_code = True

    def __init__(self, tracked: Tracked, watch: Watch, route: Route) -> None:
        self._tracked = tracked
        self._watch = watch
        self._route = route
        self.url = route.url
        self.session = route.session
        self.lost: asyncio.Future[Stopped] = asyncio.get_running_loop().create_future()

    async def headers(self) -> dict[str, str]:
        return await self._route.headers()

    async def keep_watch(self) -> None:
        """Resolves `lost` when the time comes."""
        stopped = await self._end()
        if not self.lost.done():
            self.lost.set_result(stopped)

    async def explain(self) -> Stopped:
        node, through_proxy = self._tracked.pod.spec.node_name, bool(self._route.through)
        starved = Stopped(Stop.SANDBOX_DIED, f"the sandbox stopped answering, though {node} is healthy and in reach")
        reach = await self._route.probe(2 * _PROBE_SECONDS)
        if reach == "silent" and not through_proxy and not self.lost.done():
            return starved
        # The cluster may be about to say why, and cannot while its API server is down.
        start, waited = time.monotonic(), 0
        outage = self._watch.error
        while not self.lost.done() and waited < NODE_GRACE_SECONDS and time.monotonic() - start < OUTAGE_SECONDS:
            await asyncio.wait([self.lost], timeout=1)
            waited += not self._watch.error
        if self.lost.done():
            return self.lost.result()
        if reach == "silent" and not outage:
            return starved
        route = f"the API server's proxy ({outage or 'the node is ready'})" if through_proxy else "the pod's address"
        return Stopped(Stop.NODE_LOST, f"the sandbox on {node} could not be reached by {route}")

    async def _end(self) -> Stopped:
        tracked, first_seen = self._tracked, None
        while True:
            if end := ending(tracked.pod, deleted=tracked.deleted):
                first_seen = first_seen or time.monotonic()
                if end.sure or time.monotonic() - first_seen >= SETTLE_SECONDS:
                    return end.stopped
                await tracked.change(1)
            elif not tracked.pod.status.condition("Ready", "False"):
                await tracked.change()
            # With no readiness probe, a running pod is marked unready only when its node is. That also befalls healthy
            # nodes just after an API server outage, so the sandbox itself has the last word.
            elif await self._answers() or await self._answers() or self._watch.error:
                await tracked.change(_PROBE_SECONDS)
            elif tracked.pod.status.condition("Ready", "False") and not ending(tracked.pod, deleted=tracked.deleted):
                return Stopped(
                    Stop.NODE_LOST, f"{tracked.pod.spec.node_name} is not ready, and its pod does not answer"
                )

    async def _answers(self) -> bool:
        return await self._route.probe(_PROBE_SECONDS) == "answers"
