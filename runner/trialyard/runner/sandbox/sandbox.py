"""One attempt's sandbox, as the worker uses it: seed it, work in it, observe it."""

import asyncio
import hashlib
import secrets
import tarfile
import tempfile
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from trialyard.core.environment import amount
from trialyard.core.evidence import Change
from trialyard.core.plan import AttemptRequest
from trialyard.core.probes import CommandProbe, Observation, Probe, RewardProbe, TestsProbe, is_outside
from trialyard.core.record import Place
from trialyard.core.stops import Stop, Stopped
from trialyard.core.task import Task
from trialyard.runner.guest.wire import FRAME_BYTES, GuestError
from trialyard.runner.sandbox.backend import SandboxBackend, SandboxSpec
from trialyard.runner.sandbox.bootstrap import guest_package, guest_source
from trialyard.runner.sandbox.rpc import Fields, GuestClient

MAX_CHANGE_TEXT_BYTES = 1 << 20
MAX_CHANGES_TEXT_BYTES = 32 << 20
LOAD_TOOLS_SECONDS = 120


class Archive(NamedTuple):
    """A tar file on the worker, and the digest that the sandbox must find for it."""

    path: Path
    digest: str


class Capture(NamedTuple):
    """How the workspace differs from what the agent was given, and a tar file of the new content."""

    changes: tuple[Change, ...] | None = None
    archive: IO[bytes] | None = None


class Sandbox:
    """The same for every kind of host."""

    def __init__(self, link: GuestClient, task: Task) -> None:
        self.link = link
        self.has_services = bool(task.environment.services)
        self._task = task
        self._began = False
        self._extended: set[str] = set()

    async def seed(self, snapshot: Archive | None, services: Archive | None) -> None:
        """Lays out the task's files, and starts its services."""
        environment = self._task.environment
        env = environment.env | ({"TRIALYARD_NOW": environment.clock.isoformat()} if environment.clock else {})
        disk_bytes = amount(environment.disk.limit)
        try:
            await self.link.call("configure", env=env, disk_bytes=disk_bytes, processes=environment.processes)
            if snapshot:
                await self.upload(snapshot, "workspace")
            if services:
                await self.upload(services, "services")
            if environment.services:
                await self.link.call("start_services", wanted=[s.model_dump() for s in environment.services])
        except GuestError as refusal:
            raise Stopped(Stop.BAD_INITIAL_STATE, str(refusal)) from None

    async def extend(self, module: str) -> None:
        """Gives the sandbox the verbs of one of `guest`'s optional modules."""
        if module not in self._extended:
            self._extended.add(module)
            await self.link.call("extend", name=module)

    async def upload(self, archive: Archive, into: str, deleted: Sequence[str] = ()) -> None:
        """Sends an archive in frames, and unpacks it once the sandbox has found its digest right."""
        with archive.path.open("rb") as file:
            for offset in range(0, archive.path.stat().st_size, FRAME_BYTES):
                await self.link.call("put", file.read(FRAME_BYTES), offset=offset)
        if (await self.link.call("unpack", digest=archive.digest, into=into, deleted=deleted))["damaged"]:
            # The worker's copy was verified, so the fault is on the way.
            raise Stopped(Stop.SANDBOX_NOT_STARTED, f"the files for {into}/ arrived damaged")

    async def load_tools(self, source: str) -> list[Fields]:
        """Starts the task's own tools, and returns the name, description and parameters of each."""
        reply = await self.link.call(
            "load_tools", host=guest_source("toolhost"), source=source, seconds=LOAD_TOOLS_SECONDS
        )
        if "bug" in reply:
            raise Stopped(Stop.TOOL_BUG, reply["bug"])
        return reply["tools"]

    async def begin(self) -> None:
        """From here on, what happens in the sandbox is the agent's doing."""
        await self.link.call("begin", protected=self._task.protected)
        self._began = True

    async def changes(self) -> tuple[Change, ...] | None:
        """The paths that have changed so far, without their content. The agent's processes go on."""
        try:
            listed = (await self.link.call("changes"))["changes"]
        except GuestError:
            return None
        return None if listed is None else tuple(Change(**change) for change in listed)

    async def capture(self, most_bytes: int | None = None) -> Capture:
        """Ends the agent's processes, unless the task keeps them, and takes what it changed, smallest files first."""
        keep_processes = self._task.environment.keep_processes
        spool = tempfile.SpooledTemporaryFile(FRAME_BYTES)  # noqa: SIM115 - it is the result
        try:
            reply = await self.link.call("capture", keep_processes=keep_processes, most_bytes=most_bytes)
            listed = reply["changes"]
            while spool.write(reply.get("payload", b"")) and not reply["last"]:
                reply = await self.link.call("more")
        except GuestError:
            listed = None
        if not listed:
            spool.close()
            return Capture(None if listed is None else ())
        spool.write(bytes(2 * tarfile.BLOCKSIZE))
        texts = _texts(spool) if spool.tell() < FRAME_BYTES else await asyncio.to_thread(_texts, spool)
        return Capture(tuple(Change(**change, text=texts.get(change["path"])) for change in listed), spool)

    async def observe(self, probes: Sequence[Probe], checks: Archive | None) -> dict[str, Observation]:
        """Each probe's observation by its digest. Commands come last, as they may change what the others would see."""
        probes = [probe for probe in probes if not (is_outside(probe) or isinstance(probe, RewardProbe))]
        commands = [probe for probe in probes if isinstance(probe, CommandProbe)]
        seen = {p.digest(): await self._see("look", probe=p.model_dump()) for p in probes if p not in commands}
        if not commands:
            return seen
        try:
            await self.link.call("open_hidden")
            # Before the agent, the hidden files are brought only if asked for, and are taken away again.
            if checks and (self._began or any("CHECKS" in probe.command for probe in commands)):
                await self.upload(checks, "checks")
            for probe in commands:
                seen[probe.digest()] = await self._run_hidden(probe)
            if not self._began:
                await self.link.call("close_hidden")
        except GuestError as refusal:
            return {p.digest(): Observation(problem="unobserved", detail=str(refusal)) for p in commands} | seen
        return seen

    async def _run_hidden(self, probe: CommandProbe) -> Observation:
        if not isinstance(probe, TestsProbe):
            return await self._see("hidden_command", command=probe.command, seconds=probe.seconds)
        await self.extend("hidden_tests")
        runner = guest_source("testrunner")
        return await self._see(
            "hidden_tests", runner=runner, command=probe.command, tests=probe.tests, seconds=probe.seconds
        )

    async def _see(self, verb: str, *, tries: int = 2, **arguments: object) -> Observation:
        try:
            reply = await self.link.call(verb, **arguments)
        except GuestError as refusal:
            reply = {"problem": "unobserved", "detail": str(refusal)}
        if reply.get("problem") == "unobserved" and tries > 1:
            return await self._see(verb, tries=tries - 1, **arguments)
        if reply.get("timed_out"):
            reply |= {"problem": "timeout", "detail": f"it did not end in {arguments['seconds']:g} s"}
        return Observation.model_validate(reply)


@asynccontextmanager
async def started(
    hosts: SandboxBackend, ticket: AttemptRequest, task: Task, found: list[Place], lease_seconds: float
) -> AsyncGenerator[Sandbox]:
    """An empty sandbox that is destroyed on every way out. Its loss ends the block with Stopped."""
    token = secrets.token_hex(32)
    async with hosts.open(SandboxSpec(ticket, task, hashlib.sha256(token.encode()).hexdigest()), found) as host:
        link = GuestClient(host, token, lease_seconds)
        async with link.watched():
            if host.needs_code:
                await link.call("ping", guest_package())
            yield Sandbox(link, task)


def _texts(spool: IO[bytes]) -> dict[str, str]:
    texts: dict[str, str] = {}
    room = MAX_CHANGES_TEXT_BYTES
    spool.seek(0)
    with suppress(tarfile.ReadError), tarfile.open(fileobj=spool, mode="r:", encoding="utf-8") as archive:
        for member in archive:
            if member.issym():
                texts[member.name] = f"a link to {member.linkname}"
            elif member.size <= min(room, MAX_CHANGE_TEXT_BYTES) and (content := archive.extractfile(member)):
                room -= member.size
                texts[member.name] = content.read().decode(errors="replace")
    return texts
