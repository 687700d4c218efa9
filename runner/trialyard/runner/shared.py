"""What all of a run's attempts share, whichever worker they are on."""

import asyncio
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from trialyard.runner.span_receiver import Delivery, SpanReceiver


class RunCoordination(Protocol):
    """The caps, locks and incoming spans of a whole run. On Ray, the coordinator holds them."""

    def slot(self, key: str, cap: int) -> AbstractAsyncContextManager[object]:
        """Waits for, and holds, one of `cap` places: a request to an endpoint, or a task's lock."""
        ...

    async def expect(self, listen: str, traceparent: str) -> None:
        """Starts to keep the spans that a service sends to `listen` under this parent."""

    async def collect(self, trace: str, wait_seconds: float, settle_seconds: float) -> Delivery:
        """The spans of this trace, once the turn's own has come or `wait_seconds` have passed."""
        ...

    async def close(self) -> None:
        """Ends what this process holds of them."""


class LocalCoordination(SpanReceiver):
    """The coordination of attempts that all run in one process."""

    def __init__(self) -> None:
        super().__init__()
        self._slots: dict[str, asyncio.Semaphore] = {}

    def slot(self, key: str, cap: int) -> AbstractAsyncContextManager[object]:
        """Waits for, and holds, one of `cap` places."""
        return self._slots.setdefault(key, asyncio.Semaphore(cap))
