"""Starts and seeds a task's sandbox, in the same way for an attempt, a regrade and a person's shell."""

from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, nullcontext

from trialyard.core.plan import AttemptRequest
from trialyard.runner.resources import RunResources
from trialyard.runner.sandbox.backend import OnPlace, SandboxBackend
from trialyard.runner.sandbox.sandbox import Sandbox, open_sandbox
from trialyard.runner.sandbox.spec import SandboxSpec, sandbox_spec


@asynccontextmanager
async def open_task_sandbox(
    backend: SandboxBackend,
    resources: RunResources,
    request: AttemptRequest,
    *,
    adjust: Callable[[SandboxSpec], SandboxSpec],
    on_place: OnPlace = lambda _: None,
    phase: Callable[[str], AbstractContextManager[object]] = nullcontext,
) -> AsyncGenerator[Sandbox]:
    """A sandbox with the task's files and services, which is destroyed on every way out.

    `adjust` changes the spec that the task's environment describes. `phase` is entered for `start` and for `seed`.
    """
    content = resources.content(request.id.task)
    snapshot = await resources.archive(content.snapshot)
    services = await resources.archive(content.services)
    spec = adjust(sandbox_spec(request, content.task, resources.run.plan.settings))
    async with AsyncExitStack() as stack:
        with phase("start"):
            sandbox = await stack.enter_async_context(open_sandbox(backend, spec, content.task, on_place))
        with phase("seed"):
            await sandbox.seed(snapshot, services)
        yield sandbox
