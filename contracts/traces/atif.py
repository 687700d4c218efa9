"""Reads a trajectory in ATIF, Harbor's Agent Trajectory Interchange Format."""

from collections.abc import Iterator
from typing import cast, get_args

from ..evidence import Message, ToolProblem, Usage
from .conversation import Conversation, short_values
from .messages import content_text
from .transcript import Call, Part, Transcript
from .values import Json, first, listed, mapping, moment, number, text


def is_atif(document: Json) -> bool:
    """The version is optional, so the shape decides."""
    return any("step_id" in mapping(step) and "source" in mapping(step) for step in listed(document.get("steps")))


def read_atif(document: Json) -> Conversation:
    """The main agent's steps. Those of its subagents are trajectories of their own."""
    steps = [mapping(step) for step in listed(document.get("steps"))]
    transcript = Transcript()
    transcript.offer(mapping(document.get("agent")).get("tool_definitions"))
    for step in steps:
        transcript.add(_parts(step))

    def total(name: str) -> float | None:
        counts = [count for step in steps if (count := number(mapping(step.get("metrics")).get(name))) is not None]
        stated = number(mapping(document.get("final_metrics")).get(f"total_{name}"))
        return stated if stated is not None or not counts else sum(counts)

    tokens = [None if count is None else int(count) for count in (total("prompt_tokens"), total("completion_tokens"))]
    known = {
        "id": text(first(document, "trajectory_id", "session_id")),
        "started": next(filter(None, (moment(step.get("timestamp")) for step in steps)), None),
        "attributes": short_values(document),
    }
    usage = Usage(input_tokens=tokens[0], output_tokens=tokens[1], cost=total("cost_usd"))
    read = transcript.conversation(usage)
    # A trajectory is written whole, and often ends with a call.
    return read.model_copy(update=known | {"gaps": tuple(gap for gap in read.gaps if gap != "ending")})


def _parts(step: Json) -> Iterator[Part]:
    source = step.get("source")
    yield Message(
        role="assistant" if source == "agent" else "user" if source == "user" else "system",
        text=content_text(step.get("message")),
        reasoning=text(step.get("reasoning_content")),
    )
    results = [mapping(result) for result in listed(mapping(step.get("observation")).get("results"))]
    loose = [content_text(result.get("content")) for result in results if not result.get("source_call_id")]
    calls: list[Call] = []
    for asked in map(mapping, listed(step.get("tool_calls"))):
        call = Call(text(asked.get("function_name")), text(asked.get("tool_call_id")), asked.get("arguments"))
        if own := [result for result in results if call.id and result.get("source_call_id") == call.id]:
            call.result = "\n".join(content_text(result.get("content")) for result in own)
            extra = mapping(own[0].get("extra"))
            error, call.seconds = first(extra, "error", "is_error"), number(extra.get("seconds")) or 0
            call.error = cast(ToolProblem, error) if error in get_args(ToolProblem) else "failed" if error else None
        calls.append(call)
    # Results that name no call go to the calls in order. A terminal shows one screen after several commands.
    waiting = [call for call in calls if call.result is None]
    while waiting and loose:
        waiting.pop().result = loose.pop()
    yield from calls
    yield from (Message(role="system", text=feedback) for feedback in loose)
