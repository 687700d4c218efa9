"""Sees that nothing stays on the engine: the labels that say whose a thing is, the janitor, and the sweep."""

import secrets
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress

from trialyard.core.errors import TrialyardError
from trialyard.core.plan import Plan
from trialyard.runner.sandbox.backend import BackendContext, Cleaned, FoundSandbox
from trialyard.runner.sandbox.docker import janitor
from trialyard.runner.sandbox.docker.engine import Engine

RUN_LABEL = "trialyard.run"
PLAN_LABEL = "trialyard.plan"
"""Tells a run from one of the same id in another store."""
DRIVER_LABEL = "trialyard.driver"
WORKER_LABEL = "trialyard.worker"
JANITOR_LABEL = "trialyard.janitor"


class Janitor:
    """A process that outlives this one, and then removes whatever was made with `labels`."""

    def __init__(self, engine: Engine, context: BackendContext) -> None:
        mark = f"{JANITOR_LABEL}={secrets.token_hex(8)}"
        owners = {RUN_LABEL: context.plan.run, DRIVER_LABEL: context.driver, WORKER_LABEL: context.worker}
        labels = [mark, _plan_label(context.plan), *(f"{name}={value}" for name, value in owners.items())]
        self.labels = [f"--label={label}" for label in labels]
        """The options that every container and network of this process is made with."""
        self.has_work = False
        """Whether something could not be removed."""
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor.__file__, engine.program, mark],
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._process.wait()  # it goes on as its own child

    def dismiss(self) -> None:
        """Lets it end, once it has removed what this process could not."""
        if self._process.stdin:
            with suppress(OSError), self._process.stdin as lifeline:
                lifeline.write(b"" if self.has_work else janitor.NOTHING_LEFT)


async def sweep(engine: Engine, plan: Plan, is_left_over: Callable[[FoundSandbox], bool]) -> Cleaned:
    """Removes those of the run's containers that are left over, with their volumes and networks."""
    left_over: list[str] = []
    in_use: list[str] = []
    busy_workers: set[str] = set()
    for container in await engine.inspect("container", *await _listed(engine, plan, "ps", "--all")):
        found = _found(container["Config"]["Labels"], has_stopped=container["State"]["Status"] in ("exited", "dead"))
        name = container["Name"].lstrip("/")
        if is_left_over(found):
            left_over.append(name)
        else:
            in_use.append(name)
            busy_workers.add(found.worker)
    if left_over:
        await engine.run("rm", "--force", "--volumes", *left_over)
    for network in await engine.inspect("network", *await _listed(engine, plan, "network", "ls")):
        fields = {name.lower(): value for name, value in network.items()}  # Podman's are in lower case
        labels = fields["labels"]
        if is_left_over(_found(labels, has_stopped=labels.get(WORKER_LABEL) not in busy_workers)):
            await engine.run("network", "rm", fields["name"])
    return Cleaned(deleted=tuple(left_over), in_use=tuple(in_use))


async def _listed(engine: Engine, plan: Plan, *listing: str) -> list[str]:
    done = await engine.run(*listing, "--quiet", "--filter", f"label={_plan_label(plan)}")
    if not done.ok:
        raise TrialyardError(f"{engine.title} cannot list the run's sandboxes: {done.words}")
    return done.output.split()


def _found(labels: Mapping[str, str], *, has_stopped: bool) -> FoundSandbox:
    return FoundSandbox(labels.get(DRIVER_LABEL, ""), labels.get(WORKER_LABEL, ""), has_stopped)


def _plan_label(plan: Plan) -> str:
    return f"{PLAN_LABEL}={plan.run}-{plan.created}"
