"""What a run's drivers tell each other, and anyone watching, through the store.

A note that a crash left empty or cut counts as never written. No result depends on one.
"""

import hashlib
import time

from trialyard.core.progress import Avoided, Cancellation, Heartbeat
from trialyard.store.migrations import CutFileError
from trialyard.store.runs import Run

BEAT_SECONDS = 3
LAPSE_SECONDS = 20


def add_heartbeat(run: Run, heartbeat: Heartbeat) -> None:
    """Stores a driver's heartbeat, in place of its last one."""
    run.put(f"drivers/{heartbeat.driver}.json", heartbeat)


def heartbeats(run: Run) -> list[Heartbeat]:
    """The last heartbeat of each driver that the run has had, oldest first."""
    return sorted(run.read_folder("drivers", Heartbeat).whole, key=lambda heartbeat: heartbeat.time)


def is_alive(heartbeat: Heartbeat) -> bool:
    """Whether the driver has been heard from lately and has not signed off."""
    return heartbeat.state == "running" and time.time() - heartbeat.time < LAPSE_SECONDS


def cancel(run: Run) -> None:
    """Asks the run's drivers to stop, in a state that can resume."""
    run.put("cancel.json", Cancellation(time=time.time()))


def cancellation(run: Run) -> Cancellation | None:
    """The last request to stop. A driver obeys when it sees this change, so clocks need not agree."""
    try:
        return run.get("cancel.json", Cancellation)
    except (KeyError, CutFileError):
        return None


def add_avoided(run: Run, place: Avoided) -> None:
    """Stores that a node or replica is left out from now on."""
    digest = hashlib.sha256(place.value.encode()).hexdigest()[:16]
    run.put(f"avoided/{place.dimension}-{digest}.json", place)


def avoided(run: Run) -> list[Avoided]:
    """The nodes and replicas that the run has left out."""
    return run.read_folder("avoided", Avoided).whole
