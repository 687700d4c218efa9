"""The runs that a viewer has open. Each is analysed once, and again only when the store has news of it."""

import threading
import time
from collections import OrderedDict
from functools import cached_property

from trialyard.core.base import nearest
from trialyard.core.errors import InputError
from trialyard.report.build import RunAnalysis
from trialyard.report.models import Report
from trialyard.report.sides import Side
from trialyard.store import heartbeats as drivers
from trialyard.store.attempts import RunAttempts
from trialyard.store.blobs import Blobs
from trialyard.store.runs import Run

MAX_OPEN_RUNS = 6
_STALE_FACTOR = 5
"""A live run is analysed again only after this many times what its last analysis took."""


class OpenRun(RunAnalysis):
    """An analysis that keeps its report."""

    @cached_property
    def summary(self) -> Report:
        """The report."""
        return self.report()


class Library:
    """May be used from any thread."""

    def __init__(self, blobs: Blobs) -> None:
        self.blobs = blobs
        self._open: OrderedDict[str, tuple[object, object, float, OpenRun]] = OrderedDict()
        self._lock = threading.Lock()

    def run(self, run_id: str) -> OpenRun:
        """The run as of now or, while it is being driven, as of a moment ago."""
        run = Run(self.blobs, run_id)
        edits = [sorted(self.blobs.names(run.key(folder))) for folder in ("reruns", "regrades", "reviews", "imported")]
        beats = drivers.heartbeats(run)
        with self._lock:
            old_edits, old_beats, fresh_until, opened = self._open.pop(run_id, (None, None, 0, None))
            resting = any(map(drivers.is_alive, beats)) and time.monotonic() < fresh_until
            if not opened or edits != old_edits or (beats != old_beats and not resting):
                start, opened, old_beats = time.monotonic(), OpenRun(RunAttempts(run)), beats
                fresh_until = start + _STALE_FACTOR * (time.monotonic() - start)
            self._open[run_id] = (edits, old_beats, fresh_until, opened)
            if len(self._open) > MAX_OPEN_RUNS:
                self._open.popitem(last=False)
        return opened

    def side(self, name: str) -> Side:
        """`RUN:AGENT`."""
        run_id, _, agent = name.partition(":")
        opened = self.run(run_id)
        if agent not in opened.run.plan.agent:
            raise InputError(f"run '{run_id}' has no agent '{agent}'; {nearest(agent, opened.run.plan.agent)}")
        return Side(opened, agent)
