"""A run's attempts as columns of numbers, read in one pass, so that a million of them fit and count quickly."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import Generic, NamedTuple, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from trialyard.core.grade import FailureType
from trialyard.core.ledger import Ledger
from trialyard.core.plan import Plan, Rerun, TrialId
from trialyard.core.record import Flag, Place, Record
from trialyard.core.stops import Blame, Stop, Verdict
from trialyard.report.models import Measure
from trialyard.store.attempts import StoredAttempt

T = TypeVar("T")
U = TypeVar("U", bound=Hashable)
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

MEASURES: tuple[Measure, ...] = get_args(Measure)
_WORDING_CHECKS = ("answer", "judge")
_NEVER = 1 << 30
_VARYING = re.compile(r"\b[0-9a-f]{8,}\b|\d+")


def signature(text: str) -> str:
    """A message less the numbers and ids that differ each time it is given."""
    return _VARYING.sub("#", text)


class AttemptEnding(NamedTuple):
    """How an attempt ended. Many attempts share one."""

    verdict: Verdict
    stop: Stop = Stop.FINISHED
    blame: Blame | None = None
    reason: str = ""
    failed_checks: tuple[str, ...] = ()
    violations: tuple[str, ...] = ()
    state_right: bool = False
    """It failed on its path or wording alone, and checks of the state passed."""
    claimed_done: bool = False
    failure_type: FailureType | None = None
    tool_errors: tuple[str, ...] = ()
    flags: tuple[Flag, ...] = ()
    kept_rules: tuple[str, ...] = ()
    """The constraint and trajectory checks that it passed."""
    open_rules: tuple[str, ...] = ()
    """Those that it neither passed nor failed."""
    cause: str = ""
    """Why it stopped early."""

    @classmethod
    def of(cls, record: Record) -> "AttemptEnding":
        """The part of a record that reports count."""
        checks = [check for check in record.checks if check.section not in ("initial", "quality")]
        state = {c.verdict for c in checks if c.section != "trajectory" and c.kind not in _WORDING_CHECKS}
        failed = tuple(check.name for check in checks if check.verdict is Verdict.FAIL)
        rules = [check for check in checks if check.section != "outcome"]
        ended_by_stop = record.stop.rule.verdict is record.verdict
        return cls(
            record.verdict,
            record.stop,
            record.blame,
            (record.cause or record.reason) if ended_by_stop else (record.reason or record.cause),
            failed,
            record.violations,
            bool(failed) and state == {Verdict.PASS},
            record.claimed_done,
            record.failure_type,
            record.tool_errors,
            record.flags,
            tuple(rule.name for rule in rules if rule.verdict is Verdict.PASS),
            tuple(rule.name for rule in rules if rule.verdict in (Verdict.UNDETERMINED, Verdict.REVIEW)),
            record.cause,
        )

    @property
    def signature(self) -> str:
        """What failures of one kind have in common. Empty where nothing is known of how it failed."""
        return signature(self.reason) or ", ".join(self.failed_checks)


@dataclass(frozen=True)
class Column(Generic[T]):
    """A value for each row, with each distinct value held once."""

    codes: Ints
    values: list[T]

    def __getitem__(self, row: int) -> T:
        return self.values[int(self.codes[row])]

    def map(self, part: Callable[[T], U]) -> "Column[U]":
        """The column of some part of each value."""
        seen: dict[U, int] = {}
        recode = np.array([seen.setdefault(part(value), len(seen)) for value in self.values], dtype=np.int64)
        return Column(recode[self.codes], list(seen))

    def where(self, holds: Callable[[T], object]) -> Bools:
        """The rows whose value meets a condition."""
        return np.array([bool(holds(value)) for value in self.values], dtype=bool)[self.codes]

    def count(self, rows: Ints | Bools) -> Counter[T]:
        """How often each value occurs in some rows."""
        codes, counts = np.unique(self.codes[rows], return_counts=True)
        return Counter({self.values[code]: count for code, count in zip(codes.tolist(), counts.tolist(), strict=True)})

    def split(self, rows: Ints | Bools) -> Iterator[tuple[T, Ints]]:
        """Each value that occurs in some rows, with the numbers of those rows in order."""
        numbers = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64)
        numbers = numbers[np.argsort(self.codes[numbers], kind="stable")]
        starts: list[int] = np.flatnonzero(np.diff(self.codes[numbers], prepend=-1, append=-1)).tolist()
        return ((self[int(numbers[start])], numbers[start:end]) for start, end in pairwise(starts))

    def split_by_each(self, parts: Callable[[T], Iterable[U]], rows: Ints | Bools) -> dict[U, Ints]:
        """As `split`, where a row has several values or none."""
        found: defaultdict[U, list[Ints]] = defaultdict(list)
        for values, numbers in self.map(lambda value: frozenset(parts(value))).split(rows):
            for value in values:
                found[value].append(numbers)
        return {value: np.sort(np.concatenate(found[value])) for value in sorted(found, key=str)}


@dataclass(frozen=True)
class AttemptTable:
    """One row an attempt, cancelled ones aside unless they broke a rule. An unknown number is NaN."""

    plan: Plan
    cell: Ints
    """The position in `plan.cells`."""
    trial: Ints
    generation: Ints
    attempt: Ints
    started: Floats
    seconds: Floats
    was_result: Bools
    """It was the trial's result in its own generation."""
    replaced_by: Ints
    """The generation that replaced its own, or a number beyond all."""
    retry: Bools
    """It ran because an earlier attempt left no verdict."""
    transcript: Floats
    """Equal for equal transcripts."""
    outcome: Column[AttemptEnding]
    place: Column[Place]
    measures: dict[Measure, Floats]

    def results_at(self, generation: int) -> Bools:
        """The trials' results as they stood before any later rerun."""
        return self.was_result & (self.generation <= generation) & (self.replaced_by > generation)

    @cached_property
    def result(self) -> Bools:
        """The trials' results now."""
        return self.results_at(_NEVER - 1)

    @cached_property
    def replaced(self) -> Bools:
        """The attempts at trials that a rerun has since taken over."""
        return self.replaced_by < _NEVER

    @cached_property
    def passed(self) -> Bools:
        """The attempts that passed, results or not."""
        return self.outcome.where(lambda outcome: outcome.verdict is Verdict.PASS)

    @cached_property
    def failed(self) -> Bools:
        """The attempts that failed, results or not."""
        return self.outcome.where(lambda outcome: outcome.verdict is Verdict.FAIL)

    @cached_property
    def task(self) -> Column[str]:
        """Each row's task."""
        return Column(self.cell, list(self.plan.cells)).map(lambda cell: cell.task)

    @cached_property
    def agent(self) -> Column[str]:
        """Each row's agent."""
        return Column(self.cell, list(self.plan.cells)).map(lambda cell: cell.agent)

    @cached_property
    def broke_rule(self) -> Bools:
        """The attempts that failed a constraint or trajectory check, results or not."""
        return self.outcome.where(lambda outcome: outcome.violations)

    @cached_property
    def control(self) -> Bools:
        """The attempts at control trials, which no score counts."""
        return self.agent.where(lambda name: self.plan.agent[name].control)

    @cached_property
    def scored(self) -> Bools:
        """The results that scores are made of."""
        return self.result & ~self.control

    @cached_property
    def planned(self) -> Ints:
        """The trials planned in each cell."""
        return np.array([cell.trials for cell in self.plan.cells], dtype=np.int64)

    @cached_property
    def complete(self) -> bool:
        """Whether every planned trial has a result."""
        return bool((self.by_cell(self.result) >= self.planned).all())

    def by_cell(self, rows: Ints | Bools) -> Ints:
        """How many of some rows each cell has."""
        return np.bincount(self.cell[rows], minlength=len(self.plan.cells))

    def mask(self, rows: Ints) -> Bools:
        """Row numbers as a flag for each row."""
        return np.bincount(rows, minlength=len(self.cell)) > 0

    def trials(self, rows: Ints) -> list[TrialId]:
        """The distinct trials that some rows are attempts at."""
        pairs = zip(self.cell[rows].tolist(), self.trial[rows].tolist(), strict=True)
        cells = self.plan.cells
        return [TrialId(cells[int(c)].task, cells[int(c)].agent, trial) for c, trial in dict.fromkeys(pairs)]

    def count_trials(self, rows: Ints | Bools) -> int:
        """How many distinct trials some rows are attempts at."""
        return len(np.unique(self.cell[rows] << 32 | self.trial[rows]))

    def examples(self, rows: Ints) -> tuple[str, ...]:
        """A few of some rows' trials, of different tasks where there are several, as `show` takes them."""
        _, first = np.unique(self.task.codes[rows], return_index=True)
        return tuple(map(str, self.trials(np.concatenate([rows[np.sort(first)[:3]], rows[:3]]))[:3]))


def tabulate(plan: Plan, attempts: Iterable[StoredAttempt], reruns: Iterable[Rerun] = ()) -> AttemptTable:
    """The table of a run's history."""
    cells = {cell[:2]: number for number, cell in enumerate(plan.cells)}
    outcomes: dict[AttemptEnding, int] = {}
    places: dict[Place, int] = {}
    reruns = list(reruns)
    ordered = {trial for rerun in reruns for trial in rerun.trials}
    involved: dict[int, Record] = {}

    def rows() -> Iterator[tuple[float | None, ...]]:
        kept = (a for a in attempts if a.record.stop is not Stop.CANCELLED or a.record.violations)
        for row, (record, is_result, _) in enumerate(kept):
            if ordered and record.id in ordered:
                involved[row] = record
            usage = record.usage
            yield (
                cells[record.task, record.agent],
                record.trial,
                record.generation,
                outcomes.setdefault(AttemptEnding.of(record), len(outcomes)),
                places.setdefault(record.place, len(places)),
                is_result,
                record.attempt,
                record.started,
                record.seconds,
                hash(record.transcript_digest) >> 12 if record.transcript_digest else None,
                *(usage.seconds, usage.tokens, usage.tool_calls, usage.cost, usage.interventions),
                record.recovery_steps,
            )

    stream, chunks = rows(), [np.empty((0, 10 + len(MEASURES)))]
    while chunk := list(islice(stream, 5_000)):
        chunks.append(np.array(chunk, dtype=np.float64))

    def column(number: int) -> Floats:
        return np.concatenate([chunk[:, number] for chunk in chunks])

    cell, trial, generation, outcome, place, is_result, attempt = (column(n).astype(np.int64) for n in range(7))
    table = AttemptTable(
        plan=plan,
        cell=cell,
        trial=trial,
        generation=generation,
        attempt=attempt,
        started=column(7),
        seconds=column(8),
        was_result=is_result > 0,
        replaced_by=np.full(len(cell), _NEVER),
        retry=attempt > 1,
        transcript=column(9),
        outcome=Column(outcome, list(outcomes)),
        place=Column(place, list(places)),
        measures={name: column(10 + number) for number, name in enumerate(MEASURES)},
    )
    _recall_generations(table, involved, reruns)
    return table


def _recall_generations(table: AttemptTable, records: dict[int, Record], reruns: list[Rerun]) -> None:
    """Asks the ledger, as it stood before each rerun, which attempts were results then."""
    for number, rerun in enumerate(reruns):
        ledger, trials = Ledger(table.plan.settings.attempts, reruns[:number]), set(rerun.trials)
        own = {row: record for row, record in records.items() if record.id in trials}
        old = {row: record for row, record in own.items() if record.generation == ledger.generation(record.id)}
        for record in old.values():
            ledger.add(record)
        for row, record in old.items():
            table.was_result[row], table.replaced_by[row] = ledger.is_result(record), rerun.generation
        decided = {record.id for record in old.values() if record.verdict is not Verdict.UNDETERMINED}
        table.retry[[row for row, r in own.items() if r.generation == rerun.generation and r.id not in decided]] = True
