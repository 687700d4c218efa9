"""Tells the run's progress line what new sandboxes are waiting for."""

from collections.abc import Generator
from contextlib import contextmanager

from trialyard.runner.sandbox.backend import OnStatus


class Notes:
    """The waits that are under way. The oldest is shown."""

    def __init__(self, on_status: OnStatus | None) -> None:
        self._on_status = on_status
        self._waits: list[str] = []

    @contextmanager
    def showing(self, note: str) -> Generator[None]:
        """Shows the note for as long as the block lasts."""
        self._waits.append(note)
        self._tell()
        try:
            yield
        finally:
            self._waits.remove(note)
            self._tell()

    def _tell(self) -> None:
        if self._on_status:
            self._on_status(next(iter(self._waits), ""), 0)
