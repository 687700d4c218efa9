"""Stores what a reader found in another harness's files as a run: its trials, those still pending, and its agents."""

import pickle
import tempfile
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, NamedTuple

from trialyard.adapters.agents import ForeignAgent, Settings, differing, fingerprint, name_agents, shared
from trialyard.adapters.csv.results import MAX_NAME_CHARS
from trialyard.adapters.pending import PlanCopies
from trialyard.adapters.runs import MAX_TRIALS, refuse_taken_id, store_imported
from trialyard.adapters.source_scores import SourceScores
from trialyard.adapters.trial import Entry, ForeignTrial, Note, Pending, StatedScore
from trialyard.core.errors import InputError
from trialyard.core.grade import Grade
from trialyard.core.masking import Mask
from trialyard.core.plan import Cell, Plan, PlannedAgent, PlannedTask
from trialyard.core.record import MAX_REASON_CHARS, Record
from trialyard.core.stops import Stop, Verdict
from trialyard.core.task import Kind
from trialyard.core.text import brief, counted, first_lines, join_some
from trialyard.store.blobs import Blobs
from trialyard.store.runs import GradedEvidence

_MAX_STORED_NOTES = 20
_MAX_CALL_NOTES = 10
_MAX_SETTING_CHARS = 60


class Imported(NamedTuple):
    """What an import stored, and what its user should know of it."""

    trials: int
    agreeing: int = 0
    """How many of the files' own scores the run has too."""
    notes: tuple[str, ...] = ()


def store_foreign(
    blobs: Blobs,
    run_id: str,
    entries: Iterable[Entry],
    *,
    source: str,
    agent: str | None,
    kind: Kind,
    pass_at: float | None,
    facts: Mapping[str, str] | None,
) -> Imported:
    """Stores another harness's trials with their transcripts. `agent` makes one agent of them all."""
    refuse_taken_id(blobs, run_id)
    # An agent's name depends on which others there are, so trials wait in a file until all are read.
    with tempfile.TemporaryFile(prefix="trialyard-") as spool:
        run = _ForeignRun(spool, agent, kind, pass_at)
        for entry in entries:
            run.add(entry)
        run.drop_outdated_plans()
        if not run.trials and run.pending:
            planned = sum(each.trials for each in run.pending)
            raise InputError(f"{source}: plans {counted(planned, 'trial')}, and none has finished")
        run.name_agents()
        store_imported(blobs, run_id, run.records(), source=lambda: source, facts=facts, amend=run.amend)
    return run.summary()


def _plain_name(name: str) -> str:
    """One spelling for a name, whose accents some systems store apart from their letters."""
    return unicodedata.normalize("NFC", name.strip())


class _ForeignRun:
    """An import in the making: first `add` each entry, then `name_agents`, and then take its `records`."""

    def __init__(self, spool: IO[bytes], agent: str | None, kind: Kind, pass_at: float | None) -> None:
        self._spool = spool
        self._one_name = agent
        self._pass_at = pass_at
        self._kind: Kind = kind
        self._mask = Mask()
        self.trials = 0
        self.pending: list[Pending] = []
        self._planned = 0
        self._names: dict[ForeignAgent, str] = {}
        self._folders: dict[str, str] = {}
        self._plans = PlanCopies()
        self._copies = Counter[str]()
        self._notes: list[str] = []
        self._unknown_errors = Counter[str]()
        self._call_differences: list[str] = []
        self._scores = SourceScores()

    def add(self, entry: Entry) -> None:
        if isinstance(entry, Note):
            self._notes.append(entry.text)
            return
        if isinstance(entry, StatedScore):
            self._scores.add_score(entry)
            return
        agent = entry.agent._replace(name=_plain_name(entry.agent.name))
        entry = entry._replace(task=_plain_name(entry.task), agent=agent)
        names = (entry.task, self._one_name or entry.agent.name)
        if not all(name.isprintable() and 0 < len(name) <= MAX_NAME_CHARS for name in names):
            raise InputError(f"{entry.where}: its task and its agent each need a name of one line; --agent gives one")
        self._names.setdefault(entry.agent, "")
        if isinstance(entry, Pending):
            self.pending.append(entry)
            self._planned += entry.trials
        elif not self._is_copy(entry):
            pickle.dump((entry, entry.grade(self._pass_at)), self._spool)
            self.trials += 1
            self._planned += 1
        if self._planned > MAX_TRIALS:
            raise InputError(f"{entry.where}: over the limit of {MAX_TRIALS:,} trials in one run")

    def _is_copy(self, trial: ForeignTrial) -> bool:
        if not trial.identity:
            return False
        identity = (trial.identity, trial.task, trial.agent, trial.number, trial.started, trial.score)
        is_copy = self._plans.add(trial.plan, identity)
        if is_copy:
            self._copies[trial.summary or trial.where] += 1
        return is_copy

    def drop_outdated_plans(self) -> None:
        """Keeps the pending trials of only the fullest copy of each job."""
        outdated = self._plans.outdated()
        self.pending = [each for each in self.pending if each.where not in outdated]

    def name_agents(self) -> None:
        self._names = name_agents(self._names, self._mask)
        apart = sorted(set(self._names.values()))
        if self._one_name:
            if len(apart) > 1:
                self._notes.append(f"--agent makes one agent of {len(apart):,} that differ: {join_some(apart)}.")
            self._names = dict.fromkeys(self._names, self._one_name)
            return
        variants: defaultdict[str, dict[str, Settings]] = defaultdict(dict)
        for agent, name in self._names.items():
            variants[agent.name][name] = agent.all_settings
        for base, named in variants.items():
            if len(named) > 1:
                keys = join_some(sorted(differing(named.values())), 5)
                self._notes.append(
                    f"{base} ran with different {keys}, and is kept apart as {join_some(sorted(named))}."
                )

    def records(self) -> Iterator[tuple[Record, GradedEvidence]]:
        """A trial keeps its own number where that is free, so the repeats of a second file follow the first's."""
        taken: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
        lowest_free: defaultdict[tuple[str, str], int] = defaultdict(lambda: 1)
        self._spool.seek(0)
        for _ in range(self.trials):
            spooled: tuple[ForeignTrial, Grade] = pickle.load(self._spool)
            trial, grade = spooled
            agent = self._names[trial.agent]
            cell, number = (trial.task, agent), trial.number
            if not number or number > MAX_TRIALS or number in taken[cell]:
                while lowest_free[cell] in taken[cell]:
                    lowest_free[cell] += 1
                number = lowest_free[cell]
            taken[cell].add(number)
            if trial.folder not in ("", trial.task):
                self._folders.setdefault(trial.task, trial.folder)
            if grade.verdict is Verdict.UNDETERMINED and grade.blame is None:
                self._unknown_errors[brief(grade.reason, 80).removesuffix(":")] += 1
            if trial.difference:
                self._call_differences.append(f"{trial.where}: {trial.difference}.")
            self._scores.add_trial(trial, agent, grade)
            yield self._record(trial, agent, number, grade)

    def _record(self, trial: ForeignTrial, agent: str, number: int, grade: Grade) -> tuple[Record, GradedEvidence]:
        mask, ending = self._mask, trial.ending
        usage = trial.evidence.usage
        if not trial.evidence.calls_seen:  # hidden calls are an unknown number, and not none
            usage = usage.model_copy(update={"tool_calls": None})
        evidence = trial.evidence.model_copy(update={"stop": ending.stop, "cause": ending.cause, "usage": usage})
        passed_despite_stop = grade.verdict is Verdict.PASS and ending.stop.rule.verdict
        failed = (f"{call.tool[:60]}: {call.result[:1600]}" for call in evidence.calls if call.error)
        record = Record(
            task=trial.task,
            agent=agent,
            trial=number,
            verdict=grade.verdict,
            started=trial.started,
            stop=Stop.FINISHED if passed_despite_stop else ending.stop,
            cause=mask(ending.cause[: 10 * MAX_REASON_CHARS])[:MAX_REASON_CHARS],
            usage=evidence.usage,
            tool_errors=tuple(dict.fromkeys(mask(line.partition("\n")[0])[:160] for line in failed))[:5],
        )
        return record.graded(grade, mask), GradedEvidence(evidence=evidence, grade=grade)

    def amend(self, plan: Plan) -> Plan:
        """The plan of the finished trials, with those that are pending and all else that the files said."""
        counts = Counter({(cell.task, cell.agent): cell.trials for cell in plan.cells})
        for pending in self.pending:
            counts[pending.task, self._names[pending.agent]] += pending.trials
        settings: defaultdict[str, list[Settings]] = defaultdict(list)
        for agent, name in self._names.items():
            settings[name].append(agent.all_settings)
        return Plan(
            **plan.model_dump(include={"run", "purpose", "created", "version"}),
            settings=plan.settings,
            tasks=tuple(
                PlannedTask(id=task, kind=self._kind, folder=self._folders.get(task, ""))
                for task in dict.fromkeys(task for task, _ in counts)
            ),
            agents=tuple(
                PlannedAgent(name=name, settings=self._shown(shared(each))) for name, each in settings.items()
            ),
            cells=tuple(Cell(task, agent, trials) for (task, agent), trials in counts.items()),
            unfinished=sum(each.trials for each in self.pending),
            import_notes=tuple(
                map(self._mask, self._scores.check(copies=self._copies).differences[:_MAX_STORED_NOTES])
            ),
        )

    def _shown(self, settings: Settings) -> dict[str, str]:
        """Masked and short. A value that is altered gains a mark, so that two still differ."""
        shown: dict[str, str] = {}
        for name, value in sorted(settings):
            # With its name, since that is how a `token: ...` is known for a secret.
            masked = brief(self._mask(f"{name}: {value}").partition(": ")[2], _MAX_SETTING_CHARS)
            shown[self._mask(name)] = masked if masked == value else f"{masked} {fingerprint(value)}"
        return shown

    def summary(self) -> Imported:
        check = self._scores.check(copies=self._copies)
        missing = Counter[str]()
        for pending in self.pending:
            missing[pending.where] += pending.trials
        notes = [
            f"{where}: {counted(count, 'planned trial')} with no result, pending." for where, count in missing.items()
        ]
        notes += check.differences
        notes += first_lines(self._call_differences, _MAX_CALL_NOTES, "such trial")
        if self._unknown_errors:
            errors = join_some([f"{count:,} x {error}" for error, count in self._unknown_errors.most_common()])
            notes.append(f"Undetermined, with nobody blamed, since the error does not show whose it is: {errors}.")
        notes += [f"{where}: left out {counted(count, 'trial')} already read." for where, count in self._copies.items()]
        return Imported(self.trials, check.agreeing, tuple(map(self._mask, [*notes, *self._notes])))
