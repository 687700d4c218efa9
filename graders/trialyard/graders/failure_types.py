"""Gives a failure its type: by rules, most telling first, and by the judge where none applies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trialyard.core.check import Check
from trialyard.core.check_traits import FailureType
from trialyard.core.evidence import Evidence, ToolCall
from trialyard.core.excerpts import excerpt
from trialyard.core.grade import CheckResult
from trialyard.core.stops import Stop, Verdict
from trialyard.graders.judge import Grounded, NoReply, ask
from trialyard.graders.trajectory import numbered_calls, signature
from trialyard.llm.client import ModelClient

LOOP_CALLS = 3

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


class FailedCheck(NamedTuple):
    """A check that failed, with its result."""

    check: Check
    result: CheckResult

    @property
    def breaks_policy(self) -> bool:
        """Whether its failure is a policy violation."""
        policy = self.check.traits.policy
        return policy == "always" or (policy == "as_constraint" and self.result.section == "constraints")


def by_rules(evidence: Evidence, failed: Sequence[FailedCheck], *, claimed_done: bool) -> TypedFailure:
    """The type that the first rule to apply gives."""
    return next(_rules(evidence, failed, claimed_done), TypedFailure("unclassified", "no rule applies"))


def _rules(evidence: Evidence, failed: Sequence[FailedCheck], claimed_done: bool) -> Iterator[TypedFailure]:
    for each in failed:
        if each.breaks_policy:
            yield TypedFailure("policy violation", f"it broke {each.result.name}")
    if evidence.stop.rule.verdict is Verdict.FAIL:
        yield TypedFailure("environment", f"it stopped with {evidence.stop}")
    for check, result in failed:
        if kind := check.failure_type(evidence):
            yield TypedFailure(kind, f"it failed {result.name}")
    yield from _of_calls(evidence)
    if evidence.stop is Stop.CONTEXT_OVERFLOW:
        yield TypedFailure("state management", "it overflowed its context")
    was_idle = evidence.tools and evidence.calls_seen and not evidence.calls and evidence.stop is Stop.FINISHED
    if was_idle and any(each.check.traits.subject == "state" for each in failed):
        kind = "verification" if claimed_done else "tool choice"
        yield TypedFailure(kind, "the state had to change, and it called no tool")
    if claimed_done:
        yield TypedFailure("verification", "it said that it was done, and the state disagrees")


def _of_calls(evidence: Evidence) -> Iterator[TypedFailure]:
    """What each tool's last call tells, the latest first."""
    calls = numbered_calls(evidence)
    repeats = Counter((signature(call), call.result) for call in evidence.calls)
    last_calls = {each.call.tool: each for each in calls}
    for each in sorted(last_calls.values(), reverse=True):
        call = each.call
        times = repeats[signature(call), call.result]
        # A shell command that fails is often an answer, unless the agent stops there.
        is_left_failed = call.error == "failed" and (call.tool != "shell" or each.number == len(calls))
        if call.error == "unknown_tool":
            yield TypedFailure("tool choice", f"there is no such tool: {each}")
        elif call.error == "bad_arguments":
            yield TypedFailure("arguments", f"it never corrected {each}")
        elif times >= LOOP_CALLS:
            yield TypedFailure("recovery" if call.error else "state management", f"{times} times over: {each}")
        elif call.error == "timeout" and not call.injected:
            yield TypedFailure("environment", f"{each} timed out")
        elif call.injected or is_left_failed:
            yield TypedFailure("recovery", f"it did not recover from {each}")
        elif _found_nothing(call):
            yield TypedFailure("retrieval or data", f"{each} found nothing")


def _found_nothing(call: ToolCall) -> bool:
    return call.tool != "shell" and call.result.strip() in ("[]", "{}")


async def by_judge(client: ModelClient, evidence: Evidence, failed: Sequence[FailedCheck]) -> TypedFailure | None:
    """The judge's opinion, marked as such. It is told what was expected, and reads the agent's text only as data."""
    checks = "\n".join(f"- {result.name}: {result.kind}" for _, result in failed)
    details = {f"of check {result.name}": f"expected: {result.expected}\nfound: {result.found}" for _, result in failed}
    reply = await ask(client, evidence, details, _QUESTION.format(failed=checks), JudgedFailureType)
    if isinstance(reply, NoReply) or reply.abstains:
        return None
    return TypedFailure(reply.type, f"the judge: {excerpt(reply.reason, 400)}")
