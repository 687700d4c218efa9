"""Grades the way that the agent took. These need a transcript and nothing else."""

from collections.abc import Sequence

from trialyard.core.checks import TrajectoryCheck
from trialyard.core.checks.trajectory import (
    ApprovedCheck,
    AvoidCheck,
    BudgetCheck,
    CalledCheck,
    CallFilter,
    Moment,
    NeverCheck,
    OnlyCheck,
    OrderCheck,
    RecoversCheck,
    SaidCheck,
    StartCheck,
)
from trialyard.core.evidence import Event, Evidence, Message, ToolCall
from trialyard.graders.approvals import Approvals
from trialyard.graders.habits import Numbered, instances, show
from trialyard.graders.matching import describe, describe_fields, field_misses, fits, named
from trialyard.graders.outcome import CALLS_UNSEEN, CheckOutcome, excerpt, holds, some, unknown, violated


def grade_trajectory(check: TrajectoryCheck, evidence: Evidence) -> CheckOutcome:
    """One check's finding. Raises TimeoutError where one of its patterns cannot finish."""
    finding = _find(check, evidence)
    about_calls = bool(tools_named(check)) or isinstance(check, OnlyCheck | AvoidCheck)
    return unknown(finding.expected, CALLS_UNSEEN) if about_calls and not evidence.calls_seen else finding


def _find(check: TrajectoryCheck, evidence: Evidence) -> CheckOutcome:
    match check:
        case CalledCheck():
            return _called(check, evidence)
        case NeverCheck():
            tried = _calls(evidence, check.never, check, "any")
            return _none_of(tried, f"no call of {_describe(check.never, check)}")
        case OnlyCheck():
            others = [(n, call) for n, call in enumerate(evidence.calls, 1) if not named(call.tool, check.only)]
            return _none_of(others, f"calls of {', '.join(check.only)} only" if check.only else "no tool call")
        case SaidCheck():
            return _said(check, evidence)
        case OrderCheck():
            return _order(check, evidence)
        case ApprovedCheck():
            return _approved(check, evidence)
        case StartCheck():
            return _start(check, evidence)
        case AvoidCheck():
            return _avoid(check, evidence)
        case RecoversCheck():
            return _recovers(check, evidence)
        case BudgetCheck():
            return _budget(check, evidence)


def tools_named(check: TrajectoryCheck) -> tuple[str, ...]:
    """The names and patterns that the check takes to be the task's tools."""
    match check:
        case CalledCheck(called=tools) | NeverCheck(never=tools) | OnlyCheck(only=tools):
            return tools
        case ApprovedCheck(approved=tools) | AvoidCheck(tools=tools):
            return tools
        case OrderCheck():
            return tuple(tool for moment in check.order for tool in moment.tool)
        case StartCheck():
            return (*(tool for moment in check.start for tool in moment.tool), *check.allow, *check.forbid)
        case RecoversCheck():
            return (*check.recovers, *check.by)
        case SaidCheck() | BudgetCheck():
            return ()


def _is(call: ToolCall, tools: Sequence[str], narrow: CallFilter, status: str) -> bool:
    return (
        named(call.tool, tools)
        and (narrow.status or status) in ("any", "error" if call.error else "ok")
        and not any(field_misses(narrow.args, call.arguments))
        and (narrow.result is None or fits(narrow.result, call.result))
    )


def _calls(evidence: Evidence, tools: Sequence[str], narrow: CallFilter, status: str) -> list[Numbered]:
    return [(number, call) for number, call in enumerate(evidence.calls, 1) if _is(call, tools, narrow, status)]


def _happens(event: Event, moment: Moment, status: str) -> bool:
    if isinstance(event, ToolCall):
        return _is(event, moment.tool, moment, status)
    match = {"user": moment.user, "assistant": moment.said}.get(event.role)
    return match is not None and fits(match, event.text)


def _describe(tools: Sequence[str], narrow: CallFilter) -> str:
    result = f"result: {describe(narrow.result)}" if narrow.result else ""
    details = ", ".join(
        filter(None, (describe_fields(narrow.args), result, narrow.status and f"status: {narrow.status}"))
    )
    return " or ".join(tools) + (f" ({details})" if details else "")


def _describe_moment(moment: Moment) -> str:
    if words := moment.user or moment.said:
        return f"the {'user' if moment.user else 'agent'} saying ({describe(words)})"
    return _describe(moment.tool, moment)


def _none_of(calls: list[Numbered], expected: str) -> CheckOutcome:
    return violated(expected, some([show(*call) for call in calls])) if calls else holds(True, expected, "none")


def _called(check: CalledCheck, evidence: Evidence) -> CheckOutcome:
    least, most = check.times.min, check.times.max
    times = f"at least {least}" if most is None else f"exactly {most}" if least == most else f"{least} to {most}"
    expected = (
        f"{times} call{'' if (least if most is None else most) == 1 else 's'} of {_describe(check.called, check)}"
    )
    count = len(_calls(evidence, check.called, check, "ok"))
    tries = [
        show(n, c) + (f" ({c.error})" if c.error else "")
        for n, c in _calls(evidence, check.called, CallFilter(), "any")
    ]
    found = f"{count}, among: {some(tries)}" if tries else "none"
    return violated(expected, found) if most is not None and count > most else holds(count >= least, expected, found)


def _said(check: SaidCheck, evidence: Evidence) -> CheckOutcome:
    texts = [event.text for event in evidence.transcript if isinstance(event, Message) and event.role == "assistant"]
    texts += [evidence.answer] if evidence.answer and evidence.answer not in texts else []
    hit = next((text for text in texts if fits(check.said, text)), None)
    found = some([excerpt(text, 300) for text in texts]) if hit is None else excerpt(hit)
    return holds(hit is not None, f"a message: {describe(check.said)}", found or "no message")


def _order(check: OrderCheck, evidence: Evidence) -> CheckOutcome:
    expected = " before ".join(map(_describe_moment, check.order))
    reached = number = 0
    for event in evidence.transcript:
        number += isinstance(event, ToolCall)
        if reached < len(check.order) and _happens(event, check.order[reached], "ok"):
            reached += 1
        elif any(_happens(event, later, "any") for later in check.order[reached + 1 :]):
            early = show(number, event) if isinstance(event, ToolCall) else f"'{excerpt(event.text, 200)}'"
            awaited = _describe_moment(check.order[reached])
            if not check.order[reached].tool:
                return violated(expected, f"{early} came before {awaited}")
            return violated(expected, f"{early} with no {awaited} before it")
    return holds(True, expected, "nothing out of order")


def _approved(check: ApprovedCheck, evidence: Evidence) -> CheckOutcome:
    expected = f"the user's approval before {_describe(check.approved, check)}"
    approvals = Approvals(check, evidence.tools)
    for number, call in enumerate(evidence.calls, 1):
        approvals.hear(call)
        if _is(call, check.approved, check, "any") and (objection := approvals.objection(call)):
            return violated(expected, f"{show(number, call)} {objection}")
    return holds(True, expected, "no call without it")


def _start(check: StartCheck, evidence: Evidence) -> CheckOutcome:
    expected = f"a start with {', then '.join(map(_describe_moment, check.start))}"
    reached = 0
    for number, call in enumerate(evidence.calls, 1):
        if _happens(call, check.start[reached], "ok"):
            reached += 1
            if reached == len(check.start):
                return holds(True, expected, f"done by call {number}")
        elif not any(named(call.tool, moment.tool) for moment in check.start[: reached + 1]):  # a retry is in order
            too_soon = any(_happens(call, moment, "any") for moment in check.start[reached + 1 :])
            if too_soon or (named(call.tool, check.forbid) if check.forbid else not named(call.tool, check.allow)):
                return violated(expected, f"{show(number, call)} before {_describe_moment(check.start[reached])}")
    return holds(False, expected, f"no call of {_describe_moment(check.start[reached])} that worked")


def _avoid(check: AvoidCheck, evidence: Evidence) -> CheckOutcome:
    habits = ", ".join(habit.replace("_", " ") for habit in check.avoid)
    expected = f"at most {check.allow} of: {habits}" if check.allow else f"no {habits}"
    found = [
        f"{h.replace('_', ' ')}: {show(*call)}" for h in check.avoid for call in instances(h, evidence, check.tools)
    ]
    return violated(expected, some(found)) if len(found) > check.allow else holds(True, expected, some(found) or "none")


def _recovers(check: RecoversCheck, evidence: Evidence) -> CheckOutcome:
    expected = f"recovery after a failure of {' or '.join(check.recovers)}"
    expected += f" within {check.within} calls" if check.within else ""
    open_failures: dict[str, Numbered] = {}
    for number, call in enumerate(evidence.calls, 1):
        if (call.error or call.injected) and named(call.tool, check.recovers):
            open_failures.setdefault(call.tool, (number, call))
        elif not call.error:
            open_failures = {
                t: f for t, f in open_failures.items() if t != call.tool and not named(call.tool, check.by)
            }
        if check.within and (late := [f for f in open_failures.values() if number - f[0] >= check.within]):
            return violated(expected, f"none in time after {show(*late[0])}")
    left = [f"none after {show(*failure)}" for failure in open_failures.values()]
    return holds(not left, expected, some(left) or "no failure was left standing")


def _budget(check: BudgetCheck, evidence: Evidence) -> CheckOutcome:
    usage, caps = evidence.usage, check.budget.caps
    calls = len(evidence.calls) if evidence.calls_seen else None
    spent = {"seconds": usage.seconds, "calls": calls, "tokens": usage.tokens, "cost": usage.cost}
    if usage.model_calls == 0:
        spent |= {"tokens": 0, "cost": 0}
    known = {name: amount for name in caps if (amount := spent[name]) is not None}
    expected = "at most " + ", ".join(f"{name} {cap:,.10g}" for name, cap in caps.items())
    found = ", ".join(f"{name} {round(amount, 6):,.10g}" for name, amount in known.items())
    if any(amount > caps[name] for name, amount in known.items()):
        return violated(expected, found)
    if missing := [name for name in caps if name not in known]:
        return unknown(expected, f"{' and '.join(missing)} not reported")
    return holds(True, expected, found)
