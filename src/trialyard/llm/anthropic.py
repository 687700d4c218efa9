"""Anthropic's Messages API."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from trialyard.core.agent import Endpoint
from trialyard.core.json import content_text, listed, mapping, text
from trialyard.llm.api import Encoded, Sdk, StreamEvent, token_count
from trialyard.llm.reasoning import split_reasoning
from trialyard.llm.sse import encode_event
from trialyard.llm.tool_calls import Json, parse_arguments, plain_tool_name
from trialyard.llm.types import (
    FunctionCall,
    RawRequest,
    Reply,
    ReplyEnding,
    ReplyError,
    Request,
    TextMessage,
    TokenUsage,
    ToolResultMessage,
)

if TYPE_CHECKING:
    import httpx2

DEFAULT_OUTPUT_LIMITS = (32_000, 16_000, 8192, 4096)
"""The API has no default, and thinking counts towards the limit. Each is tried where the one before is too large."""

_ENDINGS = {
    "max_tokens": ReplyEnding.LENGTH,
    "model_context_window_exceeded": ReplyEnding.CONTEXT,
    "refusal": ReplyEnding.REFUSAL,
    "pause_turn": ReplyEnding.PAUSED,
}
_FAILED_ENDINGS = ("error", "abort", "schema_enforcement_failed")
_DELTA_KEYS = ("text", "thinking", "signature", "partial_json")


class Messages:
    """Anthropic's Messages API."""

    path = "messages"

    def sdk(self, http: "httpx2.AsyncClient") -> Sdk:
        """The maker's client on this connection pool."""
        from trialyard.llm.anthropic_sdk import AnthropicSdk

        return AnthropicSdk(http)

    def auth_headers(self, key: str) -> dict[str, str]:
        """The header that carries a key."""
        return {"x-api-key": key}

    def encode(self, endpoint: Endpoint, request: Request | RawRequest, declined: Collection[str]) -> Encoded:
        """The body to send. No seed or temperature is offered: it has no seed, and newer models refuse the other."""
        sampling = endpoint.sampling
        if isinstance(request, RawRequest):
            encoded = Encoded({key: value for key, value in request.body.items() if key != "stream"}, declined)
        else:
            encoded = Encoded(_conversation(request), declined)
        encoded.body["model"] = endpoint.model
        encoded.require(
            {"temperature": sampling.temperature, "top_p": sampling.top_p, "max_tokens": sampling.max_tokens}
        )
        encoded.offer_stream()
        encoded.overrule(endpoint.extra_body)
        if "max_tokens" not in encoded.body:
            _limit_output(encoded)
        if isinstance(request, Request) and request.schema:
            encoded.offer_format("output_config", {"type": "json_schema", "schema": request.schema})
        return encoded

    def accumulator(self) -> "_Accumulator":
        """A reader for one stream."""
        return _Accumulator()

    def decode(self, body: Json) -> Reply:
        """Reads a whole reply. Raises ReplyError where it is none."""
        if body.get("error"):
            raise ReplyError(body)
        if not isinstance(body.get("content"), list):
            raise ReplyError(f"the reply is not a message: {text(body)[:200]}")
        reason = text(body.get("stop_reason"))
        if reason in _FAILED_ENDINGS:
            raise ReplyError(f"the reply ended with stop_reason {reason}")
        blocks = [mapping(block) for block in listed(body["content"])]
        spoken = split_reasoning(_words(blocks, "text"), _words(blocks, "thinking"))
        calls = [
            FunctionCall(
                id=text(block.get("id")),
                name=text(block.get("name")),
                arguments=parse_arguments(block.get("input")),
                hosted=block["type"] != "tool_use",
            )
            for block in blocks
            if _is_call(block)
        ]
        return Reply(
            text=spoken.text,
            reasoning=spoken.reasoning,
            calls=tuple(calls),
            ending=_ENDINGS.get(reason, ReplyEnding.COMPLETE),
            finish_reason=reason,
            usage=_usage(mapping(body.get("usage"))),
            turn=tuple(_replayed(blocks)),
            body=body,
        )

    def events(self, body: Json) -> Iterator[bytes]:
        """A whole reply as the events of a stream."""
        for event in _events(body):
            yield encode_event(event, event["type"])

    def results(self, body: Json) -> list[ToolResultMessage]:
        """The tool results in a harness's request."""
        return [
            ToolResultMessage(
                text(block.get("tool_use_id")), content_text(block.get("content")), block.get("is_error") is True
            )
            for message in listed(body.get("messages"))
            for block in map(mapping, listed(mapping(message).get("content")))
            if block.get("type") == "tool_result"
        ]


def _conversation(request: Request) -> Json:
    messages: list[Json] = []
    for turn in request.turns:
        blocks: list[Json]
        if isinstance(turn, TextMessage):
            role, blocks = turn.role, [_text_block(turn.text)]
        elif isinstance(turn, ToolResultMessage):
            result: Json = {"type": "tool_result", "tool_use_id": turn.call_id, "content": turn.text}
            role, blocks = "user", [{**result, "is_error": True} if turn.failed else result]
        else:
            role, blocks = "assistant", [*turn.turn] or [_text_block("")]
        if messages and messages[-1]["role"] == role:
            listed(messages[-1]["content"]).extend(blocks)
        else:
            messages.append({"role": role, "content": [*blocks]})
    body: Json = {"messages": [*messages]}
    if request.system:
        body["system"] = request.system
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
    return body


def _text_block(words: str) -> Json:
    """No text block may be empty."""
    return {"type": "text", "text": words if words.strip() else "(nothing)"}


def _limit_output(encoded: Encoded) -> None:
    """The limit must exceed the thinking budget, so a large budget raises it."""
    budget = token_count(mapping(encoded.body.get("thinking")).get("budget_tokens")) or 0
    limits = [limit for limit in DEFAULT_OUTPUT_LIMITS if limit >= budget + DEFAULT_OUTPUT_LIMITS[-1]]
    limits = limits or [budget + DEFAULT_OUTPUT_LIMITS[-2]]
    limit = next((limit for limit in limits if f"max_tokens={limit}" not in encoded.declined), limits[-1])
    encoded.require({"max_tokens": limit})
    if limit != limits[-1]:
        encoded.optional[f"max_tokens={limit}"] = rf"max_(completion_|output_)?tokens|\b{limit}\b"
        encoded.essential.add(f"max_tokens={limit}")


def _is_call(block: Json) -> bool:
    return text(block.get("type")).endswith("tool_use")


def _words(blocks: list[Json], kind: str) -> str:
    return "".join(text(block.get(kind)) for block in blocks if block.get("type") == kind)


def _replayed(blocks: list[Json]) -> Iterator[Json]:
    """The blocks as they came, since thinking is signed, less what the API sends and will not take back."""
    for block in blocks:
        if block.get("type") == "tool_use":
            arguments = parse_arguments(block.get("input"))
            name = plain_tool_name(text(block.get("name")))
            yield {**block, "name": name, "input": arguments if isinstance(arguments, dict) else {}}
        elif block.get("type") != "text" or text(block.get("text")).strip():
            yield block


def _usage(usage: Json) -> TokenUsage:
    """Here `input_tokens` leaves out what was read from the cache or written to it."""
    fresh = token_count(usage.get("input_tokens"))
    cached = token_count(usage.get("cache_read_input_tokens"))
    written = token_count(usage.get("cache_creation_input_tokens"))
    return TokenUsage(
        input=None if fresh is None else fresh + (cached or 0) + (written or 0),
        output=token_count(usage.get("output_tokens")),
        cached=cached,
        cache_write=written,
        reasoning=token_count(mapping(usage.get("output_tokens_details")).get("thinking_tokens")),
    )


def _events(body: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": body | {"content": [], "stop_reason": None}}
    for index, block in enumerate(map(mapping, listed(body.get("content")))):
        parts = [part for part in _DELTA_KEYS if part in block]
        empty: Json = dict.fromkeys(parts, "")
        deltas: list[Json] = [{"type": f"{part}_delta", part: block[part]} for part in parts]
        if _is_call(block):
            empty["input"] = {}
            deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block.get("input"))})
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop: Json = {"stop_reason": body.get("stop_reason"), "stop_sequence": body.get("stop_sequence")}
    yield {"type": "message_delta", "delta": stop, "usage": body.get("usage") or {"output_tokens": 0}}
    yield {"type": "message_stop"}


class _Accumulator:
    def __init__(self) -> None:
        self._message: Json = {}
        self._blocks: defaultdict[str, Json] = defaultdict(dict)
        self._pieces: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self._stopped = False

    def feed(self, event: Json) -> StreamEvent:
        kind, index, delta = event.get("type"), str(event.get("index")), mapping(event.get("delta"))
        if kind == "content_block_delta":
            for key, piece in delta.items():
                if key in _DELTA_KEYS:
                    self._pieces[index, key].append(text(piece))
                elif key == "citation":
                    block = self._blocks[index]
                    block["citations"] = [*listed(block.get("citations")), piece]
            return StreamEvent.OUTPUT
        if kind == "error" or event.get("error"):
            raise ReplyError(event)
        if kind == "message_start":
            self._message = dict(mapping(event.get("message")))
        elif kind == "content_block_start":
            self._blocks[index] = dict(mapping(event.get("content_block")))
        elif kind == "content_block_stop" and self._blocks[index].get("type") == "tool_use":
            return StreamEvent.ACTIONABLE
        elif kind == "message_delta":
            counts = {key: count for key, count in mapping(event.get("usage")).items() if count}
            self._message |= delta | {"usage": mapping(self._message.get("usage")) | counts}
            return StreamEvent.ACTIONABLE
        elif kind == "message_stop":
            self._stopped = True
            return StreamEvent.ACTIONABLE
        return StreamEvent.NOTHING

    def finish(self) -> Json:
        if not self._stopped or not self._message.get("stop_reason"):
            raise ReplyError("the stream broke off before the reply's end")
        for (index, key), pieces in self._pieces.items():
            block = self._blocks[index]
            if key != "partial_json":
                block[key] = text(block.get(key)) + "".join(pieces)
            elif any(pieces):
                block["input"] = parse_arguments("".join(pieces))
        return {**self._message, "content": [block for block in self._blocks.values() if block]}
