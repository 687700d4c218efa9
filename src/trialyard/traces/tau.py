"""Reads the conversation of one tau-bench result or one tau2 simulation."""

from collections.abc import Iterator

from pydantic import JsonValue

from trialyard.core.json import Json, mapping, moment, objects, text
from trialyard.traces.conversation import Conversation
from trialyard.traces.messages import read_logs


def is_tau(entry: Json) -> bool:
    """Whether it is a tau-bench result or a tau2 simulation."""
    is_simulation = "termination_reason" in entry and ("messages" in entry or "ticks" in entry)
    return "task_id" in entry and ("traj" in entry or is_simulation)


def read_tau(entry: Json) -> Conversation:
    """What the agent and the user said, and the agent's calls. In tau2 the user has tools too, which are left out."""
    messages = objects(entry.get("traj") or entry.get("messages")) or list(_from_ticks(objects(entry.get("ticks"))))
    spoken: list[JsonValue] = [own for message in messages for own in _without_user_calls(message)]
    log: Json = {key: value for key, value in entry.items() if key not in ("traj", "ticks")}
    log["messages"] = spoken
    read = read_logs([log]).with_ending()
    name = read.id or f"task-{text(entry.get('task_id'))}-trial-{text(entry.get('trial')) or 0}"
    read = read.with_id(name, moment(entry.get("start_time")))
    if not read.evidence.transcript:
        return read.with_hidden_calls().model_copy(update={"missing": "the result holds no message"})
    return read


def _without_user_calls(message: Json) -> Iterator[Json]:
    for each in objects(message.get("tool_messages")) or [message]:
        if each.get("role") == "user":
            yield {**each, "tool_calls": None}
        elif each.get("requestor") != "user":
            yield each


def _from_ticks(ticks: list[Json]) -> Iterator[Json]:
    """A voice simulation has both sides' speech in fragments. Each side's words last until it falls silent."""
    speech: dict[str, list[str]] = {"user": [], "assistant": []}
    for tick in [*ticks, {}]:
        calls = tick.get("agent_tool_calls")
        for role, key in (("user", "user_chunk"), ("assistant", "agent_chunk")):
            fragment = text(mapping(tick.get(key)).get("content"))
            if fragment:
                speech[role].append(fragment)
            if speech[role] and (calls or not fragment):
                yield {"role": role, "content": "".join(speech[role])}
                speech[role] = []
        if calls:
            yield {"role": "assistant", "tool_calls": calls}
        yield from objects(tick.get("agent_tool_results"))
