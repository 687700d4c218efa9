"""What a submitted run's Job runs: `trialyard resume RUN --stored --here`, with exit statuses meant for Kubernetes.

It exits with 0 once it has stored how the submission ended, even if that is a cancellation or a mistake. After any
other exit the Job starts another pod, which resumes.
"""

import os
import signal
import sys

from trialyard.cli.output.progress import live_progress
from trialyard.cluster.ray.nodes import joined, workers
from trialyard.core.errors import InputError, TrialyardError
from trialyard.core.masking import printable
from trialyard.core.progress import Progress
from trialyard.core.submission import Submission, SubmissionEnd
from trialyard.store import submissions
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run
from trialyard.workflows import run as running


class _Cancelled(Exception):
    pass


def _drive(run: Run, submitted: Submission) -> str:
    """Why the run stopped early, if it did."""
    last: Progress | None = None

    def log(progress: Progress) -> None:
        nonlocal last
        # A driver obeys only the cancellations that come after its start, which is just before its first progress.
        if last is None and submissions.is_cancelled(run, submitted):
            raise _Cancelled
        show(last := progress)

    if submissions.is_cancelled(run, submitted):
        raise _Cancelled
    if missing := [name for name in run.plan.secret_names() if name not in os.environ]:
        raise InputError(
            f"the run needs {missing[0]}: pass --secret NAME, for a Secret with that key in the namespace of release "
            f"{submitted.release}, or --secret {missing[0]}=NAME/KEY"
        )
    address = submitted.settings.ray_address or ""
    with joined(address), live_progress() as show:
        workers(address, try_each=False)  # with none up yet, the work would land on the head and on other drivers
        settings = submitted.settings
        running.resume(run.id, store=run.blobs.url, stored=True, here=True, settings=settings, on_progress=log)
    return last.note if last else ""


def _main(store: str, run_id: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run = Run(open_blobs(store), run_id)
    if not (submitted := submissions.submission(run)):
        raise InputError(f"{store} has no run '{run_id}' as seen from the cluster; is store.endpoint the same server?")
    try:
        ending = SubmissionEnd(submitted=submitted.time, note=_drive(run, submitted))
    except _Cancelled:
        ending = SubmissionEnd(submitted=submitted.time, note="the run was cancelled")
    except InputError as error:
        ending = SubmissionEnd(submitted=submitted.time, note=run.mask(str(error)), bad_input=True)
    except RuntimeError as error:  # a crash of ours, which the next pod would only repeat
        print(error)
        last_words = run.mask(str(error).strip().rpartition("\n")[2])
        ending = SubmissionEnd(submitted=submitted.time, note=f"a bug in Trialyard stopped the run: {last_words}")
    submissions.add_ending(run, ending)
    print(printable(ending.note) or "done")


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except (TrialyardError, KeyboardInterrupt) as _error:
        sys.exit(printable(" ".join(str(_error).split())) or "the pod was told to stop")
