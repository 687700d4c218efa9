"""Operating a cluster: submitted runs, the doctor, images and the offline bundle."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from trialyard.cluster.deploy.watch import follow
from trialyard.cluster.doctor.result import DoctorResult, Needs
from trialyard.core.environment import DEFAULT_IMAGE
from trialyard.core.errors import InputError
from trialyard.core.pods import PodSettings
from trialyard.core.progress import Progress
from trialyard.core.settings import Settings
from trialyard.loaders.suite import read_suites, refuse_unsupported, select
from trialyard.store import heartbeats as drivers
from trialyard.store import submissions
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run
from trialyard.workflows.plan import AgentSource, read_agents
from trialyard.workflows.run import plan_run
from trialyard.workflows.validate import plan_validation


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


def doctor(
    suites: Iterable[str | Path] = (),
    agents: Iterable[AgentSource] = (),
    *,
    release: str | None = None,
    secrets: Sequence[str] = (),
    settings: Settings | None = None,
    store: str | Path | None = None,
) -> Iterator[DoctorResult]:
    """Yields how each part did as it is tried: the suites' images and the agents' models too.

    With a release, here or in TRIALYARD_RELEASE, they are tried from inside it, as `submit` would meet them. With
    none, or where `settings` names a kind of sandbox, they are tried from this machine, as `run` would.
    """
    from trialyard.cluster.deploy.jobs import parse_secret
    from trialyard.cluster.doctor.checks import examine, examine_release

    settings = settings or Settings()
    release = release or (None if "sandbox" in settings.model_fields_set else os.environ.get("TRIALYARD_RELEASE"))
    if list(map(parse_secret, secrets)) and not release:
        raise InputError("--secret names a Secret beside a release; pass --release, or export the key here")
    if settings.namespace and "sandbox" not in settings.model_fields_set:
        settings = settings.model_copy(update={"sandbox": "kubernetes"})
    needs = Needs(
        store=str(store) if store else os.environ.get("TRIALYARD_STORE"),
        settings=settings,
        images=named_images(suites),
        agents=tuple(filter(None, (agent.requirements.endpoint for agent in read_agents(agents, None)))),
    )
    return examine_release(release, needs, secrets) if release else examine(needs)


def named_images(suites: Iterable[str | Path]) -> tuple[str, ...]:
    """The images that the suites' tasks and their services name. With no suite, the default image."""
    suites = list(suites)
    tasks = [files.task for _, files in read_suites(suites) if not files.unsupported]
    named = [part.image for task in tasks for part in (task.environment, *task.environment.services)]
    named += [DEFAULT_IMAGE for task in tasks if task.traits.needs_own_image]  # it brings their Python
    return tuple(dict.fromkeys(filter(None, named))) or (DEFAULT_IMAGE,)


def bundle(
    folder: str | Path,
    suites: Iterable[str | Path] = (),
    *,
    source: str | Path | None = None,
    settings: Settings | None = None,
    base: str | None = None,
    name: str = "trialyard",
    on_step: Callable[[str], object] = lambda _: None,
) -> None:
    """Makes `folder`, with the chart, wheels, archives of Trialyard's image and the suites' images, and checksums.

    Trialyard's image is built from the checkout `source` on `base`. Of `settings`, the stand-in images are used.
    """
    from trialyard.cluster.deploy.bundle import write_bundle

    images = map((settings or Settings()).image_for, named_images(suites))
    own = Path(__file__).parents[3]  # a checkout, where Trialyard is installed from one as editable
    checkout = Path(source) if source else own if (own / "Dockerfile").exists() else Path.cwd()
    write_bundle(Path(folder), checkout, images, base=base, name=name, on_step=on_step)


def make_images(
    suites: Iterable[str | Path],
    *,
    registry: str | None,
    settings: Settings,
    tasks: Sequence[str] = (),
    tags: Sequence[str] = (),
) -> Iterator[tuple[str, str]]:
    """Builds the tasks' own images and, given a registry, copies all there. Yields each, with why it failed if so."""
    from trialyard.cluster.deploy.images import Builder, check_name

    chosen = select(read_suites(suites), tasks, tags)
    refuse_unsupported(chosen)
    wanted: dict[str, Path | None] = {}
    for _, files in chosen:
        environment = files.task.environment
        others = [service.image for service in environment.services]
        if files.task.traits.needs_own_image:
            others.append(DEFAULT_IMAGE)
        wanted |= {environment.image: files.build} | dict.fromkeys(filter(None, others))
    builder = Builder()
    for image, folder in wanted.items():
        if not (folder or registry):
            continue
        source = image if folder else settings.image_for(image)
        target = PodSettings(registry=registry or "").pull_name(image)
        try:
            check_name(source)
            check_name(target)
            if not builder.has(source):
                builder.build(image, folder, bases=stand_ins(folder, settings)) if folder else builder.pull(source)
            if registry:
                builder.push(source, target)
        except InputError as error:  # one broken Dockerfile should not cost a large suite its other images
            yield target, str(error)
        else:
            yield target, ""


def stand_ins(folder: Path, settings: Settings) -> dict[str, str]:
    """The mapped images that a Dockerfile starts from. A builder swaps exact names; a mapping may omit the tag."""
    bases = re.findall(r"(?im)^\s*FROM\s+(?:--\S+\s+)*(\S+)", (folder / "Dockerfile").read_text(errors="replace"))
    return settings.images | {base: settings.image_for(base) for base in bases if settings.image_for(base) != base}
