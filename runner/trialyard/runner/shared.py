"""What all of a run's attempts share, whichever worker they are on."""

import asyncio
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from trialyard.runner.span_receiver import Delivery, SpanReceiver


class RunCoordination(Protocol):
    """In a run on Ray, the coordinator holds these."""

    def slot(self, key: str, cap: int) -> AbstractAsyncContextManager[object]:
        """Waits for, and holds, one of `cap` places: a request to an endpoint, or a task's lock."""
        ...

    async def expect(self, listen: str, traceparent: str) -> None:
        """See `SpanReceiver`."""

    async def collect(self, trace: str, wait_seconds: float, settle_seconds: float) -> Delivery:
        """See `SpanReceiver`."""
        ...

    async def close(self) -> None:
        """Ends what this process holds of them."""


class LocalCoordination(SpanReceiver):
    """For attempts that all run in one process."""

    def __init__(self) -> None:
        super().__init__()
        self._slots: dict[str, asyncio.Semaphore] = {}

    def slot(self, key: str, cap: int) -> AbstractAsyncContextManager[object]:
        """See `RunCoordination`."""
        return self._slots.setdefault(key, asyncio.Semaphore(cap))
