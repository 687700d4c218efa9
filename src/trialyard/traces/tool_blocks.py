"""Reads a tool call or its result from one block of a message, as each provider and library spells it."""

import re

from pydantic import JsonValue

from trialyard.core.json import Json, content_text, first, mapping, text
from trialyard.traces.calls import Call, Result

_CALLS = (
    *("tool_call", "function_call", "custom_tool_call", "server_tool_call"),  # GenAI, OpenAI, LangChain
    *("tool_use", "server_tool_use", "mcp_tool_use"),  # Anthropic
    *("tool-call", "functionCall", "toolUse"),  # Vercel, Gemini, Bedrock
)
_RESULTS = (
    *("tool_call_response", "function_call_output", "function_response", "server_tool_result"),
    *("tool_result", "tool-result", "functionResponse", "toolResult"),
)
_RESULT_ENDINGS = ("_tool_result", "_call_output", "_call_response")
_UNTYPED = ("function_call", "function_response", "functionCall", "functionResponse", "toolUse", "toolResult")
_BUILT_IN_CALLS = (
    *("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call"),
    *("computer_call", "local_shell_call", "shell_call", "apply_patch_call"),
)
"""Items of OpenAI's Responses API. Most name their tool by their type, and some hold their own result."""
_ITEM_STATUSES = ("completed", "in_progress", "incomplete", "failed")
_LIKE_A_CALL = re.compile(r"(tool|function).?(call|use|request|invocation)|^tool$", re.IGNORECASE)
_LIKE_A_RESULT = re.compile(r"result|response|output", re.IGNORECASE)


def is_tool_block(block: Json) -> bool:
    """Whether its type is that of a call or a result."""
    kind = block.get("type")
    if not isinstance(kind, str):
        return False
    return kind in _CALLS or kind in _RESULTS or kind.endswith(_RESULT_ENDINGS) or _is_built_in_call(block, kind)


def tool_parts(block: Json) -> list[Call | Result]:
    """The call or the result that the block is. Empty where it is neither."""
    kind = text(block.get("type"))
    if kind == "text":
        return []
    kind = kind or next((key for key in _UNTYPED if block.get(key)), "")
    if kind == "function" and _is_openai_call(block):
        return [read_call(block)]
    if _is_built_in_call(block, kind):
        return [_built_in_call(block, kind)]
    if kind == "tool-invocation" or ("state" in block and "toolCallId" in block):
        return [read_call_with_result(mapping(block.get("toolInvocation")) or block)]
    block = mapping(block.get(kind)) or block
    if kind in _RESULTS or kind.endswith(_RESULT_ENDINGS):
        return [read_result(block, first(block, "response", "result", "output", "content"))]
    is_untyped_call = "tool.name" in block or (not kind and "toolName" in block)
    # A spelling that is not known is still a call. If its name cannot be read, the conversation says so.
    is_other_call = kind and _LIKE_A_CALL.search(kind) and not _LIKE_A_RESULT.search(kind)
    return [read_call(block)] if kind in _CALLS or is_untyped_call or is_other_call else []


def read_call_with_result(part: Json) -> Call:
    """A call that holds its own result. In the UI messages of Vercel's AI SDK, only its type may name the tool."""
    call = read_call(part)
    kind = text(part.get("type"))
    if not call.name and kind.startswith("tool-"):
        call.name = kind.removeprefix("tool-")
    result = first(part, "output", "result", "errorText")
    if result is not None:
        call.result = text(result)
    if part.get("state") == "output-error":
        call.error = "failed"
    return call


def read_call(call: Json) -> Call:
    """A call, from a block or from an entry in a message's list of calls."""
    function = mapping(first(call, "function", "custom")) or call
    # Inspect's `function` is the name.
    name = first(function, "name", "tool.name", "toolName", "tool_name", "function_name", "function", "tool")
    arguments = first(function, "arguments", "args", "input", "tool.args")
    call_id = first(call, "call_id", "toolCallId", "toolUseId", "id")
    return Call("" if isinstance(name, dict | list) else text(name), text(call_id), arguments)


def read_result(source: Json, content: JsonValue) -> Result:
    """A result, from a block or from a tool's own message."""
    error = source.get("error")
    failed = first(source, "is_error", "isError") is True or source.get("status") == "error" or bool(error)
    call_id = first(source, "tool_call_id", "tool_use_id", "call_id", "toolCallId", "toolUseId", "id")
    told = content_text(content) or text(mapping(error).get("message"))
    return Result(told, text(call_id), text(first(source, "name", "toolName")), failed)


def _is_openai_call(block: Json) -> bool:
    """A tool's definition has the same type, and parameters in place of arguments."""
    return "arguments" in mapping(block.get("function"))


def _is_built_in_call(item: Json, kind: str) -> bool:
    """The API keeps gaining such tools, so a newer one is known by the form that all have."""
    if not kind.endswith("_call") or kind in _CALLS:
        return False
    return kind in _BUILT_IN_CALLS or ("id" in item and item.get("status") in _ITEM_STATUSES)


def _built_in_call(item: Json, kind: str) -> Call:
    arguments = first(item, "arguments", "action", "operation")
    if arguments is None:
        arguments = {key: item[key] for key in ("queries", "code") if key in item}
    result = first(item, "output", "outputs", "results", "error")
    return Call(
        name=text(item.get("name")) or kind.removesuffix("_call"),
        id=text(first(item, "call_id", "id")),
        arguments=arguments,
        result=None if result is None else text(result),
        error="failed" if item.get("error") or item.get("status") == "failed" else None,
    )
