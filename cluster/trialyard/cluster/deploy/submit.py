"""Hands a stored run to a release."""

import time
from collections.abc import Callable, Sequence

from trialyard.cluster.deploy import spans
from trialyard.cluster.deploy.jobs import job_of, parse_secret
from trialyard.cluster.deploy.release import Release, open_release
from trialyard.cluster.deploy.watch import follow, raise_if_refused
from trialyard.core.errors import InputError
from trialyard.core.progress import Progress
from trialyard.core.settings import Settings
from trialyard.core.submission import Submission, SubmissionEnd
from trialyard.store import heartbeats as drivers
from trialyard.store import submissions
from trialyard.store.runs import Run

START_SECONDS = 180
FAULT_SECONDS = 5


def hand_over(
    run: Run, release: Release, wanted: Settings, secrets: Sequence[str], on_note: Callable[[str], object]
) -> None:
    """Makes the run's Job, and waits for its driver to start, so that a wrong Secret or image is told at once."""
    earlier = drivers.heartbeats(run)
    if any(map(drivers.is_alive, earlier)):
        raise InputError(f"run '{run.id}' is still running; watch it, or cancel it first")
    if run.plan.settings.namespace != release.installation.settings.namespace:
        raise InputError(
            f"run '{run.id}' has its pods in namespace '{run.plan.settings.namespace}', and {release} has not"
        )
    submitted = Submission(
        time=time.time(),
        release=str(release),
        secrets=tuple(parse_secret(secret)[0] for secret in secrets),
        asked=wanted.model_dump(mode="json", exclude_unset=True),
        settings=release.inside(release.place(wanted)),
        cancellation=drivers.cancellation(run),
    )
    job = job_of(run.plan, release)
    span_ports = spans.ports_for(release, [agent.requirements.spans_address for agent in run.plan.agents])
    spans.refuse_taken(release, span_ports, job.name)
    job.delete()
    submissions.add_submission(run, submitted)
    job.start("driver", ["drive", run.blobs.url, run.id], secrets, span_ports)

    deadline, sound_at = time.monotonic() + START_SECONDS, time.monotonic()
    while not (ending := submissions.ending(run, submitted)):
        if len(drivers.heartbeats(run)) > len(earlier) or time.monotonic() > deadline:
            return
        standing = job.standing()
        on_note(standing.words)
        if not standing.faulty:
            sound_at = time.monotonic()
        elif time.monotonic() - sound_at > FAULT_SECONDS:
            job.delete()
            submissions.add_ending(run, SubmissionEnd(submitted=submitted.time, note=standing.words, bad_input=True))
        time.sleep(1)
    raise_if_refused(run, ending)


def resume_there(
    run: Run, last: Submission, given: Settings | None, secrets: Sequence[str], show: Callable[[Progress], object]
) -> None:
    """Resumes on the release that had the run, with what was chosen then unless it is chosen anew, and follows it."""
    changes = given.model_dump(mode="json", exclude_unset=True) if given else {}
    with open_release(last.release) as release:
        hand_over(run, release, Settings.model_validate(last.asked | changes), secrets or last.secrets, lambda _: None)
    follow(run, show)
