"""Runs that go on inside a cluster, with no need of this machine."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from trialyard.cluster.deploy.watch import follow
from trialyard.core.errors import InputError
from trialyard.core.progress import Progress
from trialyard.core.settings import Settings
from trialyard.store import heartbeats as drivers
from trialyard.store import submissions
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run
from trialyard.workflows.plan import AgentSource
from trialyard.workflows.run import plan_run
from trialyard.workflows.validation.validate import plan_validation


class Submitted(NamedTuple):
    """Where to find a submitted run."""

    run: str
    store: str


def submit(
    suites: str | Path | Iterable[str | Path],
    agents: Iterable[AgentSource] = (),
    *,
    validate: bool = False,
    release: str | None = None,
    secrets: Sequence[str] = (),
    settings: Settings | None = None,
    run_id: str | None = None,
    store: str | Path | None = None,
    tasks: Sequence[str] = (),
    tags: Sequence[str] = (),
    on_note: Callable[[str], object] = lambda _: None,
) -> Submitted:
    """Stores what `run`, or `validate`, would do, and returns once a driver in the release has taken it up.

    `release` is NAMESPACE/NAME. Each of `secrets` is a Kubernetes Secret's NAME, or VARIABLE=NAME/KEY. With no `store`
    and no TRIALYARD_STORE, the release's store is used.
    """
    from trialyard.cluster.deploy.jobs import parse_secret
    from trialyard.cluster.deploy.release import open_release
    from trialyard.cluster.deploy.submit import hand_over

    for secret in secrets:
        parse_secret(secret)
    if validate and agents:
        raise InputError("--validate runs each task's own scripts; leave out --agent")
    wanted, suites = settings or Settings(), [suites] if isinstance(suites, str | Path) else suites
    if "sandbox" in wanted.model_fields_set and wanted.sandbox != "kubernetes":
        raise InputError("a submitted run's trials are pods; leave out --sandbox, or use `trialyard run`")
    with open_release(release) as found:
        url = str(store or os.environ.get("TRIALYARD_STORE") or found.installation.store)
        if not url.startswith("s3://"):
            raise InputError(f"the cluster cannot reach the folder {url}; use --store {found.installation.store}")
        placed = found.place(wanted)
        if validate:
            run = plan_validation(suites, run_id=run_id, store=url, settings=placed, tasks=tasks, tags=tags)
        else:
            blobs = open_blobs(url)
            plan = plan_run(suites, agents, blobs, settings=placed, run_id=run_id, tasks=tasks, tags=tags)
            run = Run.create(blobs, plan)
        on_note(f"run {run.id} is stored in {url}; waiting for its driver to start")
        hand_over(run, found, wanted, secrets, on_note)
    return Submitted(run.id, url)


def watch(
    run: str, *, store: str | Path | None = None, on_progress: Callable[[Progress], None] | None = None
) -> Progress:
    """Blocks until the run stops, wherever it is driven. The last progress has a note if it stopped early."""
    return follow(Run(open_blobs(store), run), on_progress or (lambda _: None))


def cancel(run: str, *, store: str | Path | None = None) -> bool:
    """Asks the run to stop, wherever it is driven, so that it can resume. Says whether it was under way."""
    found = Run(open_blobs(store), run)
    _ = found.plan  # raises for a run that does not exist
    submitted = submissions.submission(found)
    waiting = submitted and not (submissions.ending(found, submitted) or submissions.is_cancelled(found, submitted))
    under_way = bool(waiting) or any(map(drivers.is_alive, drivers.heartbeats(found)))
    drivers.cancel(found)
    return under_way
