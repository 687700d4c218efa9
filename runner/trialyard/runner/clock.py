"""The agent's clock. It leaves out queueing, back-off, failed requests and the way to the sandbox."""

import asyncio
import time
from collections.abc import AsyncGenerator, Generator
from contextlib import asynccontextmanager, contextmanager

from trialyard.core.stops import Stop, Stopped


class Clock:
    """Runs by itself except while paused. A paused part is charged afterwards, at the time that it really took."""

    def __init__(self, limit_seconds: float) -> None:
        self._limit_seconds = limit_seconds
        self._spent = self._before = 0.0
        self._since: float | None = None
        self._pauses = 0
        self._alarm: asyncio.Timeout | None = None

    @property
    def seconds(self) -> float:
        """The time spent."""
        return self._spent + (0 if self._since is None else time.monotonic() - self._since)

    @property
    def left_seconds(self) -> float:
        """The time to the limit."""
        return self._before + self._limit_seconds - self.seconds

    def allow(self, limit_seconds: float) -> None:
        """Sets a new limit, which counts from now."""
        self._before, self._limit_seconds = self.seconds, limit_seconds

    @asynccontextmanager
    async def running(self) -> AsyncGenerator[None]:
        """Ends the block with Stopped at the limit."""
        alarm = asyncio.timeout(None)
        try:
            async with alarm as self._alarm:
                try:
                    self._settle()
                    yield
                finally:
                    self._alarm = None
                    self._settle()
        except TimeoutError:
            if not alarm.expired():
                raise
            raise self._up() from None

    @contextmanager
    def paused(self) -> Generator[None]:
        """For a wait that may not be the agent's."""
        self._pauses += 1
        self._settle()
        try:
            yield
        finally:
            self._pauses -= 1
            self._settle()

    def charge(self, seconds: float) -> None:
        """Adds the agent's share of a pause, and raises Stopped where that passes the limit."""
        self._spent += seconds
        if self.left_seconds <= 0:
            raise self._up()
        self._settle()

    def _settle(self) -> None:
        self._spent = self.seconds
        self._since = time.monotonic() if self._alarm and not self._pauses else None
        if self._alarm and not self._alarm.expired():
            self._alarm.reschedule(None if self._pauses else asyncio.get_running_loop().time() + self.left_seconds)

    def _up(self) -> Stopped:
        return Stopped(Stop.TIME_LIMIT, f"it used its {self._limit_seconds:g} seconds")
