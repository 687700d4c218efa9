"""A whole reply as the server-sent events that a client which asked for a stream expects."""

import json
from collections.abc import Iterator

from ..contracts.traces.values import listed, mapping
from .wire import Json


def as_events(kind: str, reply: Json) -> bytes:
    """In the protocol `kind`."""
    if kind == "anthropic":
        return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _anthropic(reply)).encode()
    return "".join(f"data: {data}\n\n" for data in (*map(json.dumps, _openai(reply)), "[DONE]")).encode()


def _openai(reply: Json) -> Iterator[Json]:
    head: Json = {key: value for key, value in reply.items() if key != "usage"} | {"object": "chat.completion.chunk"}
    for index, choice in enumerate(map(mapping, listed(reply.get("choices")))):
        delta = dict(mapping(choice.get("message")))
        if calls := listed(delta.get("tool_calls")):
            delta["tool_calls"] = [{**mapping(call), "index": number} for number, call in enumerate(calls)]
        yield {**head, "choices": [{"index": index, "delta": delta, "finish_reason": None}]}
        ending: Json = {"index": index, "delta": {}, "finish_reason": choice.get("finish_reason")}
        yield {**head, "choices": [ending], "usage": reply.get("usage")}


def _anthropic(reply: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": reply | {"content": [], "stop_reason": None}}
    for index, block in enumerate(map(mapping, listed(reply.get("content")))):
        empty: Json = {}
        deltas: list[Json] = []
        if block.get("type") == "tool_use":
            empty, deltas = (
                {"input": {}},
                [{"type": "input_json_delta", "partial_json": json.dumps(block.get("input"))}],
            )
        for part in ("text", "thinking", "signature"):
            if part in block:
                empty[part] = ""
                deltas.append({"type": f"{part}_delta", part: block[part]})
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop: Json = {"stop_reason": reply.get("stop_reason"), "stop_sequence": reply.get("stop_sequence")}
    yield {"type": "message_delta", "delta": stop, "usage": reply.get("usage") or {"output_tokens": 0}}
    yield {"type": "message_stop"}
