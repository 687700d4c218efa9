"""Reads a trajectory in ATIF, the Agent Trajectory Interchange Format."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from trialyard.core.evidence import Message, Usage
from trialyard.core.json import Json, content_text, first, listed, mapping, moment, number, objects, text
from trialyard.traces.calls import Call, Part, tool_problem
from trialyard.traces.conversation import Conversation, short_values, stated_calls
from trialyard.traces.transcript import Transcript

_ROUNDING = 0.999
_ROLES: dict[str, Literal["user", "assistant"]] = {"agent": "assistant", "user": "user"}


def is_atif(document: Json) -> bool:
    """Whether it is a trajectory. The version is optional, so the shape decides."""
    return any("step_id" in mapping(step) and "source" in mapping(step) for step in listed(document.get("steps")))


def read_atif(document: Json, *continuations: Json) -> Conversation:
    """The main agent's steps, through the files that continue it. Its subagents' are trajectories of their own."""
    segments = [_Segment(document, objects(document.get("steps")))]
    for later in continuations:
        own = [step for step in objects(later.get("steps")) if not step.get("is_copied_context")]
        segments.append(_Segment(later, own))
    steps = [step for segment in segments for step in segment.steps]
    transcript = Transcript()
    for segment in segments:
        transcript.add_tools(mapping(segment.document.get("agent")).get("tool_definitions"))
    for step in steps:
        transcript.add(list(_parts(step)))
    sent, received = _total(segments, "prompt_tokens"), _total(segments, "completion_tokens")
    usage = Usage(
        input_tokens=None if sent is None else int(sent),
        output_tokens=None if received is None else int(received),
        cost=_total(segments, "cost_usd"),
    )
    read = transcript.conversation(
        usage,
        conversation_id=text(first(document, "trajectory_id", "session_id")),
        started=next(filter(None, (moment(step.get("timestamp")) for step in steps)), None),
        attributes=short_values(document),
    ).with_ending()
    exported_as_hidden = mapping(mapping(document.get("extra")).get("trialyard")).get("calls_seen") is False
    if exported_as_hidden or any(map(_was_answered, steps)):
        read = read.with_hidden_calls()
    if absent := continuation_of(segments[-1].document):
        return read.with_unread_part(f"it is continued in {absent}, which could not be read")
    if mapping(mapping(document.get("agent")).get("extra")).get("continuation_index"):
        return read.with_unread_part("it continues a trajectory that is not among the files")
    if continuations:
        return read
    return read.with_stated_calls(stated_calls(mapping(document.get("final_metrics"))), "its steps lack the others")


def continuation_of(document: Json) -> str:
    """The name of the file in which the trajectory goes on, if it does."""
    return text(document.get("continued_trajectory_ref"))


def embedded_trajectories(document: Json) -> Iterator[Json]:
    """The trajectories of its subagents, and of theirs, where the file holds them."""
    for subagent in objects(document.get("subagent_trajectories")):
        yield subagent
        yield from embedded_trajectories(subagent)


class _Segment(NamedTuple):
    """One file of a trajectory, and the steps that are new in it."""

    document: Json
    steps: list[Json]


def _total(segments: Sequence[_Segment], name: str) -> float | None:
    """The stated total, or else the steps' sum. A continuation's total may already count the files before it."""
    total: float | None = None
    for document, steps in segments:
        per_step = (number(mapping(step.get("metrics")).get(name)) for step in steps)
        counts = [count for count in per_step if count is not None]
        stated = number(mapping(document.get("final_metrics")).get(f"total_{name}"))
        if stated is None and not counts:
            continue
        earlier, own = total or 0, sum(counts)
        if stated is None:
            total = earlier + own
        elif stated >= (earlier + own) * _ROUNDING:
            total = stated
        else:
            total = earlier + stated
    return total


def _was_answered(step: Json) -> bool:
    """Whether the environment answered the agent's step, which shows that it acted even where it lists no call."""
    results = objects(mapping(step.get("observation")).get("results"))
    return step.get("source") == "agent" and any(result.get("content") for result in results)


def _parts(step: Json) -> Iterator[Part]:
    yield Message(
        role=_ROLES.get(text(step.get("source")), "system"),
        text=content_text(step.get("message")),
        reasoning=text(step.get("reasoning_content")),
    )
    results = [mapping(result) for result in listed(mapping(step.get("observation")).get("results"))]
    loose = [content_text(result.get("content")) for result in results if not result.get("source_call_id")]
    by_id: defaultdict[str, list[Json]] = defaultdict(list)
    for result in results:
        by_id[text(result.get("source_call_id"))].append(result)
    asked_for = objects(step.get("tool_calls"))
    calls_left = Counter(text(asked.get("tool_call_id")) for asked in asked_for)
    calls: list[Call] = []
    for asked in asked_for:
        call = Call(text(asked.get("function_name")), text(asked.get("tool_call_id")), asked.get("arguments"))
        calls_left[call.id] -= 1
        named = by_id[call.id] if call.id else []
        own = named[:1] if calls_left[call.id] else named[:]  # calls that share an id take a result each
        del named[: len(own)]
        if own:
            call.result = "\n".join(content_text(result.get("content")) for result in own)
            extra = mapping(own[0].get("extra"))
            error = first(extra, "error", "is_error")
            call.error = tool_problem(error, failed=bool(error))
            call.seconds = number(extra.get("seconds")) or 0
        calls.append(call)
    # Results that name no call go to the calls in order. A terminal shows one screen after several commands.
    waiting = [call for call in calls if call.result is None]
    while waiting and loose:
        waiting.pop().result = loose.pop()
    yield from calls
    yield from (Message(role="system", text=feedback) for feedback in loose)
