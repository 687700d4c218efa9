"""Reads chat messages, and logs of them: OpenAI's, and the same as other providers and libraries spell them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import JsonValue

from trialyard.core.evidence import Message, Usage
from trialyard.core.json import Json, first, listed, mapping, moment, number, objects, parsed, text
from trialyard.traces.calls import Call, Part, Result
from trialyard.traces.conversation import Conversation, short_values, stated_calls
from trialyard.traces.tool_blocks import is_tool_block, read_call, read_call_with_result, read_result, tool_parts
from trialyard.traces.transcript import Transcript

MESSAGE_KEYS = ("messages", "traj", "conversation", "history", "input")
_ID_KEYS = ("conversation_id", "conversationId", "session_id", "sessionId", "thread_id")
_ROLES: dict[str, Literal["system", "user", "assistant"]] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "model", "ai", "agent"), "assistant"),
}
_LANGCHAIN_TYPES = ("system", "human", "ai", "tool", "function")
_CALL_KEYS = ("tool_calls", "toolCalls", "function_calls", "tool_call")
_ANY_CALL_KEYS = frozenset((*_CALL_KEYS, "invalid_tool_calls", "function_call", "additional_kwargs", "toolInvocations"))
_RESULT_ROLES = ("tool", "function", "toolresult", "tool_result", "ipython")
_STEP_START: Json = {"type": "step-start"}


def is_message(value: JsonValue) -> bool:
    """Whether it is one message, and not a log of several."""
    if not isinstance(value, dict):
        return False
    return "role" in value or value.get("type") == "reasoning" or is_tool_block(value) or bool(_from_langchain(value))


def read_parts(messages: JsonValue, role: str = "user") -> list[Part]:
    """What the messages said, asked of tools and were told by them. `role` is for those that name none."""
    return [part for message in listed(parsed(messages)) for step in _steps(message) for part in _message(step, role)]


def _steps(message: JsonValue) -> list[JsonValue]:
    """A message for each of the model's replies, where Vercel's AI SDK keeps a whole turn as one message."""
    if not isinstance(message, dict) or "parts" not in message or _STEP_START not in listed(message["parts"]):
        return [message]
    steps: list[list[JsonValue]] = [[]]
    for part in listed(message["parts"]):
        if part == _STEP_START:
            steps.append([])
        else:
            steps[-1].append(part)
    return [{"role": message.get("role"), "parts": parts} for parts in steps]


def _from_langchain(message: Json) -> Json:
    """A LangChain message, plain or serialised, with its type as its role. Empty for anything else."""
    kind, fields = message.get("type"), mapping(message.get("data")) or message
    if kind == "constructor":
        class_name = text((listed(message.get("id")) or [""])[-1])
        kind = class_name.removesuffix("Chunk").removesuffix("Message").lower()
        fields = mapping(message.get("kwargs"))
    if kind not in _LANGCHAIN_TYPES or "content" not in fields or "role" in message:
        return {}
    return {**fields, "role": kind}


def _message(value: JsonValue, role: str) -> Iterator[Part]:
    message: Json = value if isinstance(value, dict) else {"content": value}
    message = mapping(parsed(message.get("message"))) or message
    message = _from_langchain(message) or message
    if "role" not in message:
        if message.get("object") == "response":
            yield from read_parts(message.get("output"), "assistant")
            return
        if whole := tool_parts(message):
            yield from whole
            return
    role = text(message.get("role")).strip().lower() or role
    content = first(message, "parts", "contents", "content", "text", "refusal")
    used: list[Call | Result] = []
    spoken: list[Json] = []
    for block in _blocks(content):
        if found := tool_parts(block):
            used += found
        else:
            spoken.append(block)
    if role in _RESULT_ROLES and not used:
        yield read_result(message, content)
        return
    # What a message is told comes before its words, and what it asks for comes after them.
    first_call = next((place for place, part in enumerate(used) if isinstance(part, Call)), len(used))
    yield from used[:first_call]
    said, reasoning = _words(message, spoken)
    if role in _ROLES and (said or reasoning):
        yield Message(role=_ROLES[role], text=said, reasoning=reasoning)
    yield from used[first_call:]
    yield from _listed_calls(message, [part for part in used if isinstance(part, Call)])


def _blocks(content: JsonValue) -> Iterator[Json]:
    for block in listed(content):
        if isinstance(block, dict):
            yield mapping(block.get("message_content")) or block
        else:
            yield {"text": block}


def _words(message: Json, blocks: Sequence[Json]) -> tuple[str, str]:
    """What was said, and what was only thought."""
    said: list[str] = []
    thought = [text(first(message, "reasoning_content", "reasoning"))]
    for block in blocks:
        words = first(block, "text", "content", "thinking", "reasoning", "refusal")
        is_thought = block.get("type") in ("reasoning", "thinking") or block.get("thought") is True
        line = f"[{block.get('type', 'attachment')}]" if words is None else text(words)
        if is_thought:
            thought.append(line)
        else:
            said.append(line)
    return "\n".join(filter(None, said)), "\n".join(filter(None, thought))


def _listed_calls(message: Json, in_content: Sequence[Call]) -> Iterator[Call]:
    """The calls in a message's own list. LangChain and OpenInference list again those that are in its content."""
    if _ANY_CALL_KEYS.isdisjoint(message):  # most messages
        return
    calls = [*objects(parsed(first(message, *_CALL_KEYS))), *objects(message.get("invalid_tool_calls"))]
    calls = calls or objects(parsed(message.get("function_call")))
    calls = calls or objects(first(mapping(message.get("additional_kwargs")), "tool_calls", "function_call"))
    known = {(call.name, call.id or call.signature) for call in in_content}
    own = [read_call(mapping(entry.get("tool_call")) or entry) for entry in calls]
    for call in (*own, *map(read_call_with_result, objects(message.get("toolInvocations")))):
        if not known or (call.name, call.id or call.signature) not in known:
            yield call


def is_chat_log(document: Json) -> bool:
    """Whether it has a list of messages under a name that only a log gives one. A trace has an `input` too."""
    return any(isinstance(document.get(key), list) for key in MESSAGE_KEYS if key != "input")


def log_messages(log: Json) -> list[JsonValue]:
    """The messages of a log, or of a request that is logged with its response. Empty where it is neither."""
    for holder in (log, mapping(log.get("request")), mapping(log.get("body"))):
        for key in MESSAGE_KEYS:
            messages = listed(holder.get(key))
            if any(map(is_message, messages)):
                return messages
    return []


def log_ids(log: Json) -> tuple[str, list[str]]:
    """The conversation that a log belongs to, and the traces that it names. A bare number is only a row's."""
    holders = [log, mapping(log.get("metadata")), *map(mapping, log_messages(log))]
    ids = [*(first(holder, *_ID_KEYS) for holder in holders), log.get("id") if isinstance(log.get("id"), str) else None]
    traces = (trace for holder in holders for trace in listed(first(holder, "trace_id", "traceId", "trace_ids")))
    return next((text(found) for found in ids if found), ""), list(dict.fromkeys(filter(None, map(text, traces))))


def log_time(log: Json) -> float | None:
    """The time at which a log was written, where it says."""
    times = ("timestamp", "created_at", "created", "time")
    opening = next(iter(objects(log_messages(log))), Json())
    return moment(first(log, *times) or first(opening, *times))


def read_logs(logs: Sequence[Json]) -> Conversation:
    """One conversation from its logs, oldest first. Each may hold one turn, or the whole history so far."""
    transcript = Transcript()
    attributes: dict[str, str] = {}
    spent: dict[str, int] = {}
    opening: list[Message] = []
    for log in logs:
        response = mapping(log.get("response")) or log
        parts = read_parts(log_messages(log))
        reply = read_parts(_reply(log), "assistant")
        parts = _with_calls_beside(log, parts, reply)
        turns = [part for part in parts if isinstance(part, Message) and part.role == "user"]
        is_later_turn = len(turns) == 1 and bool(opening) and turns != opening
        if is_later_turn and not transcript.continues(parts):
            turn_start = parts.index(turns[0])
            transcript.catch_up(parts[:turn_start])
            transcript.add_turn(parts[turn_start:])
        else:
            transcript.catch_up(parts)
        opening = opening or turns[:1]
        transcript.add(reply)
        transcript.add_tools(first(mapping(log.get("request")) or log, "tools", "functions"))
        attributes = short_values({k: v for k, v in log.items() if k not in ("request", "response")}) | attributes
        for ours, theirs in (("input_tokens", "prompt_tokens"), ("output_tokens", "completion_tokens")):
            count = number(first(mapping(response.get("usage")), ours, theirs))
            if count is not None:
                spent[ours] = spent.get(ours, 0) + int(count)
    conversation_id, _ = log_ids(logs[0])
    usage = Usage(input_tokens=spent.get("input_tokens"), output_tokens=spent.get("output_tokens"))
    read = transcript.conversation(
        usage, conversation_id=conversation_id, started=log_time(logs[0]), attributes=attributes
    )
    if not read.evidence.calls and any(map(_has_text_action, logs)):
        read = read.with_hidden_calls()
    # Of several logs, each may count its own turn or all so far.
    return read.with_stated_calls(stated_calls(logs[0])) if len(logs) == 1 else read


def _with_calls_beside(log: Json, parts: list[Part], reply: Sequence[Part]) -> list[Part]:
    """A log's parts, with the calls that it lists beside its messages and not in them. They precede its answer."""
    beside = objects(first(log, *_CALL_KEYS))
    if not beside:
        return parts
    unmatched = Counter(part.name for part in (*parts, *reply) if isinstance(part, Call))
    calls: list[Part] = []
    for call in map(read_call_with_result, beside):
        unmatched[call.name] -= 1
        if unmatched[call.name] < 0:
            calls.append(call)
    last = parts[-1] if parts else None
    if isinstance(last, Message) and last.role == "assistant":
        return [*parts[:-1], *calls, last]
    return [*parts, *calls]


def _has_text_action(log: Json) -> bool:
    """SWE-agent keeps the command that it read from a reply's text beside that reply."""
    return any(isinstance(message.get("action"), str) for message in objects(log_messages(log)))


def _reply(log: Json) -> JsonValue:
    """The model's reply, where it is logged beside the request."""
    response = mapping(log.get("response"))
    if "role" in response:
        return response
    if "candidates" in response:
        return [candidate.get("content") for candidate in objects(response["candidates"])[:1]]
    if is_message(response.get("message")):
        return response["message"]
    response = response or log
    return listed(response.get("choices"))[:1] or response.get("output")
