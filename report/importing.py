"""Stores results from any harness as a run that can be reported on, compared and gated."""

import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path

from ..contracts.errors import InputError
from ..contracts.foreign.trial import ForeignTrial
from ..contracts.masking import Mask
from ..contracts.plan import Cell, Plan, PlannedAgent, PlannedTask
from ..contracts.policy import Stop, Verdict
from ..contracts.record import MAX_REASON_CHARS, Record
from ..contracts.results import MAX_NAME_CHARS
from ..contracts.settings import Settings
from ..store.blobs import Blobs
from ..store.folder import Folder
from ..store.runs import Dossier, Run

MAX_TRIALS = 10_000_000


def _unlabelled(task: str) -> PlannedTask:
    return PlannedTask(id=task, kind="capability")


def store_imported(
    blobs: Blobs,
    run_id: str,
    records: Iterable[Record | tuple[Record, Dossier]],
    *,
    source: Callable[[], str],
    task: Callable[[str], PlannedTask] = _unlabelled,
    facts: Mapping[str, str] | None = None,
) -> Run:
    """Stores one masked record for each trial. Nothing is stored unless all of them can be read.

    `source` says, for errors, where the latest record came from. `task` gives a task's labels, once all are read.
    """
    run = Run(blobs, run_id)
    if blobs.exists(run.key("plan.json")):
        raise InputError(f"run '{run_id}' already exists in {blobs.url}; choose another --run-id")
    trials: defaultdict[tuple[str, str], set[int]] = defaultdict(set)

    def counted(spooled: Run) -> Iterator[Record]:
        for count, entry in enumerate(records, 1):
            record, dossier = entry if isinstance(entry, tuple) else (entry, None)
            if count > MAX_TRIALS:
                raise InputError(f"{source()}: over the limit of {MAX_TRIALS:,} trials in one run")
            if record.trial in (seen := trials[record.task, record.agent]):
                raise InputError(
                    f"{source()}: trial {record.trial} of task '{record.task}' by '{record.agent}' is given twice; "
                    "give each repeat its own number"
                )
            seen.add(record.trial)
            if dossier:
                spooled.put(f"evidence/{record.key}.json.gz", dossier, private=True)
            yield record

    with tempfile.TemporaryDirectory(prefix="trialyard-") as spool:
        spooled = Run(Folder(Path(spool)), run_id)
        spooled.add_batches("imported", counted(spooled))
        if not trials:
            raise InputError(f"{source()}: holds no trials")
        cells = [Cell(name, agent, len(numbers)) for (name, agent), numbers in trials.items()]
        trials.clear()
        plan = Plan(
            run=run_id,
            purpose="import",
            created=time.time(),
            version=version("trialyard"),
            settings=Settings(attempts=1, facts=dict(facts or {})),
            tasks=tuple(map(task, dict.fromkeys(cell.task for cell in cells))),
            agents=tuple(PlannedAgent(name=name) for name in dict.fromkeys(cell.agent for cell in cells)),
            cells=tuple(cells),
        )
        # The plan goes first, so an import that is cut short shows as unfinished and never mixes with another.
        run = Run.create(blobs, plan)
        for folder in (run.key("evidence", private=True), run.key("imported")):
            for file in sorted(Path(spool, folder).glob("*")):
                blobs.put(f"{folder}/{file.name}", file)
    return run


def store_foreign(
    blobs: Blobs,
    run_id: str,
    trials: Iterable[ForeignTrial],
    *,
    source: str,
    pass_at: float | None,
    facts: Mapping[str, str] | None,
) -> Run:
    """Stores another harness's trials with their transcripts. Repeats that have no number get one, in order."""
    mask, repeats, where = Mask(), Counter[tuple[str, str]](), [source]

    def entries() -> Iterator[tuple[Record, Dossier]]:
        for trial in trials:
            where[0], evidence, grade = trial.where, trial.evidence, trial.grade(pass_at)
            if not all(name.isprintable() and 0 < len(name) <= MAX_NAME_CHARS for name in (trial.task, trial.agent)):
                raise InputError(
                    f"{trial.where}: its task and its agent each need a name of one line; --agent gives one"
                )
            repeats[trial.task, trial.agent] += 1
            failed = (f"{call.tool[:60]}: {call.result[:1600]}" for call in evidence.calls if call.error)
            record = Record(
                task=trial.task,
                agent=trial.agent,
                trial=trial.number or repeats[trial.task, trial.agent],
                verdict=grade.verdict,
                started=trial.started,
                stop=Stop.FINISHED if grade.verdict is Verdict.PASS and evidence.stop.rule.verdict else evidence.stop,
                cause=mask(evidence.cause[: 10 * MAX_REASON_CHARS])[:MAX_REASON_CHARS],
                usage=evidence.usage,
                tool_errors=tuple(dict.fromkeys(mask(line.partition("\n")[0])[:160] for line in failed))[:5],
            )
            yield record.graded(grade, mask), Dossier(evidence=evidence, grade=grade)

    return store_imported(blobs, run_id, entries(), source=lambda: where[0], facts=facts)
