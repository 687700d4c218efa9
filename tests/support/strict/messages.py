"""A strict mock of Anthropic's Messages API."""

import itertools
import json
import re
from dataclasses import dataclass

from anthropic import types
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from support.strict.rules import Refused, fields_of, require, signature, text_of
from support.strict.script import pieces

SAMPLING = {"temperature", "top_p", "top_k"}  # older models take these, though the package no longer lists them
PARAMETERS = fields_of(MessageCreateParamsStreaming) | SAMPLING
BLOCK_FIELDS = {
    "text": fields_of(types.TextBlockParam),
    "image": fields_of(types.ImageBlockParam),
    "thinking": fields_of(types.ThinkingBlockParam),
    "redacted_thinking": fields_of(types.RedactedThinkingBlockParam),
    "tool_use": fields_of(types.ToolUseBlockParam),
    "tool_result": fields_of(types.ToolResultBlockParam),
}
STOP_REASONS = {
    "length": "max_tokens",
    "filter": "refusal",
    "refusal": "refusal",
    "context": "model_context_window_exceeded",
}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}
ERRORS = {
    "rate_limit": Refused(
        "This request would exceed the rate limit for your organization of 30,000 input tokens per minute. Reduce the "
        "prompt length or the maximum tokens requested, or try again later.",
        status=429,
    ),
    "overloaded": Refused("Overloaded", status=529),
    "server": Refused("Internal server error", status=500),
    "overflow": Refused("prompt is too long: 210000 tokens > 200000 maximum"),
    "filter": Refused("Output blocked by content filtering policy"),
    "no_credit": Refused(
        "Your credit balance is too low to access the Anthropic API. "
        "Please go to Plans & Billing to upgrade or purchase credits."
    ),
    "bad_key": Refused("invalid x-api-key", status=401),
    "no_model": Refused("model: m", status=404),
}


@dataclass
class Messages:
    """One model behind the Messages API."""

    always_thinks: bool = False
    max_output_tokens: int = 64_000

    kind = "anthropic"
    path = "/messages"
    errors = ERRORS

    def __post_init__(self):
        self._numbers = itertools.count(1)
        self._calls_after_thinking = set()

    def key_of(self, headers):
        return headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")

    def error_body(self, error):
        return {"type": "error", "error": {"type": ERROR_TYPES[error.status], "message": error.message}}

    def read(self, request):
        """Checks the request, and fills in what a script needs to know of it."""
        body = request.body
        require("anthropic-version" in request.headers, "anthropic-version: header is required")
        self._check_parameters(body)
        request.system = text_of(body.get("system"))
        for index, tool in enumerate(body.get("tools") or ()):
            where, pattern = f"tools.{index}.custom.", "^[a-zA-Z0-9_-]{1,128}$"
            _check_fields(tool, fields_of(types.ToolParam), ("name", "input_schema"), where)
            require(re.fullmatch(pattern, tool["name"]), f"{where}name: String should match pattern '{pattern}'")
            require(tool["input_schema"].get("type") == "object", f"{where}input_schema.type: Field required")
            require(tool["name"] not in request.tools, "tools: Tool names must be unique.")
            request.tools.append(tool["name"])
        unanswered = []
        for role, blocks in _turns(body["messages"]):
            if role == "assistant":
                unanswered = self._read_assistant(blocks, request)
            else:
                _read_user(blocks, unanswered, request)
                unanswered = []
        require(body["messages"][-1]["role"] == "user", "The conversation must end with a user message.")

    def _thinks(self, body):
        return self.always_thinks or body.get("thinking", {}).get("type") in ("enabled", "adaptive")

    def _check_parameters(self, body):
        _check_fields(body, PARAMETERS, ("model", "messages", "max_tokens"))
        require(body["messages"], "messages: at least one message is required")
        _check_fields(body.get("output_config", {}), fields_of(types.OutputConfigParam), (), "output_config.")
        require(
            body["max_tokens"] <= self.max_output_tokens,
            f"max_tokens: {body['max_tokens']} > {self.max_output_tokens}, "
            f"which is the maximum allowed number of output tokens for {body['model']}",
        )
        budget = body.get("thinking", {}).get("budget_tokens", 0)
        require(budget < body["max_tokens"], "`max_tokens` must be greater than `thinking.budget_tokens`.")
        if self.always_thinks:
            for name in SAMPLING & body.keys():
                raise Refused(f"`{name}` is deprecated for this model.")
        if self._thinks(body):
            require(body.get("temperature", 1) == 1, "`temperature` may only be set to 1 when thinking is enabled.")
            forced = body.get("tool_choice", {}).get("type") in ("any", "tool")
            require(not forced, "Thinking may not be enabled when tool_choice forces tool use.")

    def _read_assistant(self, blocks, request):
        """The ids of the calls that the turn makes."""
        request.turn += 1
        for block in blocks:
            if block["type"] == "thinking":
                signed = block.get("signature") == signature(block.get("thinking", ""))
                require(signed, "Invalid `signature` in `thinking` block")
                request.reasoning.append(block["thinking"])
            if block["type"] == "tool_use":
                require(isinstance(block.get("input"), dict), "tool_use.input: Input should be a valid dictionary")
                require(re.fullmatch("[a-zA-Z0-9_-]+", block["id"]), "tool_use.id: String should match pattern")
        ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
        require(len(set(ids)) == len(ids), "`tool_use` ids must be unique")
        require(
            blocks[0]["type"] == "thinking" or self._calls_after_thinking.isdisjoint(ids),
            f"Expected `thinking` or `redacted_thinking`, but found `{blocks[0]['type']}`.",
        )
        return ids

    def reply(self, turn, request):
        """The turn as a plain reply."""
        content = []
        thinks = turn.reasoning and self._thinks(request.body)
        if thinks:
            content.append({"type": "thinking", "thinking": turn.reasoning, "signature": signature(turn.reasoning)})
        if turn.text:
            content.append({"type": "text", "text": turn.text})
        for call in turn.calls:
            call_id = f"toolu_{next(self._numbers)}"
            content.append({"type": "tool_use", "id": call_id, "name": call.name, "input": _Input(call)})
            if thinks:
                self._calls_after_thinking.add(call_id)
        usage = turn.usage
        return {
            "id": f"msg_{next(self._numbers)}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": content,
            "stop_reason": STOP_REASONS.get(turn.stop, "tool_use" if turn.calls else "end_turn"),
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.input - usage.cached,
                "cache_read_input_tokens": usage.cached,
                "cache_creation_input_tokens": 0,
                "output_tokens": usage.output,
                "output_tokens_details": {"thinking_tokens": usage.reasoning},
            },
        }

    def events(self, reply, request):
        """The reply as a stream: the events of its content, and those that end it."""
        output_usage = {name: count for name, count in reply["usage"].items() if name.startswith("output")}
        input_usage = {name: count for name, count in reply["usage"].items() if name not in output_usage}
        begun = reply | {"content": [], "stop_reason": None, "usage": input_usage | {"output_tokens": 1}}
        content = [{"type": "message_start", "message": begun}, {"type": "ping"}]
        for index, block in enumerate(reply["content"]):
            empty = {"text": "", "thinking": "", "signature": "", "input": {}}
            announced = {name: empty.get(name, value) for name, value in block.items()}
            content.append({"type": "content_block_start", "index": index, "content_block": announced})
            content += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in _deltas(block)]
            content.append({"type": "content_block_stop", "index": index})
        stop = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        return content, [{"type": "message_delta", "delta": stop, "usage": output_usage}, {"type": "message_stop"}]

    def error_inside(self, error, reply):
        """The error as a plain reply with status 200, and as the event that ends a stream."""
        return self.error_body(error), self.error_body(error)

    def frame(self, event, number):
        return f"event: {event['type']}\ndata: {json.dumps(event, ensure_ascii=False)}\n\n"


class _Input(dict):
    """A call's arguments. A plain reply has an object, which is empty if they are broken; a stream has their text."""

    def __init__(self, call):
        super().__init__(call.arguments if isinstance(call.arguments, dict) else {})
        self.text = call.text if call.arguments else ""


def _check_fields(value, known, required, where=""):
    for name in value:
        require(name in known, f"{where}{name}: Extra inputs are not permitted")
    for name in required:
        require(value.get(name) is not None, f"{where}{name}: Field required")


def _turns(messages):
    """Each role with its checked blocks. Neighbouring messages of one role are one turn."""
    for role, group in itertools.groupby(enumerate(messages), lambda numbered: numbered[1].get("role")):
        require(role in ("user", "assistant"), f'messages: Unexpected role "{role}".')
        yield role, [block for index, message in group for block in _blocks(message, f"messages.{index}.")]


def _blocks(message, where):
    _check_fields(message, {"role", "content"}, ("content",), where)
    content = message["content"]
    require(content, f"{where}content: all messages must have non-empty content")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for index, block in enumerate(blocks):
        kind = block.get("type")
        require(kind in BLOCK_FIELDS, f"{where}content.{index}: Input tag '{kind}' does not match any expected tag")
        _check_fields(block, BLOCK_FIELDS[kind], (), f"{where}content.{index}.{kind}.")
        if kind == "text":
            require(block["text"], "messages: text content blocks must be non-empty")
            require(block["text"].strip(), "messages: text content blocks must contain non-whitespace text")
    return blocks


def _read_user(blocks, unanswered, request):
    results = [block for block in blocks if block["type"] == "tool_result"]
    for result in results:
        call_id = result["tool_use_id"]
        require(call_id in unanswered, f"unexpected `tool_use_id` found in `tool_result` blocks: {call_id}.")
        text = text_of(result.get("content"))
        require(text or not result.get("is_error"), "tool_result: content cannot be empty if `is_error` is true")
        request.results.append(text)
    leading = {block.get("tool_use_id") for block in blocks[: len(unanswered)]}
    require(
        leading == set(unanswered),
        f"`tool_use` ids were found without `tool_result` blocks immediately after: {', '.join(unanswered)}.",
    )
    request.user += [block["text"] for block in blocks if block["type"] == "text"]


def _deltas(block):
    if block["type"] == "tool_use":
        for piece in ["", *pieces(block["input"].text)]:
            yield {"type": "input_json_delta", "partial_json": piece}
        return
    kind = block["type"]
    yield from ({"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind]))
    if kind == "thinking":
        yield {"type": "signature_delta", "signature": block["signature"]}
