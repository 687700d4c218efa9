"""One watch for all of a worker's pods."""

import asyncio
import random
from contextlib import suppress

from trialyard.cluster.kubernetes.client import Api, ApiError
from trialyard.cluster.kubernetes.objects import Pod


class TrackedPod:
    """The last that was seen of one pod. It is kept after the pod is deleted, since it may hold the reason."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.pod = Pod()
        self.created = self.deleted = False
        self._changed = asyncio.Event()

    def update(self, pod: Pod, *, deleted: bool) -> None:
        """Wakes whoever waits for a change."""
        self.pod, self.deleted = pod, deleted
        self._changed.set()

    async def change(self, seconds: float | None = None) -> None:
        """Returns once there is news since the last call, or after `seconds`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()
        self._changed.clear()


class Watch:
    """Keeps `tracked` up to date for as long as the API server can be reached, and catches up afterwards."""

    def __init__(self, api: Api, selector: str) -> None:
        self._api = api
        self._selector = selector
        self.tracked: dict[str, TrackedPod] = {}
        self.error: ApiError | None = None
        """Why `tracked` may be out of date."""

    async def follow(self) -> None:
        """Runs until it is cancelled."""
        while True:
            try:
                version = await self._catch_up()
                while True:
                    async for event in self._api.watch(self._selector, version):
                        version = event.object.metadata.resource_version
                        if tracked := self.tracked.get(event.object.metadata.name):
                            tracked.update(event.object, deleted=event.type == "DELETED")
            except ApiError as error:
                self.error = error
                await asyncio.sleep(random.uniform(0.5, 1.5))

    async def _catch_up(self) -> str:
        expected = [tracked for tracked in self.tracked.values() if tracked.created]
        pods, version = await self._api.list(self._selector)
        self.error = None
        found = {pod.metadata.name: pod for pod in pods}
        for name in found.keys() & self.tracked.keys():
            self.tracked[name].update(found[name], deleted=False)
        for tracked in expected:
            if tracked.name not in found:
                tracked.update(tracked.pod, deleted=True)
        return version
