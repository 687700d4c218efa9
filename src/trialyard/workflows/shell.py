"""Running a person's commands in a task's fresh sandbox, or in what a trial left."""

import asyncio
import secrets
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path

from trialyard.core.errors import InputError, TrialyardError
from trialyard.core.probes import CommandProbe
from trialyard.core.record import Record
from trialyard.core.settings import Settings
from trialyard.core.stops import Stopped
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run
from trialyard.workflows.plan import make_plan, read_agents, read_tasks
from trialyard.workflows.results import find_trial, result_of

COMMAND_SECONDS = 3600
_KEEP_FOLDER = 'trap "pwd >~/.trialyard-folder" EXIT; cd "$(cat ~/.trialyard-folder 2>/dev/null || pwd)"\n'

Output = Callable[[str, int], None]
"""Given each command's output and exit status."""


def explore_task(
    suite: str, tasks: Sequence[str], settings: Settings, commands: Iterator[str], output: Output, *, checks: bool
) -> None:
    """In a fresh sandbox of the one task that `suite` and `tasks` name."""
    with tempfile.TemporaryDirectory(prefix="trialyard-") as scratch:
        blobs = open_blobs(scratch)
        found = read_tasks([suite], blobs, ids=tasks, drafts=True)
        if len(found) > 1:
            raise InputError(f"{suite} holds {len(found)} tasks; choose one, as with --task {found[0].id}")
        run = Run.create(blobs, make_plan(None, found, read_agents(["noop"], blobs), settings))
        asyncio.run(_explore(run, run.plan.tasks[0].id, None, commands, output, checks))


def explore_trial(
    run_id: str,
    trial: str,
    store: str | Path | None,
    settings: Settings,
    commands: Iterator[str],
    output: Output,
    *,
    checks: bool,
) -> None:
    """Among the files that a trial left. Its processes, and what it wrote outside the workspace, are not there."""
    run = Run(open_blobs(store), run_id)
    record = result_of(find_trial(run, trial)).record
    if not run.plan.task[record.task].content:
        raise InputError(f"run '{run_id}' was imported, so it has no sandbox to open")
    given = {name: getattr(settings, name) for name in settings.model_fields_set}
    run.plan = run.plan.model_copy(update={"settings": run.plan.settings.model_copy(update=given)})
    asyncio.run(_explore(run, record.task, record, commands, output, checks))


async def _explore(
    run: Run, task: str, record: Record | None, commands: Iterator[str], output: Output, checks: bool
) -> None:
    from trialyard.runner.restore import restore_sandbox
    from trialyard.runner.sandbox.registry import open_backend

    hosts = open_backend(run.plan, secrets.token_hex(4))
    try:
        async with restore_sandbox(run, hosts, task, record) as opened:
            while (command := await _next(commands)) is not None:
                if checks:
                    [seen] = (await opened.observe([CommandProbe(command=command, seconds=COMMAND_SECONDS)])).values()
                    output(seen.text or seen.detail, 1 if seen.exit_code is None else seen.exit_code)
                else:
                    result = await opened.sandbox.shell(_KEEP_FOLDER + command, COMMAND_SECONDS)
                    output(result.text, result.exit_code or 0)
    except Stopped as stopped:
        raise TrialyardError(f"{stopped.stop.replace('_', ' ')}: {stopped.cause}") from None
    finally:
        await hosts.close()


async def _next(commands: Iterator[str]) -> str | None:
    """In a daemon thread, so that the lease is kept while a person types, and Ctrl-C need not wait for them."""
    typed: Future[str | None] = Future()
    typed.set_running_or_notify_cancel()
    threading.Thread(target=lambda: typed.set_result(next(commands, None)), daemon=True).start()
    return await asyncio.wrap_future(typed)
