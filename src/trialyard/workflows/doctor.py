"""Tries each part that a run needs."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from trialyard.cluster.doctor.result import DoctorResult, Needs
from trialyard.core.agent import endpoint_of
from trialyard.core.errors import InputError
from trialyard.core.settings import Settings
from trialyard.workflows.bundle import named_images
from trialyard.workflows.plan import AgentSource, read_agents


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
        agents=tuple(filter(None, (endpoint_of(agent.spec) for agent in read_agents(agents, None)))),
    )
    return examine_release(release, needs, secrets) if release else examine(needs)
