"""Joins the chunks of a streamed chat completion."""

from typing import Any

from pydantic import JsonValue

from trialyard.core.json import listed, mapping, text
from trialyard.llm.api import StreamEvent
from trialyard.llm.tool_calls import Json, parse_arguments
from trialyard.llm.types import ReplyError

REASONING_KEYS = ("reasoning_content", "reasoning")
_FAILED_ENDINGS = ("error", "abort", "aborted", "cancelled", "network_error", "insufficient_system_resource")


def raise_any_error(body: Json, choice: Json) -> None:
    """Raises ReplyError where a completion, or a chunk of one, reports an error."""
    error = body.get("error") or choice.get("error")
    if error:
        raise ReplyError({"error": error})
    if body.get("object") == "error":
        raise ReplyError(body)
    reason = text(choice.get("finish_reason"))
    if reason.lower() in _FAILED_ENDINGS or "malformed_function_call" in reason.lower():
        detail = text(choice.get("native_finish_reason"))
        raise ReplyError(f"the reply ended with finish_reason {reason} {detail}".strip())


class _Pieces(list[str]):
    """Text that is still arriving."""


_Growing = dict[str, Any]
_JOINED_KEYS = frozenset(("content", "refusal", "arguments", "text", "summary", "thinking", *REASONING_KEYS))
"""Their values arrive in pieces. Any other text, such as an id or a signature, arrives whole and may be repeated."""


class ChatAccumulator:
    """Joins a stream's chunks. It keeps every field of the deltas, known or not, since a server may want it back."""

    def __init__(self) -> None:
        self._head: Json = {}
        self._usage: JsonValue = None
        self._messages: dict[str, _Growing] = {}
        self._reasons: dict[str, JsonValue] = {}

    def feed(self, event: Json) -> StreamEvent:
        """Takes the next event. Raises ReplyError where it reports an error."""
        choices = listed(event.get("choices"))
        if not choices:
            raise_any_error(event, {})
        elif not self._head:
            self._head = event
        self._usage = event.get("usage") or self._usage
        brought = StreamEvent.USAGE if not choices and event.get("usage") else StreamEvent.NOTHING
        for choice in map(mapping, choices):
            raise_any_error(event, choice)
            index = str(choice.get("index") or 0)
            delta = mapping(choice.get("delta"))
            _merge(self._messages.setdefault(index, {}), delta)
            if choice.get("finish_reason"):
                self._reasons[index] = choice["finish_reason"]
                brought = StreamEvent.ACTIONABLE
            elif brought is StreamEvent.NOTHING and any(value for key, value in delta.items() if key != "role"):
                brought = StreamEvent.OUTPUT
        return brought

    def finish(self) -> Json:
        """The reply as it would have come whole. Raises ReplyError where the stream ended early."""
        if not self._messages or self._messages.keys() - self._reasons.keys():
            raise ReplyError("the stream broke off before the reply's end")
        choices: list[JsonValue] = []
        for number, index in enumerate(sorted(self._messages)):
            message: Json = {"role": "assistant", "content": None} | mapping(_settled(self._messages[index]))
            for item in (*listed(message.get("tool_calls")), *listed(message.get("thinking_blocks"))):
                mapping(item).pop("index", None)
            choices.append({"index": number, "message": message, "finish_reason": self._reasons[index]})
        return {**self._head, "object": "chat.completion", "choices": choices, "usage": self._usage}


def _merge(whole: _Growing, delta: Json) -> None:
    for key, value in delta.items():
        held: Any = whole.get(key)
        if value is None:
            continue
        if key == "content" and (isinstance(value, list) or type(held) is list):
            _merge_parts(whole, value)
        elif isinstance(value, str) and key in _JOINED_KEYS:
            if not isinstance(held, _Pieces):
                held = whole[key] = _Pieces()
            held.append(value)
        elif isinstance(value, dict):
            if not isinstance(held, dict):
                whole[key] = {}
            _merge(whole[key], value)
        elif isinstance(value, list):
            if type(held) is not list:
                whole[key] = []
            for item in value:
                if key == "thinking_blocks":
                    _merge_thinking(whole[key], mapping(item))
                else:
                    _merge_item(whole[key], item, is_call=key == "tool_calls")
        elif value != "" or key not in whole:
            whole[key] = value


def _merge_parts(whole: _Growing, value: JsonValue) -> None:
    """Content that comes now as text and now as a list of parts becomes a list."""
    if type(whole.get("content")) is not list:
        earlier = text(_settled(whole.get("content")))
        whole["content"] = [{"type": "text", "text": _Pieces([earlier])}] if earlier else []
    parts: list[_Growing] = whole["content"]
    for piece in filter(None, listed(value)):
        part: Json = piece if isinstance(piece, dict) else {"type": "text", "text": piece}
        if not parts or parts[-1].get("type") != part.get("type"):
            parts.append({})
        _merge(parts[-1], part)


def _merge_thinking(blocks: list[_Growing], piece: Json) -> None:
    """LiteLLM sends Claude's thinking in pieces, with or without an index. A signature ends and signs a block."""
    is_open = blocks and blocks[-1].get("type") == piece.get("type") == "thinking" and not blocks[-1].get("signature")
    if not is_open:
        blocks.append({})
    elif piece.get("signature") and piece.get("thinking") == _settled(blocks[-1].get("thinking")):
        piece = {**piece, "thinking": ""}  # the whole text, repeated beside its signature
    _merge(blocks[-1], piece)


def _merge_item(items: list[Any], item: JsonValue, *, is_call: bool) -> None:
    """A piece goes on with the item of its index. Gemini gives all calls one index, so a new id is a new call."""
    if not isinstance(item, dict) or not (is_call or "index" in item):
        items.append(item)
        return
    held: _Growing
    for held in reversed(items):
        if not isinstance(held, dict) or held.get("index") != item.get("index"):  # pyright: ignore[reportUnnecessaryIsInstance]
            continue
        if not _begins_anew(held, item):
            _merge(held, item)
            return
        break
    items.append({})
    _merge(items[-1], item)


def _begins_anew(held: _Growing, item: Json) -> bool:
    if item.get("type") and held.get("type") and item["type"] != held["type"]:
        return True
    function = mapping(item.get("function"))
    if "function" in item and not function.get("name"):
        return False
    if item.get("id") and held.get("id"):
        return item["id"] != held["id"]
    earlier = text(mapping(_settled(held.get("function"))).get("arguments"))
    return bool(earlier and function.get("arguments")) and isinstance(parse_arguments(earlier), dict)


def _settled(value: Any) -> JsonValue:
    growing: Any = value
    if isinstance(value, _Pieces):
        return "".join(value)
    if isinstance(value, dict):
        return {key: _settled(item) for key, item in growing.items()}
    if isinstance(value, list):
        return [_settled(item) for item in growing]
    return value
