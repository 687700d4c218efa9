"""Reads the inputs and outputs that a tracing service logs as they were, into GenAI and OpenInference attributes."""

import ast
import json
import warnings

from pydantic import JsonValue

from trialyard.core.json import Json, content_text, first, listed, mapping, objects, parsed, present, text
from trialyard.traces.messages import is_message
from trialyard.traces.tool_blocks import tool_parts

_MAX_LITERAL_CHARS = 20_000
_REQUEST_KEYS = ("messages", "contents", "input", "prompt", "prompts", "new_message")


def request_messages(request: JsonValue) -> list[JsonValue]:
    """What a model was sent: a text, messages, or a provider's request that holds them."""
    request = parsed(request)
    if isinstance(request, dict) and not is_message(request):
        request = mapping(request.get("kwargs")) or request
        system = first(request, "system", "instructions")
        opening: list[JsonValue] = [{"role": "system", "content": system}] if system else []
        return opening + _first_batch(first(request, *_REQUEST_KEYS))
    return _first_batch(request)


def _first_batch(messages: JsonValue) -> list[JsonValue]:
    """LangChain logs a list of conversations, and a message may be a pair of its role and its text."""
    items = listed(messages)
    if items and isinstance(items[0], list) and objects(items[0]):
        items = items[0]
    return [_from_pair(item) for item in items]


def _from_pair(item: JsonValue) -> JsonValue:
    if isinstance(item, list) and len(item) == 2:
        return {"role": item[0], "content": item[1]}
    return item


def reply_messages(reply: JsonValue) -> list[JsonValue]:
    """What a model answered: a text, messages, calls, or a provider's response that holds them."""
    value = parsed(reply)
    if isinstance(value, list):
        holds_parts = any(is_message(item) or "message" in item or tool_parts(item) for item in objects(value))
        return value if holds_parts else [content_text(value)]
    if not isinstance(value, dict) or is_message(value):
        return listed(value)
    if choices := first(value, "choices", "generations", "candidates"):
        return [_choice(choice) for choice in _first_batch(choices)[:1]]
    if value.keys() & {"message", "tool_calls", "toolCalls", "function_call", "content"}:
        return [_choice(value)]
    inner = first(value, "messages", "output", "outputs")
    if inner is not None:
        return reply_messages(inner)
    return [text(reply)] if value else []


def _choice(choice: JsonValue) -> JsonValue:
    """Gemini keeps a choice's message under `content`."""
    content = mapping(choice).get("content")
    return content if "parts" in mapping(content) else choice


def model_attributes(request: JsonValue, reply: JsonValue, tools: JsonValue = None) -> Json:
    """The attributes of a span in which a model was asked."""
    return present(
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": request_messages(request) or None,
            "gen_ai.output.messages": reply_messages(reply) or None,
            "gen_ai.tool.definitions": tools or mapping(parsed(request)).get("tools"),
        }
    )


def agent_attributes(asked: JsonValue, answered: JsonValue) -> Json:
    """The attributes of a span that is the agent as a whole."""
    messages = request_messages(asked)
    if any(map(is_message, messages)):
        output = _main_text(answered)
        replies = reply_messages(output if isinstance(output, str) else answered)
        talk: Json = {"gen_ai.input.messages": messages, "gen_ai.output.messages": replies or None}
        return present(talk) | {"gen_ai.operation.name": "invoke_agent"}
    question = _main_text(asked)
    if not isinstance(question, str):
        return {"gen_ai.operation.name": "chain"}
    return present({"gen_ai.operation.name": "chain", "input.value": question, "output.value": _main_text(answered)})


def _main_text(value: JsonValue) -> JsonValue:
    """The text, where a function's arguments or its return value come down to one."""
    value = parsed(value)
    if not isinstance(value, dict) or is_message(value):
        return value
    if value.keys() == {"args", "kwargs"}:
        return _main_text(value["kwargs"] or next(iter(listed(value["args"])), None))
    if len(value) == 1:
        return next(iter(value.values()))
    return first(value, "answer", "output", "result", "response", "input", "question", "query", "prompt", "message")


def is_result_of(tool: str, output: JsonValue) -> bool:
    """Whether the output is LangChain's message for a result of that tool."""
    message = _tool_message(parsed(output))
    return "tool_call_id" in message and message.get("name") == tool


def tool_attributes(name: str, arguments: JsonValue, output: JsonValue, call_id: JsonValue = None) -> Json:
    """The attributes of a span in which a tool ran."""
    result = _only(parsed(output), "output")
    message = _tool_message(result)
    if "tool_call_id" in message:
        result = content_text(message.get("content"))
    elif isinstance(output, str):
        result = output
    return present(
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call_id or message.get("tool_call_id"),
            "input.value": _arguments(arguments),
            "output.value": result,
            "error.type": "failed" if "tool_call_id" in message and message.get("status") == "error" else None,
        }
    )


def _tool_message(value: JsonValue) -> Json:
    message = mapping(value)
    return mapping(message.get("kwargs")) or message


def _only(value: JsonValue, key: str) -> JsonValue:
    return value[key] if isinstance(value, dict) and value.keys() == {key} else value


def _arguments(logged: JsonValue) -> JsonValue:
    """A tool's arguments, out of the wrappers that decorators and callbacks put round them."""
    value = parsed(logged)
    if isinstance(value, dict) and value.keys() == {"args", "kwargs"} and not value["args"]:
        return value["kwargs"]
    inner = _python_literal(parsed(_only(value, "input")))
    return inner if isinstance(inner, dict) else value


def _python_literal(value: JsonValue) -> JsonValue:
    """LangChain's callbacks log a tool's arguments as Python prints them."""
    if not (isinstance(value, str) and value.startswith("{'") and len(value) <= _MAX_LITERAL_CHARS):
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            return parsed(json.dumps(ast.literal_eval(value)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return value
