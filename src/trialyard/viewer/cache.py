"""The runs that a viewer has open. Each is analysed once, and again only when the store has news of it."""

import threading
import time
from collections import OrderedDict
from functools import cached_property
from typing import NamedTuple

from trialyard.core.base import nearest
from trialyard.core.errors import InputError
from trialyard.core.progress import Heartbeat
from trialyard.report.build import RunAnalysis
from trialyard.report.models import Report
from trialyard.report.sides import Side
from trialyard.store import heartbeats
from trialyard.store.attempts import RunAttempts
from trialyard.store.blobs import Blobs
from trialyard.store.runs import Run

MAX_OPEN_RUNS = 6
_EDITED_FOLDERS = ("reruns", "regrades", "reviews", "imported")
_STALE_FACTOR = 5
"""A live run is analysed again only after this many times what its last analysis took."""


class OpenRun(RunAnalysis):
    """A run's analysis that keeps its report."""

    @cached_property
    def summary(self) -> Report:
        """The run's report, built once."""
        return self.report()


class _Entry(NamedTuple):
    """An analysis, with what the store held when it was made."""

    opened: OpenRun
    edits: list[list[str]]
    beats: list[Heartbeat]
    fresh_until: float

    def is_current(self, edits: list[list[str]], beats: list[Heartbeat]) -> bool:
        if edits != self.edits:
            return False
        if beats == self.beats:
            return True
        return any(map(heartbeats.is_alive, beats)) and time.monotonic() < self.fresh_until


class RunCache:
    """The analyses of the runs that were looked at last. It may be used from any thread."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def run(self, run_id: str) -> OpenRun:
        """The run as of now or, while it is being driven, as of a moment ago."""
        run = Run(self._blobs, run_id)
        edits = [sorted(self._blobs.names(run.key(folder))) for folder in _EDITED_FOLDERS]
        beats = heartbeats.heartbeats(run)
        with self._lock:
            entry = self._entries.pop(run_id, None)
            if not entry or not entry.is_current(edits, beats):
                start = time.monotonic()
                opened = OpenRun(RunAttempts(run))
                entry = _Entry(opened, edits, beats, fresh_until=start + _STALE_FACTOR * (time.monotonic() - start))
            self._entries[run_id] = entry
            if len(self._entries) > MAX_OPEN_RUNS:
                self._entries.popitem(last=False)
        return entry.opened

    def side(self, name: str) -> Side:
        """The agent that `RUN:AGENT` names, as one side of a comparison."""
        run_id, _, agent = name.partition(":")
        opened = self.run(run_id)
        if agent not in opened.run.plan.agent:
            raise InputError(f"run '{run_id}' has no agent '{agent}'; {nearest(agent, opened.run.plan.agent)}")
        return Side(opened, agent)
