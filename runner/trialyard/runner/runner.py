"""Runs attempts. A worker has one kit, which needs neither Ray nor a cluster."""

from trialyard.core.plan import AttemptRequest
from trialyard.core.record import Record
from trialyard.runner.attempt import Attempt, OnViolations
from trialyard.runner.episode import OnCall
from trialyard.runner.resources import RunResources
from trialyard.runner.sandbox.backend import SandboxBackend
from trialyard.runner.shared import RunCoordination
from trialyard.runner.tracing import Trace, tracer_provider
from trialyard.store.runs import Run


class AttemptRunner:
    """Any number of attempts may run at once."""

    def __init__(
        self,
        run: Run,
        hosts: SandboxBackend,
        *,
        worker: str | None = None,
        shared: RunCoordination | None = None,
        on_call: OnCall | None = None,
        on_violations: OnViolations | None = None,
    ) -> None:
        self.supplies = RunResources(run, shared)
        self.hosts = hosts
        self.worker = worker
        self.on_call: OnCall = on_call or (lambda _kind, _seconds: None)
        self.on_violations = on_violations
        self._provider = tracer_provider(run.plan.version)

    async def attempt(self, ticket: AttemptRequest) -> Record:
        """Runs and stores one. Raises InputError where every attempt would fail alike, and StoreError."""
        run = self.supplies.run
        run.plan.require_plugins()
        names = {"run": run.id, **ticket.id._asdict(), "attempt": ticket.attempt}
        mask = None if run.plan.settings.keep == "hashes" else run.mask
        trace = Trace(self._provider, mask, f"trial {ticket.id.task}", {f"trialyard.{k}": v for k, v in names.items()})
        return await Attempt(self, ticket, trace).run()

    async def close(self) -> None:
        """Sends the last spans, and drops what was shared. The hosts stay their owner's to close."""
        await self.supplies.stored(self._provider.shutdown)
        await self.supplies.close()
