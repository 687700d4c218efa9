"""A strict mock of OpenAI's Responses API. It stores nothing, like an account with zero data retention."""

import itertools
import json
from dataclasses import dataclass

from openai.types import responses as types
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from openai.types.responses.response_input_param import AdditionalTools, FunctionCallOutput
from support.strict import openai_errors
from support.strict.rules import check_tool_name, fields_of, has_all, only_known, require, signature, text_of
from support.strict.script import pieces

PARAMETERS = fields_of(ResponseCreateParamsStreaming) | {"client_metadata"}  # Codex CLI sends the last
ITEM_FIELDS = {
    "message": fields_of(types.ResponseOutputMessageParam),
    "reasoning": fields_of(types.ResponseReasoningItemParam) - {"status"},  # the type has it; the service refuses it
    "function_call": fields_of(types.ResponseFunctionToolCallParam),
    "function_call_output": fields_of(FunctionCallOutput),
    "custom_tool_call": fields_of(types.ResponseCustomToolCallParam) | {"status"},
    "custom_tool_call_output": fields_of(types.ResponseCustomToolCallOutputParam) | {"name"},
    "additional_tools": fields_of(AdditionalTools),
}
CALLS = ("function_call", "custom_tool_call")
RESULTS = ("function_call_output", "custom_tool_call_output")
INCOMPLETE_REASONS = {"length": "max_output_tokens", "filter": "content_filter"}


@dataclass
class Responses:
    """One model behind the Responses API."""

    reasons: bool = True
    open_reasoning: bool = False
    """As vLLM, it sends the reasoning itself, where OpenAI sends it encrypted, with a summary if asked."""

    kind = "openai-responses"
    path = "/responses"
    errors = openai_errors.ERRORS
    error_body = staticmethod(openai_errors.error_body)

    def __post_init__(self):
        self._numbers = itertools.count(1)
        self._reasoning = {}
        self._reasoning_id_before = {}

    def key_of(self, headers):
        return headers.get("api-key") or headers.get("authorization", "").removeprefix("Bearer ")

    def read(self, request):
        """Checks the request, and fills in what a script needs to know of it."""
        body = request.body
        self._check_parameters(body)
        request.system = body.get("instructions") or ""
        for index, tool in enumerate(body.get("tools") or ()):
            has_all(tool, ("type",), f"tools[{index}].")
            if tool["type"] == "function":
                has_all(tool, ("name",), f"tools[{index}].")
                only_known(tool, fields_of(types.FunctionToolParam), f"tools[{index}].")
                check_tool_name(tool["name"], f"tools[{index}].name")
            request.tools.append(tool.get("name", tool["type"]))
        items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        for index, item in enumerate(items):
            self._read_item(item, f"input[{index}].", request)
        self._check_order(items)
        request.turn = sum(by_model for by_model, _ in itertools.groupby(items, _is_the_models))

    def _check_parameters(self, body):
        has_all(body, ("model", "input"))
        only_known(body, PARAMETERS)
        only_known(body.get("stream_options") or {}, {"include_obfuscation"}, "stream_options.")
        require(not body.get("previous_response_id"), "Previous response not found.", param="previous_response_id")
        require(
            (body.get("max_output_tokens") or 16) >= 16,
            "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16.",
            param="max_output_tokens",
            code="integer_below_min_value",
        )
        output_format = (body.get("text") or {}).get("format") or {}
        if output_format.get("type") == "json_schema":
            has_all(output_format, ("name", "schema"), "text.format.")
        if self.open_reasoning:
            return
        for name in ("temperature", "top_p") if self.reasons else ("reasoning",):
            message = f"Unsupported parameter: '{name}' is not supported with this model."
            require(body.get(name) in (None, 1), message, param=name)
        require(
            self.reasons or "reasoning.encrypted_content" not in (body.get("include") or ()),
            "Encrypted content is not supported with this model.",
            param="include",
        )

    def _read_item(self, item, where, request):
        kind = item.get("type", "message")
        require(kind in ITEM_FIELDS, f"Invalid value: '{kind}'.", param=where + "type", code="invalid_value")
        only_known(item, ITEM_FIELDS[kind], where)
        if kind == "message":
            _read_message(item, where, request)
        elif kind == "function_call":
            has_all(item, ("call_id", "name", "arguments"), where)
            check_tool_name(item["name"], where + "name")
            require(isinstance(item["arguments"], str), f"Invalid type for '{where}arguments': expected a string.")
            require((item.get("id") or "fc").startswith("fc"), f"Invalid '{where}id': it must begin with 'fc'.")
        elif kind == "custom_tool_call":
            has_all(item, ("call_id", "name", "input"), where)
        elif kind == "additional_tools":
            request.tools += [tool.get("name", tool["type"]) for tool in item["tools"]]
        elif kind in RESULTS:
            has_all(item, ("call_id", "output"), where)
            request.results.append(text_of(item["output"]))
        elif self.open_reasoning:
            request.reasoning.append(text_of(item.get("content")))
        else:
            has_all(item, ("summary",), where)
            require(
                item.get("encrypted_content"),
                f"Item with id '{item.get('id')}' not found. Items are not persisted when `store` is set to false.",
                status=404,
            )
            require(
                item["encrypted_content"] in self._reasoning,
                f"The encrypted content for item {item.get('id')} could not be verified.",
                code="invalid_encrypted_content",
            )
            request.reasoning.append(self._reasoning[item["encrypted_content"]])

    def _check_order(self, items):
        ids = {item.get("id") for item in items}
        called = [item["call_id"] for item in items if item.get("type") in CALLS]
        answered = [item["call_id"] for item in items if item.get("type") in RESULTS]
        for call_id in called:
            require(call_id in answered, f"No tool output found for function call {call_id}.", param="input")
        for call_id in answered:
            require(call_id in called, f"No tool call found for function call output with call_id {call_id}.")
        for item, following in zip(items, [*items[1:], {}], strict=True):
            name = f"Item '{item.get('id')}' of type '{item.get('type')}'"
            if needed := self._reasoning_id_before.get(item.get("id")):
                require(needed in ids, f"{name} was provided without its required 'reasoning' item: '{needed}'.")
            if item.get("type") == "reasoning":
                require(_is_the_models(following), f"{name} was provided without its required following item.")

    def reply(self, turn, request):
        """The turn as a plain reply."""
        status = "incomplete" if turn.stop in INCOMPLETE_REASONS else "completed"
        output = []
        if turn.text:
            part = {"type": "output_text", "text": turn.text, "annotations": []}
            if turn.stop == "refusal":
                part = {"type": "refusal", "refusal": turn.text}
            output.append(self._item("msg", type="message", role="assistant", status=status, content=[part]))
        output += [self._call_item(call, status) for call in turn.calls]
        if turn.reasoning and self.reasons:
            reasoning = self._reasoning_item(turn.reasoning, request)
            if output and not self.open_reasoning:
                self._reasoning_id_before[output[0]["id"]] = reasoning["id"]
            output.insert(0, reasoning)
        usage = turn.usage
        return self._item("resp") | {
            "object": "response",
            "created_at": 1,
            "model": request.body["model"],
            "status": status,
            "error": None,
            "incomplete_details": {"reason": INCOMPLETE_REASONS[turn.stop]} if status == "incomplete" else None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.input,
                "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": 0},
                "output_tokens": usage.output,
                "output_tokens_details": {"reasoning_tokens": usage.reasoning},
                "total_tokens": usage.input + usage.output,
            },
        }

    def _item(self, prefix, **fields):
        return {"id": f"{prefix}_{next(self._numbers)}", **fields}

    def _call_item(self, call, status):
        fields = {"call_id": f"call_{next(self._numbers)}", "name": call.name, "status": status}
        if call.namespace:
            fields["namespace"] = call.namespace
        if call.custom:
            return self._item("ctc", type="custom_tool_call", input=call.text, **fields)
        return self._item("fc", type="function_call", arguments=call.text, **fields)

    def _reasoning_item(self, text, request):
        item = self._item("rs", type="reasoning", summary=[])
        if self.open_reasoning:
            return item | {"content": [{"type": "reasoning_text", "text": text}]}
        if (request.body.get("reasoning") or {}).get("summary"):
            item["summary"] = [{"type": "summary_text", "text": text}]
        self._reasoning[signature(text)] = text
        return item | {"encrypted_content": signature(text)}

    def events(self, reply, request):
        """The reply as a stream: the events of its content, and those that end it."""
        begun = reply | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        content = [_event("created", response=begun), _event("in_progress", response=begun)]
        for index, item in enumerate(reply["output"]):
            content.append(_event("output_item.added", output_index=index, item=_emptied(item)))
            content += [event | {"output_index": index, "item_id": item["id"]} for event in _item_events(item)]
            content.append(_event("output_item.done", output_index=index, item=item))
        return content, [_event(reply["status"], response=reply)]

    def error_inside(self, error, reply):
        """The error as a plain reply with status 200, and as the event that ends a stream."""
        details = {"code": error.code or "server_error", "message": error.message}
        failed = reply | {"status": "failed", "error": details, "output": [], "usage": None}
        return failed, _event("failed", response=failed)

    def frame(self, event, number):
        data = json.dumps(event | {"sequence_number": number}, ensure_ascii=False)
        return f"event: {event['type']}\ndata: {data}\n\n"


def _is_the_models(item):
    return item.get("role") == "assistant" or item.get("type") in ("reasoning", *CALLS)


def _read_message(item, where, request):
    has_all(item, ("role", "content"), where)
    role, content = item["role"], item["content"]
    require(role in ("assistant", "system", "developer", "user"), f"Invalid value: '{role}'.", param=where + "role")
    allowed = ("output_text", "refusal") if role == "assistant" else ("input_text", "input_image", "input_file")
    for part in content if isinstance(content, list) else ():
        message = f"Invalid value: '{part.get('type')}'. Supported values are: {allowed}."
        require(part.get("type") in allowed, message, param=where + "content", code="invalid_value")
    if role == "user":
        request.user.append(text_of(content))
    elif role != "assistant":
        request.system += text_of(content)


def _event(name, /, **fields):
    return {"type": f"response.{name}", **fields}


def _emptied(item):
    """The item as a stream announces it. The encrypted reasoning there is not yet whole."""
    empty = {"content": [], "summary": [], "arguments": "", "status": "in_progress", "encrypted_content": "partial"}
    return {name: empty.get(name, value) for name, value in item.items()}


def _item_events(item):
    if item["type"] == "function_call":
        yield from (_event("function_call_arguments.delta", delta=piece) for piece in pieces(item["arguments"]))
        yield _event("function_call_arguments.done", name=item["name"], arguments=item["arguments"])
    for part in item.get("summary", ()):
        yield from _part_events(part, "reasoning_summary_part", "reasoning_summary_text", {"summary_index": 0})
    for part in item.get("content", ()):
        yield from _part_events(part, "content_part", part["type"], {"content_index": 0})


def _part_events(part, part_name, text_name, place):
    key = "refusal" if part["type"] == "refusal" else "text"
    more = place | {"logprobs": []} if part["type"] == "output_text" else place
    yield _event(f"{part_name}.added", part=part | {key: ""}, **place)
    yield from (_event(f"{text_name}.delta", delta=piece, **more) for piece in pieces(part[key]))
    yield _event(f"{text_name}.done", **{key: part[key]}, **more)
    yield _event(f"{part_name}.done", part=part, **place)
