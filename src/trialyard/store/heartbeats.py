"""What a run's drivers tell each other, and anyone watching, through the store."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from trialyard.core.base import StoredModel
from trialyard.core.progress import Avoided, Cancellation, Heartbeat
from trialyard.store.runs import Run

M = TypeVar("M", bound=StoredModel)

BEAT_SECONDS = 3
LAPSE_SECONDS = 20


def add_heartbeat(run: Run, heartbeat: Heartbeat) -> None:
    """Replaces the driver's last one."""
    run.put(f"drivers/{heartbeat.driver}.json", heartbeat)


def heartbeats(run: Run) -> list[Heartbeat]:
    """The last heartbeat of each driver that the run has had, oldest first."""
    return sorted(_read_each(run, "drivers", Heartbeat), key=lambda heartbeat: heartbeat.time)


def is_alive(heartbeat: Heartbeat) -> bool:
    """Whether the driver has been heard from lately and has not signed off."""
    return heartbeat.state == "running" and time.time() - heartbeat.time < LAPSE_SECONDS


def cancel(run: Run) -> None:
    """Asks the run's drivers to stop, in a state that can resume."""
    run.put("cancel.json", Cancellation(time=time.time()))


def cancellation(run: Run) -> Cancellation | None:
    """The last request to stop. A driver obeys when it sees this change, so clocks need not agree."""
    return _read(run, "cancel.json", Cancellation)


def add_avoided(run: Run, place: Avoided) -> None:
    """Stores that a node or replica is left out from now on."""
    run.put(f"avoided/{place.dimension}-{hashlib.sha256(place.value.encode()).hexdigest()[:16]}.json", place)


def avoided(run: Run) -> list[Avoided]:
    """The nodes and replicas that the run has left out."""
    return _read_each(run, "avoided", Avoided)


def _read(run: Run, name: str, model: type[M]) -> M | None:
    """A note that a crash left empty counts as never written. No result depends on one."""
    key = run.key(name)
    try:
        data = run.blobs.get(key)
    except KeyError:
        return None
    return run.parse(key, data, model) if data.strip(b"\0") else None


def _read_each(run: Run, folder: str, model: type[M]) -> list[M]:
    def read(name: str) -> M | None:
        return _read(run, f"{folder}/{name}", model)

    with ThreadPoolExecutor(16) as pool:
        return [note for note in pool.map(read, sorted(run.blobs.names(run.key(folder)))) if note]
