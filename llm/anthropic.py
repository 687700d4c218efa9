"""Anthropic's Messages API, put to and from the chat completions that the rest of Trialyard speaks."""

from pydantic import JsonValue

from ..contracts.traces.values import listed, mapping, number, parsed, text
from .wire import Call, Choice, Completion, Function, Json, Said, Tokens

VERSION = "2023-06-01"
MAX_TOKENS = 4096
"""The API has no default of its own."""

_REASONS = {"end_turn": "stop", "tool_use": "tool_calls", "max_tokens": "length"}
_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def translated(request: Json) -> Json:
    """A chat completions request as a Messages one. The API takes no seed."""
    body = {key: value for key, value in request.items() if key not in ("seed", "response_format")}
    messages = [mapping(message) for message in listed(request["messages"])]
    if system := [text(message["content"]) for message in messages if message["role"] == "system"]:
        body["system"] = "\n\n".join(system)
    turns: list[Json] = []
    for message in (message for message in messages if message["role"] != "system"):
        role = "assistant" if message["role"] == "assistant" else "user"
        earlier = listed(turns.pop()["content"]) if turns and turns[-1]["role"] == role else []
        turns.append({"role": role, "content": [*earlier, *_blocks(message)]})
    body["messages"] = [*turns]
    if functions := [mapping(mapping(tool)["function"]) for tool in listed(request.get("tools"))]:
        body["tools"] = [
            {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]} for f in functions
        ]
    if schema := mapping(mapping(request.get("response_format")).get("json_schema")).get("schema"):
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    return body


def _blocks(message: Json) -> list[JsonValue]:
    """A reply is replayed as it came, since its thinking is signed. No text block may be empty."""
    if blocks := listed(message.get("blocks")):
        return blocks
    if message["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}]
    return [{"type": "text", "text": (text(message["content"]).strip() and message["content"]) or "(nothing)"}]


def completion(reply: Json) -> Completion:
    """Raises ValueError where the reply is not a message."""
    if not isinstance(content := reply.get("content"), list):
        raise ValueError("no content")
    blocks, usage, reason = (
        [mapping(block) for block in content],
        mapping(reply.get("usage")),
        text(reply.get("stop_reason")),
    )

    def words(kind: str) -> str:
        return "".join(text(block.get(kind)) for block in blocks if block.get("type") == kind)

    def count(*keys: str) -> int | None:
        return int(sum(number(usage.get(key)) or 0 for key in keys)) if usage else None

    calls = tuple(
        Call(
            id=text(block.get("id")),
            function=Function(name=text(block.get("name")), arguments=parsed(block.get("input"))),
        )
        for block in blocks
        if block.get("type") == "tool_use"
    )
    said = Said(content=words("text"), reasoning=words("thinking") or None, tool_calls=calls or None)
    return Completion(
        id=text(reply.get("id")),
        model=text(reply.get("model")),
        choices=(Choice(message=said, finish_reason=_REASONS.get(reason, reason)),),
        usage=Tokens(prompt_tokens=count(*_INPUT), completion_tokens=count("output_tokens")),
    )
