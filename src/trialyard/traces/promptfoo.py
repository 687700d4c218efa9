"""Reads one result in promptfoo's output as a conversation: its prompt, and what the provider returned."""

from pydantic import JsonValue

from trialyard.core.json import Json, first, listed, mapping, objects, parsed, text
from trialyard.traces.conversation import Conversation
from trialyard.traces.messages import is_message, read_logs
from trialyard.traces.payloads import reply_messages


def is_promptfoo_result(document: Json) -> bool:
    """Whether it is one row of the results."""
    return "success" in document and "provider" in document and ("testCase" in document or "vars" in document)


def read_promptfoo_result(result: Json) -> Conversation:
    """The result's conversation. promptfoo may never see an agent's calls, so one that shows none hides them."""
    prompt = mapping(result.get("prompt")).get("raw")
    sent = listed(parsed(prompt))
    if not any(map(is_message, sent)):
        sent = [{"role": "user", "content": prompt}]
    response = mapping(result.get("response"))
    reported = [
        part for call in objects(mapping(response.get("metadata")).get("toolCalls")) for part in _call_messages(call)
    ]
    log: Json = {
        "id": result.get("id"),
        "messages": [*sent, *reported],
        "response": {"output": reply_messages(response.get("output"))},
        **{key: result.get(key) for key in ("provider", "vars", "success")},
    }
    return read_logs([log]).with_ending().with_hidden_calls()


def _call_messages(call: Json) -> list[JsonValue]:
    """A call that a provider for an agent SDK reports, with its result."""
    messages: list[JsonValue] = [{"role": "assistant", "tool_calls": [call]}]
    output = first(call, "output", "result")
    if output is not None:
        told: Json = {"tool_call_id": call.get("id"), "content": text(output), "is_error": call.get("is_error")}
        messages.append({"role": "tool", **told})
    return messages
