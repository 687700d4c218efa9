"""Follows a run through the store. Kubernetes is asked only about a submitted run that has no driver."""

import time
from collections.abc import Callable

from trialyard.core.errors import InputError, StoreError, TrialyardError
from trialyard.core.progress import Progress
from trialyard.core.submission import Submission, SubmissionEnd
from trialyard.store import heartbeats as drivers
from trialyard.store import submissions
from trialyard.store.runs import Run

POLL_SECONDS = 2
SILENT_SECONDS = 900
"""Longer than a Job waits before it replaces a failed pod."""


def follow(run: Run, on_progress: Callable[[Progress], object]) -> Progress:
    """Returns when nothing drives the run and nothing is about to. The last note says why, if it stopped early."""
    progress = Progress(planned=sum(cell.trials for cell in run.plan.cells))
    heard_at = time.monotonic()
    while True:
        try:
            beats = drivers.heartbeats(run)
            progress = beats[-1].progress if beats else progress
            if any(map(drivers.is_alive, beats)):
                note, over, heard_at = progress.note, False, time.monotonic()
            elif submitted := submissions.submission(run):
                note, over = _without_driver(run, submitted)
            else:
                note, over = progress.note, True
        except StoreError as error:
            note, over = f"waiting for the {error}", False
        if time.monotonic() - heard_at > SILENT_SECONDS:
            note, over = f"no driver was heard from in {SILENT_SECONDS // 60} minutes; {note}", True
        on_progress(shown := progress.model_copy(update={"note": note}))
        if over:
            return shown
        time.sleep(POLL_SECONDS)


def raise_if_refused(run: Run, ending: SubmissionEnd) -> None:
    """Raises here the InputError that stopped a driver there."""
    if ending.bad_input:
        raise InputError(f"{ending.note}\nThe run is stored. Once that is put right: trialyard resume {run.id}")


def _without_driver(run: Run, submitted: Submission) -> tuple[str, bool]:
    """What to say, and whether the submission is over."""
    if ending := submissions.ending(run, submitted):
        if all(beat.time < ending.time for beat in drivers.heartbeats(run)):  # else someone has driven it since
            raise_if_refused(run, ending)
            return ending.note, True
        return "", True
    if submissions.is_cancelled(run, submitted):
        return "the run was cancelled", True
    from trialyard.cluster.deploy.jobs import job_of
    from trialyard.cluster.deploy.release import open_release

    try:
        with open_release(submitted.release) as release:
            standing = job_of(run.plan, release).standing()
    except TrialyardError as error:
        return f"waiting for a driver; {error}", False
    # A Job that is complete has stored its ending, which the next look finds.
    return standing.words or "waiting for a driver", standing.over and bool(standing.words)
