"""A task's fresh sandbox, or one that holds the files that an attempt left, for a person or a regrade to look at."""

import secrets
import tarfile
import tempfile
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from trialyard.core.plan import AttemptRequest, TrialId
from trialyard.core.probes import Observation, Probe
from trialyard.core.record import Record
from trialyard.core.stops import Stop, Stopped
from trialyard.runner.protocol import task_protocol
from trialyard.runner.resources import RunResources
from trialyard.runner.sandbox.backend import SandboxBackend
from trialyard.runner.sandbox.sandbox import Archive, Sandbox, started
from trialyard.store.archives import file_digest
from trialyard.store.runs import Run


class Reopened(NamedTuple):
    """A sandbox with no agent in it."""

    sandbox: Sandbox
    checks: Archive | None
    final: bool

    async def observe(self, probes: Sequence[Probe]) -> dict[str, Observation]:
        """Each probe's observation by its digest, as an attempt would have taken it."""
        if self.final:
            await self.sandbox.link.call("end")
        return await self.sandbox.observe(probes, self.checks)


@asynccontextmanager
async def restore_sandbox(
    run: Run, hosts: SandboxBackend, task_id: str, record: Record | None = None
) -> AsyncGenerator[Reopened]:
    """Raises Stopped where the sandbox cannot start, or the final workspace was not stored whole."""
    supplies = RunResources(run)
    try:
        content = supplies.content(task_id)
        ticket = AttemptRequest(id=record.id if record else TrialId(task_id, "", 0), driver=secrets.token_hex(4))
        async with started(hosts, ticket, content.task, [], run.plan.settings.pods.lease_seconds) as sandbox:
            await sandbox.seed(await supplies.archive(content.snapshot), await supplies.archive(content.services))
            await task_protocol(content, supplies).prepare(sandbox)
            await sandbox.begin()
            if record:
                await _lay_changes(supplies, sandbox, record)
            yield Reopened(sandbox, await supplies.archive(content.checks), final=bool(record))
    finally:
        await supplies.close()


async def _lay_changes(supplies: RunResources, sandbox: Sandbox, record: Record) -> None:
    run = supplies.run
    dossier = await supplies.stored(lambda: run.dossier(record))
    if not dossier or dossier.evidence.changes is None or dossier.evidence.kept != "exact":
        raise Stopped(Stop.BAD_SNAPSHOT, f"the final workspace of {record.id} was not stored")
    if not (changes := [c for c in dossier.evidence.changes if not c.path.startswith("/")]):  # less artifacts
        return
    with tempfile.TemporaryDirectory(prefix="trialyard-") as scratch:
        path = Path(scratch, "changes.tar")
        try:
            await supplies.stored(lambda: run.blobs.download(run.changes_key(record), path))
            with tarfile.open(path, encoding="utf-8") as archive:
                held = set(archive.getnames())
        except (KeyError, tarfile.TarError):
            raise Stopped(Stop.BAD_SNAPSHOT, f"{run.changes_key(record)} is missing or damaged") from None
        if lost := [c.path for c in changes if c.change != "deleted" and c.size_bytes and c.path not in held]:
            raise Stopped(Stop.BAD_SNAPSHOT, f"{lost[0]}, which {record.id} wrote, was too large to store")
        deleted = [change.path for change in changes if change.change == "deleted"]
        await sandbox.upload(Archive(path, file_digest(path)), "workspace", deleted)
