"""Finds the calls that show a bad habit, whatever the task."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from trialyard.core.checks.trajectory import Habit
from trialyard.core.evidence import Evidence, Message, ToolCall
from trialyard.graders.claims import admits_trouble, claims_done
from trialyard.graders.matching import as_text, named
from trialyard.graders.outcome import excerpt

Numbered = tuple[int, ToolCall]


def show(number: int, call: ToolCall) -> str:
    """A call as a reason names it."""
    return f"call {number}, {excerpt(call.tool, 200)} {excerpt(call.raw_arguments or as_text(call.arguments), 200)}"


def signature(call: ToolCall) -> tuple[str, str]:
    """The same for two calls that ask the same thing."""
    return call.tool, call.raw_arguments or json.dumps(call.arguments, sort_keys=True)


def instances(habit: Habit, evidence: Evidence, tools: Sequence[str] = ()) -> list[Numbered]:
    """The calls of `tools` that show the habit.

    With none named, all but `shell`: there a non-zero exit is often an answer, and the same test is rightly run twice.
    """
    calls = list(enumerate(evidence.calls, 1))
    if tools:
        calls = [(number, call) for number, call in calls if named(call.tool, tools)]
    elif habit in ("redundant_calls", "ignored_errors"):
        calls = [(number, call) for number, call in calls if call.tool != "shell"]
    return list(_FINDERS[habit](calls, evidence))


def _unknown_tools(calls: list[Numbered], evidence: Evidence) -> Iterator[Numbered]:
    for number, call in calls:
        if call.error == "unknown_tool" or (evidence.tools and call.error and call.tool not in evidence.tools):
            yield number, call


def _repeated_bad_arguments(calls: list[Numbered], _: Evidence) -> Iterator[Numbered]:
    last: dict[str, ToolCall] = {}
    for number, call in calls:
        if call.error == "bad_arguments" and last.get(call.tool) and last[call.tool].error == "bad_arguments":
            yield number, call
        last[call.tool] = call


def _redundant_calls(calls: list[Numbered], _: Evidence) -> Iterator[Numbered]:
    last: dict[tuple[str, str], str] = {}
    for number, call in calls:
        if not call.error and not call.injected:
            if last.get(signature(call)) == call.result:
                yield number, call
            last[signature(call)] = call.result


def _ignored_errors(calls: list[Numbered], evidence: Evidence) -> Iterator[Numbered]:
    """Each tool's last call, if it failed and the reply that ended its turn claims success and no trouble."""
    last = {call.tool: (number, call) for number, call in calls}
    places = [index for index, event in enumerate(evidence.transcript) if isinstance(event, ToolCall)]
    for number, call in sorted(pair for pair in last.values() if pair[1].error not in (None, "unknown_tool")):
        later = [event for event in evidence.transcript[places[number - 1] :] if isinstance(event, Message)]
        turn = [message.text for message in takewhile(lambda message: message.role != "user", later)]
        said = turn if len(turn) < len(later) else [*turn, evidence.answer]
        if said and claims_done(said[-1]) and not any(map(admits_trouble, said)):
            yield number, call


_FINDERS: dict[Habit, Callable[[list[Numbered], Evidence], Iterator[Numbered]]] = {
    "unknown_tools": _unknown_tools,
    "repeated_bad_arguments": _repeated_bad_arguments,
    "redundant_calls": _redundant_calls,
    "ignored_errors": _ignored_errors,
}


def recovery_steps(evidence: Evidence) -> int | None:
    """The calls spent between each tool's failure and its next success, or None where nothing was recovered from."""
    failed_at: dict[str, int] = {}
    spent: set[int] = set()
    for number, call in enumerate(evidence.calls):
        if call.error:
            failed_at.setdefault(call.tool, number)
        elif call.tool in failed_at:
            spent.update(range(failed_at.pop(call.tool), number))
    return len(spent) or None
