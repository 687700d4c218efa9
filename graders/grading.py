"""Turns one attempt's evidence into its grade."""

from pathlib import Path

from ..contracts.checks import Check
from ..contracts.evidence import Evidence
from ..contracts.grade import CheckResult, Grade
from ..contracts.policy import Blame, Verdict, worst
from ..contracts.probes import CommandProbe, Probe
from ..contracts.task import Section, Task
from ..llm.client import ModelClient


class Grader:
    """The checks of one task. `folder` holds its hidden `checks/` files."""

    def __init__(self, task: Task, folder: Path | None = None, judge: ModelClient | None = None) -> None:
        self._task = task
        self.probes_before: tuple[Probe, ...] = tuple(self._probe(check) for check in task.initial)
        self.probes_after: tuple[Probe, ...] = tuple(
            self._probe(check) for _, _, check in task.checks("outcome", "constraints", "trajectory", "quality")
        )

    async def initial(self, evidence: Evidence) -> tuple[CheckResult, ...]:
        """The initial checks, on evidence that holds only `before`."""
        return tuple(self._judge(*entry, evidence) for entry in self._task.checks("initial"))

    async def grade(self, evidence: Evidence) -> Grade:
        """The verdict and the blame, by the policy for the evidence's stop."""
        rule = evidence.stop.rule
        if rule.verdict:
            return Grade(verdict=rule.verdict, blame=rule.blame, reason=evidence.cause)
        checks = [self._judge(*entry, evidence) for entry in self._task.checks("outcome", "constraints", "trajectory")]
        verdict = worst(check.verdict for check in checks)
        blame = {Verdict.FAIL: Blame.AGENT, Verdict.UNDETERMINED: Blame.GRADER}.get(verdict)
        return Grade(verdict=verdict, blame=blame, checks=(*await self.initial(evidence), *checks))

    def _probe(self, check: Check) -> Probe:
        return CommandProbe(command=check.command, seconds=check.seconds or self._task.limits.tool_seconds)

    def _judge(self, section: Section, name: str, check: Check, evidence: Evidence) -> CheckResult:
        seen = (evidence.before if section == "initial" else evidence.after).get(self._probe(check).digest())
        unseen = seen is None or seen.problem == "unobserved"
        verdict = Verdict.UNDETERMINED if unseen else Verdict.PASS if seen and seen.exit_code == 0 else Verdict.FAIL
        return CheckResult(name=name, section=section, kind=check.kind, verdict=verdict, expected=check.command)
