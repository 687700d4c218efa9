"""Tells a run's live drivers from its dead ones, on machines whose clocks need not agree."""

import hashlib
import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from trialyard.core.errors import StoreError
from trialyard.core.progress import Heartbeat
from trialyard.store import heartbeats
from trialyard.store.runs import Run

_POLL_SECONDS = 1


def this_machine() -> str:
    """A mark that is the same for two processes only where a process id means the same to both."""
    marks = [socket.gethostname()]
    if sys.platform != "linux":
        import psutil

        marks.append(str(psutil.boot_time()))
    else:
        with suppress(OSError):
            marks += [Path("/proc/sys/kernel/random/boot_id").read_text(), os.readlink("/proc/self/ns/pid")]
    return hashlib.sha256(" ".join(marks).encode()).hexdigest()[:16]


def find_live_drivers(run: Run) -> list[Heartbeat]:
    """Waits until each driver that claims to be running has been heard from again, or has lapsed.

    Returns every driver's heartbeat, with the lapsed marked dead, and stores that for the next caller.
    """
    first = beats = heartbeats.heartbeats(run)
    start = time.monotonic()
    while True:
        silent = [beat for beat in beats if beat.state == "running" and beat in first]
        if all(_has_lapsed(beat, time.monotonic() - start) for beat in silent):
            break
        time.sleep(_POLL_SECONDS)
        beats = heartbeats.heartbeats(run)
    dead = [beat.model_copy(update={"state": "dead", "cause": "the driver died"}) for beat in silent]
    with suppress(StoreError):
        for beat in dead:
            heartbeats.add_heartbeat(run, beat)
    return [beat for beat in beats if beat not in silent] + dead


def _has_lapsed(beat: Heartbeat, watched_seconds: float) -> bool:
    if beat.machine == this_machine():
        try:
            os.kill(beat.pid, 0)
        except ProcessLookupError:
            return True
        except OSError:
            pass  # it is another user's
    if heartbeats.is_alive(beat):
        return watched_seconds > heartbeats.LAPSE_SECONDS
    # An old heartbeat may come from a slow clock, or from a store that has just come back, so it gets two more beats.
    return watched_seconds > 2 * heartbeats.BEAT_SECONDS + 1
