import os
import subprocess
import time

import pytest
from support.scheduling import plan_of

from trialyard.cluster import liveness
from trialyard.core.progress import Heartbeat, Progress
from trialyard.store import heartbeats as drivers
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run


@pytest.fixture
def run(tmp_path):
    return Run.create(open_blobs(tmp_path), plan_of())


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only in `sleep`, and calls `on_sleep` there."""

    class Clock:
        now = 0

        def on_sleep(self):
            pass

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds
            self.on_sleep()

    monkeypatch.setattr(liveness, "time", Clock())
    return liveness.time


def beat(run, age_seconds=0, **fields):
    heartbeat = Heartbeat(driver="d", time=time.time() - age_seconds, progress=Progress(planned=1), **fields)
    drivers.add_heartbeat(run, heartbeat)


def test_a_dead_driver_on_this_machine_is_known_at_once(run, clock):
    with subprocess.Popen(["true"]) as gone:
        pass
    beat(run, machine=liveness.this_machine(), pid=gone.pid)
    assert [(b.state, b.cause) for b in liveness.find_live_drivers(run)] == [("dead", "the driver died")]
    assert (clock.now, drivers.heartbeats(run)[0].state) == (0, "dead")


@pytest.mark.parametrize("age_seconds", [0, -3600])
def test_a_silent_driver_is_dead_after_the_lapse_even_if_its_clock_is_fast(run, clock, age_seconds):
    beat(run, age_seconds, machine=liveness.this_machine(), pid=os.getpid())
    assert liveness.find_live_drivers(run)[0].state == "dead"
    assert clock.now == drivers.LAPSE_SECONDS + 1


def test_a_live_driver_whose_clock_is_slow_is_not_taken_for_dead(run, clock):
    beat(run, 3600, machine="elsewhere")
    clock.on_sleep = lambda: clock.now == drivers.BEAT_SECONDS and beat(run, 3590, machine="elsewhere")
    assert liveness.find_live_drivers(run)[0].state == "running"
