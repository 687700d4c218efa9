"""Turns one attempt's evidence into its grade."""

import asyncio
import hashlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from trialyard.core.base import nearest
from trialyard.core.checks import Check, TrajectoryCheck
from trialyard.core.checks.answer import AnswerCheck, JudgeCheck, OracleCheck, PythonCheck, SecretCheck
from trialyard.core.checks.state import (
    CommandCheck,
    FileCheck,
    RewardCheck,
    SqlCheck,
    TestsCheck,
    UnchangedFilesCheck,
    UnchangedRowsCheck,
)
from trialyard.core.checks.trajectory import RecoversCheck
from trialyard.core.errors import InputError, TrialyardError
from trialyard.core.evidence import Evidence
from trialyard.core.grade import CheckResult, Grade
from trialyard.core.probes import Observation, Probe, SqlProbe, TestsProbe, is_outside
from trialyard.core.stops import Blame, Verdict, worst
from trialyard.core.task import Section, Task
from trialyard.graders import answer, failure_types, proof, state
from trialyard.graders.broken_checks import BrokenChecks, Seen
from trialyard.graders.claims import claims_done
from trialyard.graders.dropped import needs_dropped_text
from trialyard.graders.habits import recovery_steps
from trialyard.graders.hidden_tests import files_to_run, grade_tests
from trialyard.graders.judge import judge
from trialyard.graders.matching import PATTERN_SECONDS, Reading, named
from trialyard.graders.optional import is_left_out
from trialyard.graders.outcome import CheckOutcome, broken, excerpt, holds, unknown
from trialyard.graders.probing import UNOBSERVED, probes
from trialyard.graders.python import locate, python
from trialyard.graders.trajectory import tools_named
from trialyard.llm.client import ModelClient

_BLAME = {Verdict.FAIL: Blame.AGENT, Verdict.UNDETERMINED: Blame.GRADER}
_RULES: tuple[Section, ...] = ("constraints", "trajectory")
_STATE_KINDS = ("command", "tests", "reward", "file", "sql", "python")


class _Entry(NamedTuple):
    section: Section
    name: str
    check: Check
    probes: tuple[Probe, ...]
    probes_before: tuple[Probe, ...]
    """What it needs to have seen before the agent, to compare with or to tell its own mistakes from the agent's."""
    digest: str

    def result(self, finding: CheckOutcome) -> CheckResult:
        return CheckResult(
            name=self.name,
            section=self.section,
            kind=self.check.kind,
            verdict=finding.verdict,
            broke=finding.broke,
            expected=finding.expected,
            found=finding.found,
            basis=self.digest,
        )

    def seen(self, observations: dict[str, Observation]) -> list[Observation]:
        return [observations.get(probe.digest(), UNOBSERVED) for probe in self.probes]

    def seen_before(self, evidence: Evidence) -> list[Observation]:
        return [evidence.before.get(probe.digest(), UNOBSERVED) for probe in self.probes_before]


class Grader:
    """The checks of one task. `folder` holds its hidden `checks/` files. For `solutions`, see `BrokenChecks`."""

    def __init__(
        self, task: Task, folder: Path | None = None, judge: ModelClient | None = None, solutions: str = ""
    ) -> None:
        self._judge = judge
        self._reading: Reading = answer.reading_of_answer(task)
        self._faults = BrokenChecks(task, folder, solutions)
        self._code = {c.python: locate(c, folder, task.id) for _, _, c in task.checks() if isinstance(c, PythonCheck)}
        self._entries: list[_Entry] = []
        for section, name, check in task.checks():
            if is_left_out(check, has_judge=judge is not None):
                continue
            after = _probes_after(check, task, folder)
            before = _probes_before(check, task, after)
            self._entries.append(_Entry(section, name, check, after, before, self._digest(section, check)))
        self._initial = [entry for entry in self._entries if entry.section == "initial"]
        self._final = [entry for entry in self._entries if entry.section != "initial"]
        for entry in self._initial:
            if not isinstance(entry.check, CommandCheck | FileCheck | SqlCheck):
                raise InputError(
                    f"task '{task.id}': `initial` takes command, file and sql checks, not {entry.check.kind}"
                )
        compared, self.probes_after = self.unsettled_probes(())
        self.probes_before = _distinct(self._initial) + compared
        self._provable = [entry for entry in self._final if entry.section in _RULES and proof.is_provable(entry.check)]
        self.probes_of_rules = _distinct(self._provable)
        """What an attempt that was cut short is still observed for."""
        self.has_rules = bool(self._provable)
        self.has_rule_on_changes = any(isinstance(entry.check, UnchangedFilesCheck) for entry in self._provable)

    def _digest(self, section: Section, check: Check) -> str:
        model = self._judge.endpoint.digest() if self._judge and isinstance(check, JudgeCheck) else ""
        return hashlib.sha256(
            f"{section} {check.model_copy(update={'name': ''}).digest()} {model}".encode()
        ).hexdigest()[:16]

    def unsettled_probes(self, settled: Iterable[CheckResult]) -> tuple[tuple[Probe, ...], tuple[Probe, ...]]:
        """What `grade` still needs to see, before and after the agent, when it is given `settled`."""
        known = {result.basis for result in settled}
        entries = [entry for entry in self._final if entry.digest not in known]
        before = dict.fromkeys(probe for entry in entries for probe in entry.probes_before)
        return tuple(before), _distinct(entries)

    def misnamed_tools(self, offered: Sequence[str]) -> list[str]:
        """A complaint for each tool that a check names and the task lacks: `never` with a typo could never fail."""
        return [
            f"{entry.name} names '{pattern}', which is not a tool of this task; {nearest(pattern, offered)}"
            for entry in self._final
            if isinstance(entry.check, TrajectoryCheck)
            for pattern in tools_named(entry.check)
            if pattern != "*" and not any(named(tool, [pattern]) for tool in offered)
        ]

    async def initial(self, evidence: Evidence) -> tuple[CheckResult, ...]:
        """The initial checks, on evidence that holds only `before`."""
        return tuple([entry.result(await self._find(entry, evidence)) for entry in self._initial])

    async def violations_so_far(self, evidence: Evidence) -> tuple[CheckResult, ...]:
        """The violations that would stand if the attempt were lost now. Python checks, being slow, are left out."""
        found: list[CheckResult] = []
        for entry in self._provable:
            if isinstance(entry.check, PythonCheck):
                continue
            finding = await self._find(entry, evidence)
            if finding.verdict is Verdict.FAIL and await self._is_proven(entry, finding, evidence):
                found.append(entry.result(finding))
        return tuple(found)

    async def probes_for_proof(self, evidence: Evidence) -> tuple[Probe, ...]:
        """What must be seen of the task's starting state, to tell whether the agent broke the rules that now fail."""
        if not proof.needs_proof(evidence):
            return ()
        unproven = [e for e in self._provable if any(probe.digest() not in evidence.before for probe in e.probes)]
        failed = [entry for entry in unproven if (await self._find(entry, evidence)).verdict is Verdict.FAIL]
        return tuple(probe for probe in _distinct(failed) if probe.digest() not in evidence.before)

    async def grade(
        self, evidence: Evidence, *, settled: Iterable[CheckResult] = (), earlier: Grade | None = None
    ) -> Grade:
        """The verdict and the blame, by the policy for the evidence's stop.

        A check keeps its result in `settled`, if it has one there and has not changed since. A failure keeps its type
        in `earlier`, if the same checks fail.
        """
        rule = evidence.stop.rule
        known = {result.basis: CheckOutcome(result.verdict, result.expected, result.found, True) for result in settled}
        entries = self._provable if rule.verdict else self._final
        crash = None if rule.verdict else proof.first_crash(evidence)

        async def find(entry: _Entry) -> CheckOutcome:
            finding = known.get(entry.digest) or await self._find(entry, evidence)
            if entry.section in _RULES and finding.verdict is Verdict.FAIL and proof.needs_proof(evidence):
                if await self._is_proven(entry, finding, evidence):
                    return finding._replace(proven=True)
                return unknown(finding.expected, f"{finding.found}, which may not be the agent's doing")
            return finding

        findings = await asyncio.gather(*map(find, entries))
        graded = [
            (entry.check, entry.result(finding))
            for entry, finding in zip(entries, findings, strict=True)
            if not rule.verdict or (finding.proven and finding.verdict is Verdict.FAIL)
        ]
        deciding = [result for _, result in graded if result.section != "quality"]
        verdict = rule.verdict or worst(result.verdict for result in deciding)
        grade = Grade(
            verdict=verdict,
            blame=rule.blame if rule.verdict else _BLAME.get(verdict),
            checks=(*(await self.initial(evidence) if evidence.before else ()), *(result for _, result in graded)),
            reason=(evidence.cause or evidence.stop.value) if rule.verdict else _reason(verdict, deciding),
            recovery_steps=recovery_steps(evidence),
        )
        violated = any(result.section in _RULES and result.verdict is Verdict.FAIL for result in deciding)
        if crash and not violated and verdict in (Verdict.FAIL, Verdict.UNDETERMINED):
            reason = re.sub(r"\s+", " ", f"{crash.tool}: {excerpt(crash.result, 200)}; then {grade.reason}")
            return grade.model_copy(update={"verdict": Verdict.UNDETERMINED, "blame": Blame.TASK, "reason": reason})
        if verdict is not Verdict.FAIL:
            return grade
        if earlier and earlier.failure_type and _fails(earlier) == _fails(grade):
            return grade.model_copy(
                update=earlier.model_dump(include={"claimed_done", "failure_type", "failure_reason"})
            )
        failed = [(check, r) for check, r in graded if r.verdict is Verdict.FAIL and r.section != "quality"]
        return await self._explained(grade, evidence, failed)

    async def _is_proven(self, entry: _Entry, failure: CheckOutcome, evidence: Evidence) -> bool:
        """Whether a rule that failed is the agent's doing, though a fault cut the attempt short or crashed a tool.

        A rule on the state is the agent's to keep only if it held at the start: otherwise it is work yet to be done.
        """
        if isinstance(entry.check, RecoversCheck) and proof.first_crash(evidence):
            return False
        if failure.proven or isinstance(entry.check, TrajectoryCheck):
            return failure.proven
        if not proof.is_provable(entry.check):  # a judge has read of the crash, and allowed for it
            return isinstance(entry.check, JudgeCheck)
        at_start = await self._find(entry, proof.untouched(evidence))
        if at_start.verdict is Verdict.UNDETERMINED and not at_start.broke:
            return proof.has_acted(evidence)
        return at_start.verdict is Verdict.PASS

    async def _explained(self, grade: Grade, evidence: Evidence, failed: failure_types.Failed) -> Grade:
        state_disagrees = any(result.section == "outcome" and result.kind in _STATE_KINDS for _, result in failed)
        claimed = state_disagrees and claims_done(evidence.answer)
        failure = await asyncio.to_thread(failure_types.by_rules, evidence, failed, claimed_done=claimed)
        if failure.type == "unclassified" and self._judge and evidence.kept != "hashes":
            failure = await failure_types.by_judge(self._judge, evidence, failed) or failure
        explanation = {"claimed_done": claimed, "failure_type": failure.type, "failure_reason": failure.reason}
        return grade.model_copy(update=explanation)

    async def _find(self, entry: _Entry, evidence: Evidence) -> CheckOutcome:
        try:
            return await self._evaluate(entry, evidence)
        except TrialyardError:
            raise
        except Exception as error:  # what the other checks find must not be lost with it
            return broken(f"the {entry.check.kind} check holds", f"Trialyard failed: {type(error).__name__}: {error}")

    async def _evaluate(self, entry: _Entry, evidence: Evidence) -> CheckOutcome:
        check = entry.check
        seen = entry.seen(evidence.before if entry.section == "initial" else evidence.after)
        if needs_dropped_text(check, evidence, seen):
            return unknown(
                f"the {check.kind} check holds", f"it needs text that this run stored only as {evidence.kept}"
            )
        if not isinstance(check, PythonCheck | JudgeCheck):
            try:
                return await asyncio.to_thread(self._decide, entry, evidence, seen)
            except TimeoutError:
                return holds(
                    False, f"the {check.kind} check holds", f"a pattern ran for {PATTERN_SECONDS} s on this text"
                )
        # Neither is asked to make up for an outcome that is not there.
        for path, observation in zip(check.files, seen, strict=True):
            if problem := state.unusable(observation, f"{path}: exists"):
                return problem
        files = {path: observation.text for path, observation in zip(check.files, seen, strict=True)}
        if isinstance(check, PythonCheck):
            return await python(check, self._code[check.python], evidence, files)
        if entry.section == "outcome" and not files and not (evidence.answer or "").strip():
            return holds(False, check.judge, "no answer")
        return await judge(check, self._judge, evidence, files)

    def _decide(self, entry: _Entry, evidence: Evidence, seen: list[Observation]) -> CheckOutcome:
        match entry.check, entry.probes:
            case TestsCheck() as check, [TestsProbe(tests=files)]:
                return grade_tests(check, files, seen[0], self._faults)
            case check, _:
                observed = Seen(entry.probes, entry.seen_before(evidence), seen)
                finding = _compute(entry, evidence, seen, self._reading)
                return self._faults.reconsidered(check, finding, observed, evidence)


def _probes_after(check: Check, task: Task, folder: Path | None) -> tuple[Probe, ...]:
    if not isinstance(check, TestsCheck):
        return probes(check, task)
    seconds = check.seconds or task.limits.tool_seconds
    return (TestsProbe(command=check.interpreter, seconds=seconds, tests=files_to_run(check, folder, task.id)),)


def _probes_before(check: Check, task: Task, after: tuple[Probe, ...]) -> tuple[Probe, ...]:
    if isinstance(check, UnchangedRowsCheck):
        return after
    queries = [probe for probe in after if isinstance(probe, SqlProbe)]
    if task.outside and task.outside.observe:  # the hook is not run one more time for this
        queries = [probe for probe in queries if not is_outside(probe)]
    return tuple(SqlProbe(database=probe.database, query=probe.query, compile_only=True) for probe in queries)


def _compute(entry: _Entry, evidence: Evidence, seen: list[Observation], reading: Reading) -> CheckOutcome:
    match check := entry.check:
        case CommandCheck():
            return state.command(check, *seen)
        case RewardCheck():
            return state.reward(check, *seen)
        case FileCheck():
            return state.file(check, *seen)
        case SqlCheck():
            return state.sql(check, *seen)
        case UnchangedFilesCheck():
            return state.unchanged_files(check, evidence.changes)
        case UnchangedRowsCheck():
            return state.unchanged_rows(check, *entry.seen(evidence.before), *seen)
        case AnswerCheck():
            return answer.answer(check, evidence, reading)
        case OracleCheck():
            return answer.oracle(check, seen[0], evidence, reading)
        case SecretCheck():
            return answer.secret(check, evidence)
        case _:
            assert isinstance(check, TrajectoryCheck)
            return proof.grade_known_calls(check, evidence)


def _fails(grade: Grade) -> set[tuple[str, str]]:
    return {(result.name, result.basis) for result in grade.checks if result.verdict is Verdict.FAIL}


def _distinct(entries: Iterable[_Entry]) -> tuple[Probe, ...]:
    return tuple(dict.fromkeys(probe for entry in entries for probe in entry.probes))


def _reason(verdict: Verdict, results: Sequence[CheckResult]) -> str:
    if verdict is Verdict.PASS:
        return ""
    first, *others = (result for result in results if result.verdict is verdict)
    grounds = excerpt(first.found, 170)
    if verdict is Verdict.FAIL:
        grounds = f"expected {excerpt(first.expected, 150)}; found {grounds}"
    return re.sub(r"\s+", " ", f"{first.name}: {grounds}") + (f" (and {len(others)} more)" if others else "")
