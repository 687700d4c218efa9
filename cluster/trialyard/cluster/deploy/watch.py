"""Follows a run through the store. Kubernetes is asked only about a submitted run that has no driver."""

import time
from collections.abc import Callable
from typing import NamedTuple

from trialyard.core.errors import InputError, StoreError, TrialyardError
from trialyard.core.progress import Progress
from trialyard.core.submission import Submission, SubmissionEnd
from trialyard.store import heartbeats, submissions
from trialyard.store.runs import Run

POLL_SECONDS = 2
SILENT_SECONDS = 900
"""Longer than a Job waits before it replaces a failed pod."""


class _State(NamedTuple):
    note: str
    over: bool


def follow(run: Run, on_progress: Callable[[Progress], object]) -> Progress:
    """Reports progress until nothing drives the run or is about to. The last note says why, if it stopped early."""
    progress = Progress(planned=sum(cell.trials for cell in run.plan.cells))
    heard_at = time.monotonic()
    while True:
        try:
            beats = heartbeats.heartbeats(run)
            if beats:
                progress = beats[-1].progress
            if any(map(heartbeats.is_alive, beats)):
                heard_at = time.monotonic()
                state = _State(progress.note, over=False)
            elif submitted := submissions.submission(run):
                state = _without_driver(run, submitted)
            else:
                state = _State(progress.note, over=True)
        except StoreError as error:
            state = _State(f"waiting for the {error}", over=False)
        if time.monotonic() - heard_at > SILENT_SECONDS:
            state = _State(f"no driver was heard from in {SILENT_SECONDS // 60} minutes; {state.note}", over=True)
        shown = progress.model_copy(update={"note": state.note})
        on_progress(shown)
        if state.over:
            return shown
        time.sleep(POLL_SECONDS)


def raise_if_refused(run: Run, ending: SubmissionEnd) -> None:
    """Raises here the InputError that stopped a driver there."""
    if ending.bad_input:
        raise InputError(f"{ending.note}\nThe run is stored. Once that is put right: trialyard resume {run.id}")


def _without_driver(run: Run, submitted: Submission) -> _State:
    if ending := submissions.ending(run, submitted):
        if all(beat.time < ending.time for beat in heartbeats.heartbeats(run)):  # else someone has driven it since
            raise_if_refused(run, ending)
            return _State(ending.note, over=True)
        return _State("", over=True)
    if submissions.is_cancelled(run, submitted):
        return _State("the run was cancelled", over=True)
    from trialyard.cluster.deploy.jobs import job_of
    from trialyard.cluster.deploy.release import open_release

    try:
        with open_release(submitted.release) as release:
            standing = job_of(run.plan, release).standing()
    except TrialyardError as error:
        return _State(f"waiting for a driver; {error}", over=False)
    # A Job that is complete has stored its ending, which the next look finds.
    return _State(standing.words or "waiting for a driver", over=standing.over and bool(standing.words))
