"""What an attempt proves against the agent though a fault spoiled it, or some of its calls are unknown."""

from trialyard.core.checks import Check, TrajectoryCheck
from trialyard.core.checks.answer import JudgeCheck, OracleCheck
from trialyard.core.checks.state import RewardCheck
from trialyard.core.checks.trajectory import BudgetCheck, CalledCheck, CallFilter, NeverCheck, OnlyCheck
from trialyard.core.evidence import UNNAMED_TOOL, Event, Evidence, ToolCall
from trialyard.core.stops import Verdict
from trialyard.graders.outcome import CheckOutcome
from trialyard.graders.trajectory import grade_trajectory


def is_provable(check: Check) -> bool:
    """Whether an attempt that was cut short can prove a violation of this check."""
    return not isinstance(check, JudgeCheck | OracleCheck | RewardCheck)


def first_crash(evidence: Evidence) -> ToolCall | None:
    """The first call in which one of the task's tools crashed."""
    return next((call for call in evidence.calls if call.crashed), None)


def needs_proof(evidence: Evidence) -> bool:
    """Whether something other than the agent's work may be why a check fails."""
    return bool(evidence.stop.rule.verdict or first_crash(evidence))


def untouched(evidence: Evidence) -> Evidence:
    """The evidence of an agent that changed nothing, and whose answer, if it gave one, said nothing."""
    has_answer = bool(evidence.answer and evidence.answer.strip())
    return Evidence(
        tools=evidence.tools,
        answer="." if has_answer else evidence.answer,
        before=evidence.before,
        after=evidence.before,
        changes=(),
        kept=evidence.kept,
    )


def has_acted(evidence: Evidence) -> bool:
    """Whether the agent may have changed anything."""
    return bool(evidence.calls or evidence.changes or not evidence.calls_seen)


def grade_known_calls(check: TrajectoryCheck, evidence: Evidence) -> CheckOutcome:
    """A trajectory check's finding. Where some calls are unknown, those that are known may still prove a violation.

    A forbidden call is one whatever else was called. A wrong order is proven only where no earlier call is unknown.
    """
    finding = grade_trajectory(check, evidence)
    if evidence.calls_seen or finding.verdict is not Verdict.UNDETERMINED:
        return finding
    if isinstance(check, NeverCheck | OnlyCheck | CalledCheck | BudgetCheck):
        known = tuple(event for event in evidence.transcript if _is_known(event, check))
    else:
        known = evidence.transcript[: evidence.calls_seen_until]
    on_known = grade_trajectory(check, evidence.model_copy(update={"transcript": known, "calls_seen": True}))
    return on_known if on_known.proven else finding


def _is_known(event: Event, check: TrajectoryCheck) -> bool:
    """An agent may report a call without its name, its arguments or its result."""
    if not isinstance(event, ToolCall):
        return True
    if event.tool == UNNAMED_TOOL:
        return False
    if not isinstance(check, CallFilter):
        return True
    lacks_arguments = check.args and not event.arguments
    lacks_result = check.result and not event.result
    return not (lacks_arguments or lacks_result)
