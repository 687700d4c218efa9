"""The run-wide caps: on requests to a model, and on attempts that hold a task's lock."""

import asyncio
from collections import Counter


class Slots:
    """Counting locks by key. They remember who holds what, so that a dead worker's slots come back."""

    def __init__(self) -> None:
        self._free: dict[str, asyncio.Semaphore] = {}
        self._held: dict[str, Counter[str]] = {}

    def admit(self, worker: str) -> None:
        """Lets a worker hold slots."""
        self._held[worker] = Counter()

    def dismiss(self, worker: str) -> None:
        """Takes back all that a worker holds or is still waiting for."""
        for key in self._held.pop(worker).elements():
            self._free[key].release()

    async def acquire(self, worker: str, key: str, cap: int) -> None:
        """Waits in turn for a slot."""
        free = self._free.setdefault(key, asyncio.Semaphore(cap))
        await free.acquire()
        if worker in self._held:
            self._held[worker][key] += 1
        else:
            free.release()

    def release(self, worker: str, key: str) -> None:
        """Gives one back."""
        if worker in self._held:
            self._held[worker][key] -= 1
            self._free[key].release()
