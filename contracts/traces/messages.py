"""Reads chat messages: OpenAI's, and the same written as GenAI, OpenInference or Gemini parts."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import JsonValue

from ..evidence import Message, Usage
from .conversation import Conversation, short_values
from .transcript import Call, Part, Result, Transcript
from .values import Json, first, listed, mapping, moment, number, parsed, text

MESSAGE_KEYS = ("messages", "traj", "conversation", "history", "input")
_ID_KEYS = ("conversation_id", "conversationId", "session_id", "sessionId", "thread_id")
_ROLES: dict[str, Literal["system", "user", "assistant"]] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "model", "ai", "agent"), "assistant"),
}
_CALLS = ("tool_call", "tool_use", "function_call")
_RESULTS = ("tool_call_response", "tool_result", "function_call_output", "function_response")


def is_message(value: JsonValue) -> bool:
    """Whether it is one message, and not a log of several."""
    return isinstance(value, dict) and ("role" in value or value.get("type") in (*_CALLS, *_RESULTS, "reasoning"))


def content_text(content: JsonValue) -> str:
    """Text, or a list of parts as text. An image or a sound is only named."""
    parts = [mapping(part) for part in content] if isinstance(content, list) else []
    if not parts or not all("text" in part or str(part.get("type")).startswith(("image", "audio")) for part in parts):
        return text(content)
    return "\n".join(text(part.get("text")) if "text" in part else f"[{part['type']}]" for part in parts)


def read_parts(messages: JsonValue, role: str = "user") -> list[Part]:
    """What the messages said, asked of tools and were told by them. `role` is for those that name none."""
    return [part for message in listed(parsed(messages)) for part in _message(message, role)]


def _message(value: JsonValue, role: str) -> Iterator[Part]:
    message: Json = value if isinstance(value, dict) else {"content": value}
    message = mapping(parsed(message.get("message"))) or message
    role = text(message.get("role")).lower() or role
    content = first(message, "parts", "contents", "content", "text", "refusal")
    blocks: list[Json] = [
        mapping(b.get("message_content")) or b if isinstance(b, dict) else {"text": b} for b in listed(content)
    ]
    if tool_part := _tool_part(message) if "role" not in message else None:
        yield tool_part
        return
    tool_parts = [_tool_part(block) for block in blocks]
    if role in ("tool", "function") and not any(tool_parts):
        yield _result(message, content_text(content))
        return
    words: dict[bool, list[str]] = {False: [], True: [text(first(message, "reasoning_content", "reasoning"))]}
    for block in (block for block, tool_part in zip(blocks, tool_parts, strict=True) if not tool_part):
        said = first(block, "text", "content", "thinking", "refusal")
        thought = block.get("type") in ("reasoning", "thinking") or block.get("thought") is True
        words[thought].append(f"[{block.get('type', 'attachment')}]" if said is None else text(said))
    yield from (part for part in tool_parts if isinstance(part, Result))
    said, reasoning = ("\n".join(filter(None, words[thought])) for thought in (False, True))
    if role in _ROLES and (said or reasoning):
        yield Message(role=_ROLES[role], text=said, reasoning=reasoning)
    yield from (part for part in tool_parts if isinstance(part, Call))
    for call in map(mapping, listed(parsed(first(message, "tool_calls", "function_call")))):
        yield _call(mapping(call.get("tool_call")) or call)


def _tool_part(block: Json) -> Call | Result | None:
    kind = block.get("type") or next((key for key in ("function_call", "function_response") if block.get(key)), None)
    block = mapping(block.get(text(kind))) or block
    if kind in _RESULTS:
        return _result(block, content_text(first(block, "response", "result", "output", "content")))
    return _call(block) if kind in _CALLS or "tool.name" in block else None


def _call(call: Json) -> Call:
    function = mapping(call.get("function")) or call
    arguments = first(function, "arguments", "args", "input", "tool.args")
    return Call(text(first(function, "name", "tool.name")), text(first(call, "call_id", "id")), arguments)


def _result(source: Json, result: str) -> Result:
    failed = source.get("is_error") is True or source.get("status") == "error"
    call_id = text(first(source, "tool_call_id", "tool_use_id", "call_id", "id"))
    return Result(result, call_id, text(source.get("name")), failed)


def log_messages(log: Json) -> list[JsonValue]:
    """The messages of a log, or of a request that is logged with its response. Empty where it is neither."""
    for holder in (log, mapping(log.get("request")), mapping(log.get("body"))):
        for key in MESSAGE_KEYS:
            if any(map(is_message, messages := listed(holder.get(key)))):
                return messages
    return []


def log_ids(log: Json) -> tuple[str, list[str]]:
    """The conversation that a log belongs to, and the traces that it names. A bare number is only a row's."""
    holders = [log, mapping(log.get("metadata")), *map(mapping, log_messages(log))]
    ids = [*(first(holder, *_ID_KEYS) for holder in holders), log.get("id") if isinstance(log.get("id"), str) else None]
    traces = (trace for holder in holders for trace in listed(first(holder, "trace_id", "traceId", "trace_ids")))
    return next((text(found) for found in ids if found), ""), list(dict.fromkeys(filter(None, map(text, traces))))


def log_time(log: Json) -> float | None:
    """When it was written, where it says."""
    times = ("timestamp", "created_at", "created", "time")
    return moment(first(log, *times) or first(mapping(log_messages(log)[0]), *times))


def read_logs(logs: Sequence[Json]) -> Conversation:
    """One conversation from its logs, oldest first. Each may hold one turn, or the whole history so far."""
    transcript = Transcript()
    attributes: dict[str, str] = {}
    spent: dict[str, int] = {}
    opening: list[Message] = []
    for log in logs:
        messages, response = log_messages(log), mapping(log.get("response")) or log
        parts = read_parts(messages)
        turns = [part for part in parts if isinstance(part, Message) and part.role == "user"]
        if len(turns) == 1 and opening and turns != opening:  # one later turn, even if its words were said before
            transcript.catch_up(parts[: parts.index(turns[0])])
            transcript.add(parts[parts.index(turns[0]) :])
        else:
            transcript.catch_up(parts)
        opening = opening or turns[:1]
        transcript.add(read_parts(listed(response.get("choices"))[:1] or response.get("output"), "assistant"))
        transcript.offer(first(mapping(log.get("request")) or log, "tools", "functions"))
        attributes = short_values({k: v for k, v in log.items() if k not in ("request", "response")}) | attributes
        for ours, theirs in (("input_tokens", "prompt_tokens"), ("output_tokens", "completion_tokens")):
            if (count := number(first(mapping(response.get("usage")), ours, theirs))) is not None:
                spent[ours] = spent.get(ours, 0) + int(count)
    known = {"id": log_ids(logs[0])[0], "started": log_time(logs[0]), "attributes": attributes}
    return transcript.conversation(Usage.model_validate(spent)).model_copy(update=known)
