"""Hands a stored run to a release."""

import time
from collections.abc import Callable, Sequence

from ...contracts.errors import InputError
from ...contracts.settings import Settings
from ...contracts.submission import Ending, Submission
from ...store import drivers, submissions
from ...store.runs import Run
from ..kube.manifest import run_label
from .jobs import KubeJob
from .release import Release

START_SECONDS = 180
FAULT_SECONDS = 5


def job_of(run: Run, release: Release) -> KubeJob:
    """A run has one Job at a time."""
    return KubeJob(release, f"run-{run_label(run.plan)}")


def hand_over(
    run: Run, release: Release, settings: Settings, secrets: Sequence[str], on_note: Callable[[str], object]
) -> None:
    """Makes the run's Job, and waits for its driver to start, so that a wrong Secret or image is told at once."""
    if any(map(drivers.is_alive, drivers.heartbeats(run))):
        raise InputError(f"run '{run.id}' is still running; watch it, or cancel it first")
    known = {beat.driver for beat in drivers.heartbeats(run)}
    submitted = Submission(
        time=time.time(),
        release=str(release),
        secrets=tuple(secrets),
        settings=release.inside(settings),
        cancellation=drivers.cancellation(run),
    )
    job = job_of(run, release)
    job.delete()
    submissions.add_submission(run, submitted)
    job.start("driver", [f"{__package__}.driving", run.blobs.url, run.id], secrets)

    deadline, sound_at = time.monotonic() + START_SECONDS, time.monotonic()
    while not (ending := submissions.ending(run, submitted)):
        if any(beat.driver not in known for beat in drivers.heartbeats(run)) or time.monotonic() > deadline:
            return
        standing = job.standing()
        on_note(standing.words)
        if not standing.faulty:
            sound_at = time.monotonic()
        elif time.monotonic() - sound_at > FAULT_SECONDS:
            job.delete()
            submissions.add_ending(run, Ending(submitted=submitted.time, note=standing.words, bad_input=True))
        time.sleep(1)
    raise_if_refused(run, ending)


def raise_if_refused(run: Run, ending: Ending) -> None:
    """Raises here the InputError that stopped a driver there."""
    if ending.bad_input:
        raise InputError(f"{ending.note}\nThe run is stored. Once that is put right: trialyard resume {run.id}")
