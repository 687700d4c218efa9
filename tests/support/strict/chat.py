"""A strict mock of Chat Completions, with the ways in which the services that speak it differ."""

import itertools
import json
from dataclasses import dataclass, field
from typing import Literal

from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from support.strict import openai_errors
from support.strict.rules import Refused, check_tool_name, fields_of, has_all, only_known, require, signature, text_of
from support.strict.script import pieces

PARAMETERS = fields_of(CompletionCreateParamsStreaming)
FINISH_REASONS = {"length": "length", "filter": "content_filter", "error": "error", "abort": "abort"}


@dataclass
class Chat:
    """One service that speaks Chat Completions."""

    refuses: dict[str, str] = field(default_factory=dict)
    """Parameters that it does not take, with what it says of each."""
    any_parameter: bool = False
    refusal_status: int = 400
    pinned_temperature: bool = False
    reasoning_in: Literal["reasoning_content", "reasoning", "think_tags", "closing_tag", "nowhere"] = "nowhere"
    wants_reasoning_back: bool = False
    signs_calls: bool = False
    """As Gemini, which also sends each call whole, with no index, and ends such a turn with `stop`."""
    parses_arguments: bool = False
    """Its chat template reads the arguments of earlier calls as JSON."""
    closed_messages: bool = False
    """It refuses fields of a message that it does not know."""
    always_counts: bool = False
    """It ends a stream with the usage, unasked."""

    kind = "openai"
    path = "/chat/completions"
    errors = openai_errors.ERRORS
    error_body = staticmethod(openai_errors.error_body)

    def __post_init__(self):
        self._numbers = itertools.count(1)
        self._reasoning_by_call = {}

    def key_of(self, headers):
        return headers.get("api-key") or headers.get("authorization", "").removeprefix("Bearer ")

    def read(self, request):
        """Checks the request, and fills in what a script needs to know of it."""
        self._check_parameters(request.body)
        for index, tool in enumerate(request.body.get("tools") or ()):
            has_all(tool, ("type", "function"), f"tools[{index}].")
            check_tool_name(tool["function"]["name"], f"tools[{index}].function.name")
            request.tools.append(tool["function"]["name"])
        unanswered = []
        for index, message in enumerate(request.body["messages"]):
            role, where = message.get("role"), f"messages[{index}]."
            if role == "tool":
                has_all(message, ("tool_call_id", "content"), where)
                require(
                    message["tool_call_id"] in unanswered,
                    "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'.",
                )
                unanswered.remove(message["tool_call_id"])
                request.results.append(text_of(message["content"]))
                continue
            _require_answered(unanswered)
            if role == "assistant":
                unanswered = self._read_assistant(message, where, request)
                continue
            require(role in ("system", "developer", "user"), f"Invalid value: '{role}'.", param=where + "role")
            has_all(message, ("content",), where)
            if role == "user":
                request.user.append(text_of(message["content"]))
            else:
                request.system += text_of(message["content"])
        _require_answered(unanswered)

    def _check_parameters(self, body):
        has_all(body, ("model", "messages"))
        for name, message in self.refuses.items():
            require(name not in body, message, status=self.refusal_status, param=name, code="unsupported_parameter")
        if not self.any_parameter:
            only_known(body, PARAMETERS)
        for name in ("messages", "tools"):
            require(body.get(name) != [], f"Invalid '{name}': empty array.", param=name, code="empty_array")
        for name in ("tool_choice", "parallel_tool_calls"):
            require(name not in body or "tools" in body, f"'{name}' is only allowed when 'tools' are specified.")
        require(
            body.get("stream") or not body.get("stream_options"),
            "The 'stream_options' parameter is only allowed when 'stream' is enabled.",
            param="stream_options",
        )
        require(
            not {"max_tokens", "max_completion_tokens"} <= body.keys(),
            "Setting 'max_tokens' and 'max_completion_tokens' at the same time is not supported.",
            param="max_tokens",
            code="invalid_parameter_combination",
        )
        temperature = body.get("temperature")
        require(
            not self.pinned_temperature or temperature in (None, 1),
            f"Unsupported value: 'temperature' does not support {temperature} with this model. "
            "Only the default (1) value is supported.",
            param="temperature",
            code="unsupported_value",
        )

    def _read_assistant(self, message, where, request):
        """The ids of the calls that the message makes."""
        request.turn += 1
        calls = message.get("tool_calls")
        require(calls != [], f"Invalid '{where}tool_calls': empty array.", code="empty_array")
        said = message.get("content") is not None or message.get("refusal")
        require(calls or said, "Invalid value for 'content': expected a string, got null.", param=where + "content")
        if self.closed_messages:
            for name in message.keys() - {"role", "content", "tool_calls"}:
                raise Refused(f"{where}{name}: Extra inputs are not permitted", status=self.refusal_status)
        if reasoning := message.get(self.reasoning_in):
            request.reasoning.append(reasoning)
        for index, call in enumerate(calls or ()):
            self._check_call(call, f"{where}tool_calls[{index}].")
        if calls and self.wants_reasoning_back:
            require(
                reasoning == self._reasoning_by_call.get(calls[0]["id"], reasoning) and reasoning is not None,
                "The `reasoning_content` in the thinking mode must be passed back to the API.",
            )
        if calls and self.signs_calls:
            require(
                calls[0].get("extra_content") == _signed(calls[0]["id"]),
                "Function call is missing a thought_signature in functionCall parts.",
            )
        return [call["id"] for call in calls or ()]

    def _check_call(self, call, where):
        has_all(call, ("id", "type", "function"), where)
        require(call["type"] == "function", f"Invalid value: '{call['type']}'.", param=where + "type")
        has_all(call["function"], ("name", "arguments"), where + "function.")
        arguments = call["function"]["arguments"]
        require(isinstance(arguments, str), f"Invalid type for '{where}function.arguments': expected a string.")
        if not self.any_parameter:
            check_tool_name(call["function"]["name"], where + "function.name")
        if self.parses_arguments:
            try:
                json.loads(arguments)
            except ValueError as error:
                raise Refused(str(error)) from None

    def reply(self, turn, request):
        """The turn as a plain reply."""
        message = {"role": "assistant", "content": turn.text or None}
        if turn.stop == "refusal":
            message |= {"content": None, "refusal": turn.text}
        if self.reasoning_in in ("reasoning", "reasoning_content"):
            message[self.reasoning_in] = turn.reasoning
        elif turn.reasoning and self.reasoning_in != "nowhere":
            opening = "<think>\n" if self.reasoning_in == "think_tags" else ""
            cut_while_reasoning = turn.stop == "length" and not turn.text
            closing = "" if cut_while_reasoning else "\n</think>\n\n"
            message["content"] = opening + turn.reasoning + closing + turn.text
        finish_reason = "stop"
        if turn.calls:
            message["tool_calls"] = [self._call(call, turn) for call in turn.calls]
            if self.signs_calls:
                first = message["tool_calls"][0]
                first["extra_content"] = _signed(first["id"])
            else:
                finish_reason = "tool_calls"
        usage = turn.usage
        return {
            "id": f"chatcmpl-{next(self._numbers)}",
            "object": "chat.completion",
            "created": 1,
            "model": request.body["model"],
            "choices": [
                {"index": 0, "message": message, "finish_reason": FINISH_REASONS.get(turn.stop, finish_reason)}
            ],
            "usage": {
                "prompt_tokens": usage.input,
                "completion_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
                "prompt_tokens_details": {"cached_tokens": usage.cached},
                "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
            },
        }

    def _call(self, call, turn):
        call_id = f"call{next(self._numbers):05}"
        self._reasoning_by_call[call_id] = turn.reasoning
        return {"id": call_id, "type": "function", "function": {"name": call.name, "arguments": call.text}}

    def events(self, reply, request):
        """The reply as a stream: the events of its content, and those that end it."""
        (choice,) = reply["choices"]
        head = {key: reply[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}

        def chunk(delta, finish_reason=None):
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

        content = [chunk(delta) for delta in self._deltas(choice["message"])]
        ending = [chunk({}, choice["finish_reason"])]
        if self.always_counts:
            ending[0]["usage"] = reply["usage"]
        elif (request.body.get("stream_options") or {}).get("include_usage"):
            ending.append(head | {"choices": [], "usage": reply["usage"]})
        return content, [*ending, "[DONE]"]

    def _deltas(self, message):
        yield {"role": "assistant", "content": ""}
        for name in ("reasoning_content", "reasoning", "content", "refusal"):
            for piece in pieces(message.get(name) or ""):
                yield {"content": None, name: piece}
        if message.get("reasoning_content") == "":
            yield {"reasoning_content": ""}
        for index, call in enumerate(message.get("tool_calls", ())):
            if self.signs_calls:
                yield {"role": "assistant", "tool_calls": [call]}
                continue
            function = call["function"]
            yield {"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]}
            for piece in pieces(function["arguments"]):
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}

    def error_inside(self, error, reply):
        """The error as a plain reply with status 200, and as the event that ends a stream. Both are OpenRouter's."""
        body = {"error": {"code": error.status, "message": error.message}}
        choice = {"index": 0, "delta": {"content": ""}, "finish_reason": "error"}
        return body, body | {"id": reply["id"], "object": "chat.completion.chunk", "choices": [choice]}

    def frame(self, event, number):
        return f"data: {event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)}\n\n"


def _require_answered(unanswered):
    require(
        not unanswered,
        "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. "
        f"The following tool_call_ids did not have response messages: {', '.join(unanswered)}",
    )


def _signed(call_id):
    return {"google": {"thought_signature": signature(call_id)}}
