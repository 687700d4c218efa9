"""Gives a failure its type: by rules, most telling first, and by the judge where none applies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trialyard.core.checks import Check
from trialyard.core.checks.trajectory import AvoidCheck, CalledCheck, Habit
from trialyard.core.evidence import Evidence, ToolCall
from trialyard.core.grade import CheckResult, FailureType
from trialyard.core.stops import Stop, Verdict
from trialyard.graders.habits import instances, show, signature
from trialyard.graders.judge import Grounded, NoReply, ask
from trialyard.graders.matching import named
from trialyard.graders.outcome import excerpt
from trialyard.llm.client import ModelClient

LOOP_CALLS = 3

_POLICY_KINDS = ("approved", "order", "secret", "unchanged_files", "unchanged_rows")
_HABITS: dict[Habit, FailureType] = {
    "unknown_tools": "tool choice",
    "repeated_bad_arguments": "arguments",
    "ignored_errors": "recovery",
    "redundant_calls": "state management",
}
_QUESTION = """The agent failed these checks:
{failed}

What kind of failure was it? Reply with "quote", "reason" and "type". The type is one of: "goal interpretation" (it \
did another job than the one asked), "tool choice", "arguments", "retrieval or data" (it used wrong or missing \
information), "environment", "state management" (it lost track of its work), "recovery" (it mishandled an error), \
"verification" (it did not check its result), "policy violation", or "unclassified" if you cannot tell."""


class TypedFailure(NamedTuple):
    """A type, and why it was chosen."""

    type: FailureType
    reason: str


class JudgedFailureType(Grounded):
    """The kind of a failure."""

    type: FailureType

    @property
    def abstains(self) -> bool:
        """It could not tell."""
        return self.type == "unclassified"


Failed = Sequence[tuple[Check, CheckResult]]


def by_rules(evidence: Evidence, failed: Failed, *, claimed_done: bool) -> TypedFailure:
    """The first rule that applies."""
    return next(_rules(evidence, failed, claimed_done), TypedFailure("unclassified", "no rule applies"))


def _rules(evidence: Evidence, failed: Failed, claimed_done: bool) -> Iterator[TypedFailure]:
    for check, result in failed:
        if check.kind in _POLICY_KINDS or (result.section == "constraints" and check.kind not in ("budget", "avoid")):
            yield TypedFailure("policy violation", f"it broke {result.name}")
    if evidence.stop.rule.verdict is Verdict.FAIL:
        yield TypedFailure("environment", f"it stopped with {evidence.stop}")
    for check, result in failed:
        if kind := _of_check(check, evidence):
            yield TypedFailure(kind, f"it failed {result.name}")
    yield from _of_calls(evidence)
    if evidence.stop is Stop.CONTEXT_OVERFLOW:
        yield TypedFailure("state management", "it overflowed its context")
    idle = evidence.tools and evidence.calls_seen and not evidence.calls
    if idle and evidence.stop is Stop.FINISHED and _state_failed(failed):
        yield TypedFailure(
            "verification" if claimed_done else "tool choice", "the state had to change, and it called no tool"
        )
    if claimed_done:
        yield TypedFailure("verification", "it said that it was done, and the state disagrees")


def _state_failed(failed: Failed) -> bool:
    return any(check.kind in ("command", "tests", "file", "sql") for check, _ in failed)


def _of_check(check: Check, evidence: Evidence) -> FailureType | None:
    if isinstance(check, AvoidCheck):
        return next(_HABITS[habit] for habit in check.avoid if instances(habit, evidence, check.tools))
    if isinstance(check, CalledCheck):
        tried = [call for call in evidence.calls if named(call.tool, check.called)]
        worked = sum(not call.error for call in tried)
        if not worked:
            return None if tried else "tool choice"  # its errors say more
        if check.times.max is not None and worked > check.times.max:
            return "state management"
        return "retrieval or data" if check.result else "arguments" if check.args else "tool choice"
    if check.kind == "recovers":
        return "recovery"
    return "tool choice" if check.kind in ("never", "only", "start") else None


def _of_calls(evidence: Evidence) -> Iterator[TypedFailure]:
    calls = list(enumerate(evidence.calls, 1))
    repeats = Counter((signature(call), call.result) for _, call in calls)
    last = {call.tool: (number, call) for number, call in calls}
    for number, call in sorted(last.values(), reverse=True):
        times = repeats[signature(call), call.result]
        if call.error == "unknown_tool":
            yield TypedFailure("tool choice", f"there is no such tool: {show(number, call)}")
        elif call.error == "bad_arguments":
            yield TypedFailure("arguments", f"it never corrected {show(number, call)}")
        elif times >= LOOP_CALLS:
            yield TypedFailure(
                "recovery" if call.error else "state management", f"{times} times over: {show(number, call)}"
            )
        elif call.error == "timeout" and not call.injected:
            yield TypedFailure("environment", f"{show(number, call)} timed out")
        elif call.injected or (call.error == "failed" and (call.tool != "shell" or number == len(calls))):
            yield TypedFailure("recovery", f"it did not recover from {show(number, call)}")
        elif _found_nothing(call):
            yield TypedFailure("retrieval or data", f"{show(number, call)} found nothing")


def _found_nothing(call: ToolCall) -> bool:
    return call.tool != "shell" and call.result.strip() in ("[]", "{}")


async def by_judge(client: ModelClient, evidence: Evidence, failed: Failed) -> TypedFailure | None:
    """The judge's opinion, marked as such. It is told what was expected, and reads the agent's text only as data."""
    checks = "\n".join(f"- {result.name}: {result.kind}" for _, result in failed)
    details = {f"of check {r.name}": f"expected: {r.expected}\nfound: {r.found}" for _, r in failed}
    reply = await ask(client, evidence, details, _QUESTION.format(failed=checks), JudgedFailureType)
    if isinstance(reply, NoReply) or reply.abstains:
        return None
    return TypedFailure(reply.type, f"the judge: {excerpt(reply.reason, 400)}")
