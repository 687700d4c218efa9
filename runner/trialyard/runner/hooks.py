"""A task's state outside the sandbox: its lock, its hooks, and the probes that are taken on the worker."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path

from trialyard.core.environment import ExternalStateSpec
from trialyard.core.plan import TaskContent
from trialyard.core.probes import OBSERVED, Observation, Probe, is_outside
from trialyard.core.stops import Stop, Stopped
from trialyard.runner.guest import probes as reading
from trialyard.runner.resources import RunResources
from trialyard.runner.tracing import Trace, fail

TRY_AGAIN_STATUS = 75
"""A hook exits with this to say that something it depends on is down. It is EX_TEMPFAIL."""


class ExternalState:
    """One attempt's hold on the outside state."""

    def __init__(self, outside: ExternalStateSpec, env: dict[str, str], trace: Trace) -> None:
        self._outside = outside
        self._env = env
        self._trace = trace

    async def observe(self, probes: Sequence[Probe]) -> dict[str, Observation]:
        """Those of the probes that are taken here, by digest."""
        ours = list(filter(is_outside, probes))
        if not ours:
            return {}
        with tempfile.TemporaryDirectory(prefix="trialyard-") as folder:
            problem = await self.hook("observe", folder)
            if problem:
                return {probe.digest(): Observation(problem="unobserved", detail=problem) for probe in ours}
            return {probe.digest(): await asyncio.to_thread(self._look, folder, probe) for probe in ours}

    def _look(self, folder: str, probe: Probe) -> Observation:
        fields = probe.model_dump()
        key = "path" if "path" in fields else "database"
        named: str = fields[key]
        fields[key] = named.removeprefix(OBSERVED) if named.startswith(OBSERVED) else self._env[named[1:]]
        seen = Observation.model_validate(reading.observe(folder, fields))
        if seen.problem == "unobserved" and seen.detail.startswith(reading.NO_ANSWER):
            raise Stopped(Stop.SERVICE_DOWN, f"{named}: {seen.detail}")
        return seen

    async def hook(self, name: str, folder: str) -> str:
        """Runs one in `folder`, and returns why it failed, if so. Raises Stopped where the fault is not the task's."""
        command = getattr(self._outside, name)
        if not command:
            return ""
        with self._trace.span(f"hook {name}", {}) as span, tempfile.TemporaryFile() as log:
            process = await asyncio.create_subprocess_exec(
                *("sh", "-ec", command),
                cwd=folder,
                env=self._env | {"OBSERVED": folder},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                status = await asyncio.wait_for(process.wait(), self._outside.seconds)
            except TimeoutError:
                raise Stopped(
                    Stop.SERVICE_DOWN, f"the {name} hook did not end in {self._outside.seconds:g} s"
                ) from None
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            if not status:
                return ""
            fail(span, "failed")
            log.seek(max(log.seek(0, os.SEEK_END) - 500, 0))
            problem = f"the {name} hook exited with {status}: {log.read().decode(errors='replace').strip()}"
        if status == TRY_AGAIN_STATUS:
            raise Stopped(Stop.SERVICE_DOWN, problem)
        return problem


@asynccontextmanager
async def open_hooks(content: TaskContent, resources: RunResources, trace: Trace) -> AsyncGenerator[ExternalState]:
    """Holds the task's lock from before its setup until after its teardown, which runs on every way out."""
    outside = content.task.outside
    if not outside:
        yield ExternalState(ExternalStateSpec(), {}, trace)
        return
    env = {
        "PATH": os.pathsep.join((os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath))),
        "LANG": "C.UTF-8",
        "CHECKS": str(await resources.folder(content.checks) or Path(os.devnull)),
        "TRIALYARD_CONVERSATION": trace.id or "",
        "TRIALYARD_USER": content.task.user.id,
    }
    external = ExternalState(outside, env | {name: os.environ.get(name, "") for name in outside.secrets}, trace)
    async with resources.shared.slot(f"lock {outside.lock}", 1) if outside.lock else nullcontext():
        with tempfile.TemporaryDirectory(prefix="trialyard-") as folder:
            try:
                problem = await external.hook("setup", folder)
                if problem:
                    raise Stopped(Stop.BAD_INITIAL_STATE, problem)
                yield external
            finally:
                with suppress(Stopped):  # the verdict is settled; the next attempt's initial checks see what is left
                    await external.hook("teardown", folder)
