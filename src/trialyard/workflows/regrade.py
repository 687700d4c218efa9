"""Changed checks, applied to a stored run as a new version of its verdicts."""

import asyncio
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import cast

from trialyard.core.agent import Endpoint
from trialyard.core.check import UnknownCheck
from trialyard.core.errors import InputError
from trialyard.core.excerpts import join_findings
from trialyard.core.grade import Grade
from trialyard.core.plan import Plan, PlannedTask, TaskContent
from trialyard.core.probes import Probe
from trialyard.core.record import Record
from trialyard.core.regrades import Move, Regrade
from trialyard.core.stops import Stopped
from trialyard.graders import regrade as regrading
from trialyard.llm.types import Request, TextMessage
from trialyard.runner.resources import RunResources
from trialyard.runner.restore import restore_sandbox
from trialyard.runner.sandbox.backend import SandboxBackend
from trialyard.runner.sandbox.registry import open_backend
from trialyard.store.attempts import RunAttempts, StoredAttempt
from trialyard.store.blobs import open_blobs
from trialyard.store.redaction import redacted
from trialyard.store.regrades import StoredRegrades, with_checks
from trialyard.store.runs import BATCH_RECORDS, GradedEvidence, Run
from trialyard.workflows.plan import read_tasks

MAX_CONCURRENCY = 32
_HELLO = Request((TextMessage("user", "Say OK."),), purpose="judge")


def regrade(
    run: str,
    suites: Iterable[str | Path] = (),
    *,
    judge: Endpoint | None = None,
    dry_run: bool = False,
    store: str | Path | None = None,
) -> Regrade:
    """Grades a run's evidence by the checks now in `suites`, by default the folders that its tasks were read from."""
    stored = Run(open_blobs(store), run)
    if stored.plan.purpose == "import":
        raise InputError(f"run '{run}' holds imported results, which have no evidence to grade")
    history = RunAttempts(stored).automatic()
    last = history.regrades.plan()
    if any(isinstance(check, UnknownCheck) for task in last.tasks for _, _, check in _content(task).task.checks()):
        stored.plan.require_plugins()  # otherwise a regrade goes ahead, as it needs no agent's plugin
    notes: list[str] = []
    tasks = _edited(stored, last, list(suites), notes)
    plan = with_checks(last, tasks, judge or last.settings.judge)
    number = 0 if dry_run else _claim(stored)
    regrader = _Regrader(history, plan, number)
    asyncio.run(regrader.run(judge))
    if pending := sum(cell.trials for cell in plan.cells) - regrader.trials:
        notes.append(f"{pending:,} trials have no result yet. They will get the original checks; regrade again then")
    result = Regrade(
        run=run,
        number=number,
        created=time.time(),
        version=version("trialyard"),
        tasks=plan.tasks,
        judge=plan.settings.judge,
        trials=regrader.trials,
        moved=tuple(sorted(regrader.moved, key=lambda move: (move.task, move.agent, move.trial))),
        notes=(*notes, *regrader.notes.values()),
    )
    if number:
        stored.put(f"regrades/{number}.json", result)
    return result


def _content(task: PlannedTask) -> TaskContent:
    return cast(TaskContent, task.content)


def _edited(run: Run, last: Plan, suites: Sequence[str | Path], notes: list[str]) -> list[PlannedTask]:
    """The run's tasks, each with the checks that it has on disk, if it is found there."""
    folders = suites or list(filter(os.path.isdir, dict.fromkeys(_content(task).source for task in last.tasks)))
    on_disk = read_tasks(folders, run.blobs) if folders else ()
    # A run may know a task by its folder.
    found = {task.folder: _content(task) for task in on_disk} | {task.id: _content(task) for task in on_disk}
    absent = [task.id for task in last.tasks if task.id not in found]
    if suites and len(absent) == len(last.tasks):
        raise InputError(
            f"{', '.join(map(str, suites))} holds no task of run '{run.id}', which has {join_findings(absent)}"
        )
    if absent:
        notes.append(f"these tasks were not found, and keep their checks: {join_findings(absent)}")
    tasks: list[PlannedTask] = []
    unapplied: list[str] = []
    for task in last.tasks:
        if edited := found.get(task.id):
            if parts := regrading.unapplied(_content(task), edited):
                unapplied.append(f"{task.id} ({', '.join(parts)})")
            task = task.model_copy(update={"content": regrading.with_checks_of(_content(task), edited)})
        tasks.append(task)
    if unapplied:
        notes.append(f"only a new run can apply these edits: {join_findings(unapplied)}")
    return tasks


def _claim(run: Run) -> int:
    """A number that no other regrade has, be it finished, under way or dead."""
    numbers = count(StoredRegrades(run).latest + 1)
    while True:
        with suppress(FileExistsError):
            run.blobs.put(run.key(f"regrades/{(number := next(numbers))}.started"), b"", new=True)
            return number


class _Regrader:
    """Grades every attempt by `plan`, superseded ones too, since their violations count. Number 0 stores nothing."""

    def __init__(self, history: RunAttempts, plan: Plan, number: int) -> None:
        self.trials = 0
        self.moved: list[Move] = []
        self.notes: dict[str, str] = {}
        self._history, self._number = history, number
        self._run = Run(
            history.run.blobs, plan.run, plan=plan
        )  # so that graders and reopened sandboxes get the new checks
        self._supplies = RunResources(self._run)
        self._hosts: SandboxBackend | None = None

    async def run(self, new_judge: Endpoint | None) -> None:
        attempts = iter(self._history)
        try:
            async with asyncio.TaskGroup() as group:
                if new_judge:
                    await self._supplies.client(new_judge).chat(_HELLO)
                for _ in range(min(self._run.plan.settings.concurrency, MAX_CONCURRENCY)):
                    group.create_task(self._work(attempts))
        except ExceptionGroup as errors:
            error = errors.exceptions[0]
            raise InputError(f"nothing was regraded: {error.cause}") if isinstance(error, Stopped) else error from None
        finally:
            await self._supplies.close()
            if self._hosts:
                await self._hosts.close()

    async def _work(self, attempts: Iterator[StoredAttempt]) -> None:
        records: list[Record] = []
        for old, is_result, _ in attempts:
            records.append(new := await self._regraded(old))
            self.trials += is_result
            if is_result and new.verdict is not old.verdict:
                reason = new.reason or f"was {old.reason}"
                self.moved.append(Move(**old.id._asdict(), before=old.verdict, after=new.verdict, reason=reason))
            if len(records) * MAX_CONCURRENCY >= BATCH_RECORDS:
                await self._flush(records)
        await self._flush(records)

    async def _flush(self, records: list[Record]) -> None:
        if self._number:
            await self._supplies.with_store_retry(lambda: self._run.add_batches(f"regrades/{self._number}", records))
        records.clear()

    async def _regraded(self, record: Record) -> Record:
        if dossier := await self._supplies.with_store_retry(partial(self._run.graded_evidence, record)):
            grade = dossier.grade
            if dossier.evidence.stop is record.stop:  # else its worker died between storing the two
                # A judge's server may repeat the key that it refuses.
                grade = redacted(await self._grade(record, dossier), self._run.mask.without_credentials)
                record = record.graded(grade, self._run.mask)
            if self._number:
                name = f"regrades/{self._number}/{record.key}.json"
                await self._supplies.with_store_retry(partial(self._run.put, name, grade, private=True))
        return record.model_copy(update={"grading": self._number})

    async def _grade(self, record: Record, dossier: GradedEvidence) -> Grade:
        plans = self._history.run.plan, self._history.regrades.plan(record.grading), self._run.plan
        ran, last, now = (_content(plan.task[record.task]) for plan in plans)
        versions = regrading.Versions(ran, last, now, new_judge=plans[1].settings.judge != plans[2].settings.judge)
        before, after = partial(self._observe, record.task, None), partial(self._observe, record.task, record)
        grader = await self._supplies.grader(record.task)
        if dossier.evidence.tools and (complaints := grader.misnamed_tools(dossier.evidence.tools)):
            raise InputError(f"task '{record.task}': {complaints[0]}")
        return await regrading.regrade(grader, versions, dossier, before=before, after=after)

    async def _observe(self, task: str, record: Record | None, probes: Sequence[Probe]) -> regrading.Seen:
        try:
            self._hosts = self._hosts or open_backend(self._run.plan, f"regrade-{secrets.token_hex(3)}")
            async with restore_sandbox(self._run, self._hosts, task, record) as sandbox:
                return await sandbox.observe(probes)
        except (Stopped, InputError) as error:
            why = self._run.mask(error.cause if isinstance(error, Stopped) else str(error))
            self.notes.setdefault("sandbox", f"a sandbox failed, so some checks are undetermined: {why}")
            return regrading.gaps(probes, why)
