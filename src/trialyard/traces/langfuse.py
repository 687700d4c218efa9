"""Reads Langfuse's traces and observations, from its API, its UI's downloads or its blob storage exports.

The API and the UI spell keys in camel case, and blob storage in snake case.
"""

from collections.abc import Iterator
from contextlib import suppress

from pydantic import JsonValue

from trialyard.core.json import DECODER, Json, first, fix_surrogates, listed, mapping, moment, parsed, present, text
from trialyard.traces.conversation import short_values
from trialyard.traces.genai import CALL_ID_KEYS, TOOL_NAME_KEYS
from trialyard.traces.messages import is_chat_log
from trialyard.traces.otlp import ANY_CHILD, Span, hex_id
from trialyard.traces.payloads import (
    agent_attributes,
    is_result_of,
    model_attributes,
    request_messages,
    tool_attributes,
)

_TYPES = ("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL")
_TRACE_KEYS = ("htmlPath", "html_path", "bookmarked", "observations")
_OWN_NAMESPACES = ("gen_ai.", "llm.", "openinference.", "traceloop.", "ai.", "gcp.", "tool", "input.", "output.")
"""The original span's attributes that the observation's own fields replace."""


def is_langfuse(document: Json) -> bool:
    """Whether it is one trace or one observation."""
    if _is_observation(document):
        return True
    if "id" not in document or "timestamp" not in document:
        return False
    return not is_chat_log(document) and any(key in document for key in _TRACE_KEYS)


def _is_observation(document: Json) -> bool:
    return document.get("type") in _TYPES and "id" in document and ("traceId" in document or "trace_id" in document)


def read_langfuse(document: Json) -> Iterator[Span]:
    """One span for the observation, or for the trace without its observations. Raises ValueError with no trace id."""
    span = _observation(document) if _is_observation(document) else _trace(document)
    if not span.trace:
        raise ValueError("a Langfuse trace or observation has no trace id")
    yield span


def _trace(trace: Json) -> Span:
    start = moment(trace.get("timestamp")) or 0
    listed_ids = [hex_id(each, 16) for each in listed(trace.get("observations")) if isinstance(each, str)]
    return Span(
        trace=hex_id(trace.get("id")),
        id="trace",
        parent="",
        name=text(trace.get("name")),
        start=start,
        end=start,
        attributes=_context(trace) | agent_attributes(_decoded(trace.get("input")), _decoded(trace.get("output"))),
        children=listed_ids or [ANY_CHILD],
    )


def _observation(observation: Json) -> Span:
    start = moment(first(observation, "startTime", "start_time")) or 0
    parent = hex_id(first(observation, "parentObservationId", "parent_observation_id"), 16)
    failed = observation.get("level") == "ERROR"
    stated = parsed(first(observation, "toolCallNames", "tool_call_names", "toolCalls", "tool_calls"))
    return Span(
        trace=hex_id(first(observation, "traceId", "trace_id")),
        id=hex_id(observation.get("id"), 16),
        parent=parent,
        name=text(observation.get("name")),
        start=start,
        end=moment(first(observation, "endTime", "end_time")) or start,
        attributes=_context(observation) | _content(observation, is_root=not parent),
        error=text(first(observation, "statusMessage", "status_message")) if failed else None,
        stated_calls=len(stated) if isinstance(stated, list) and observation["type"] == "GENERATION" else None,
    )


def _context(record: Json) -> Json:
    """What rules can select by."""
    metadata = dict(mapping(parsed(record.get("metadata"))))
    original = mapping(metadata.pop("resourceAttributes", None)) | mapping(metadata.pop("attributes", None))
    named: Json = {
        "session.id": first(record, "sessionId", "session_id") or None,
        "user.id": first(record, "userId", "user_id") or None,
        "environment": record.get("environment"),
        "release": record.get("release"),
        "tags": ",".join(map(text, listed(record.get("tags")))) or None,
    }
    kept = {key: value for key, value in short_values(original).items() if not key.startswith(_OWN_NAMESPACES)}
    return {**kept, **short_values(metadata, "metadata."), **present(named)}


def _content(observation: Json, *, is_root: bool) -> Json:
    kind, name = observation["type"], text(observation.get("name"))
    sent, received = _decoded(observation.get("input")), _decoded(observation.get("output"))
    original = mapping(mapping(parsed(observation.get("metadata"))).get("attributes"))
    if kind == "GENERATION":
        return _generation(sent, received) | _tokens(observation)
    tool = text(first(original, *TOOL_NAME_KEYS))
    # Before it had a type for tools, Langfuse logged them as spans. An empty span only marks a stage of a call.
    has_content = sent is not None or received is not None or observation.get("level") == "ERROR"
    is_untyped_tool = kind == "SPAN" and has_content and (bool(tool) or is_result_of(name, received))
    if kind == "TOOL" or is_untyped_tool:
        name = tool or name.removeprefix("execute_tool ")
        return tool_attributes(name, sent, received, first(original, *CALL_ID_KEYS))
    if kind == "RETRIEVER":
        return tool_attributes(name, sent, received) | {"gen_ai.operation.name": "retrieval"}
    if kind == "AGENT" or (is_root and kind in ("SPAN", "CHAIN")):
        return agent_attributes(sent, received)
    return {"gen_ai.operation.name": "step"}


def _generation(request: JsonValue, reply: JsonValue) -> Json:
    """Langfuse's LangChain callback lists each tool's definition among the messages, as if a tool had said it."""
    messages: list[JsonValue] = []
    tools = list(listed(mapping(parsed(request)).get("tools")))
    for message in request_messages(request):
        fields = mapping(message)
        content = mapping(fields.get("content"))
        is_definition = "function" in content or "input_schema" in content
        if fields.get("role") == "tool" and is_definition and "tool_call_id" not in fields:
            tools.append(content)
        else:
            messages.append(message)
    return model_attributes(messages, reply, tools)


def _tokens(observation: Json) -> Json:
    usage = mapping(first(observation, "usageDetails", "usage_details")) or mapping(observation.get("usage"))
    return present(
        {
            "gen_ai.usage.input_tokens": first(observation, "inputUsage", "promptTokens") or usage.get("input"),
            "gen_ai.usage.output_tokens": first(observation, "outputUsage", "completionTokens") or usage.get("output"),
        }
    )


def _decoded(value: JsonValue) -> JsonValue:
    """A download holds an input or an output as JSON text, even one that was already text."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            return fix_surrogates(DECODER.decode(value), value)
    return value
