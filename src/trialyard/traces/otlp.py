"""One form for spans, whether OTLP JSON, a Tempo export or an OpenTelemetry SDK's own JSON spelt them."""

import base64
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import JsonValue

from trialyard.core.json import Json, first, listed, mapping, moment, number, objects, parsed, text

BATCH_KEYS = ("resourceSpans", "resource_spans", "batches")
SCOPE_KEYS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
ANY_CHILD = "*"
"""Stands for the spans under a summary of a trace, which does not list them."""
_PLAIN_ID = re.compile(r"[0-9a-f]+")
_CONVERSATION_KEYS = ("gen_ai.conversation.id", "session.id", "conversation.id", "gen_ai.session.id")


class Span(NamedTuple):
    """One span, in whichever format it came. Ids are lower-case hex and times are seconds."""

    trace: str
    id: str
    parent: str
    name: str
    start: float
    end: float
    attributes: Json
    error: str | None = None
    """The message of its status, where that is an error."""
    event: Json | None = None
    """Set where it stands for one log event of the span with its id, as `log_events` reads them."""
    children: Sequence[str] | None = None
    """Set where its export says what ran under it: their ids, or `ANY_CHILD`."""
    stated_calls: int | None = None
    """How many tool calls its export says that the model asked for in it."""

    @property
    def conversation(self) -> str:
        """The conversation that it says it belongs to."""
        return text(first(self.attributes, *_CONVERSATION_KEYS))


def is_span(document: Json) -> bool:
    """Whether it is one span."""
    return "name" in document and bool(first(mapping(document.get("context")) or document, "spanId", "span_id"))


def otlp_spans(document: Json) -> Iterator[Span]:
    """The spans of one OTLP JSON export request, each with its resource's attributes."""
    for batch in map(mapping, listed(first(document, *BATCH_KEYS))):
        resource = attributes_of(batch.get("resource"))
        for scope in map(mapping, listed(first(batch, *SCOPE_KEYS))):
            for span in (read_span(mapping(span)) for span in listed(scope.get("spans"))):
                yield span._replace(attributes=resource | span.attributes)


def read_span(span: Json) -> Span:
    """One span of OTLP JSON or of an SDK's own. Raises ValueError where it has no trace id."""
    context, status = mapping(span.get("context")) or span, mapping(span.get("status"))
    parent = first(span, "parentSpanId", "parent_span_id", "parent_id") or mapping(span.get("parent")).get("span_id")
    trace = hex_id(first(context, "traceId", "trace_id"))
    if not trace:
        raise ValueError("a span has no trace id")
    start = moment(first(span, "startTimeUnixNano", "start_time_unix_nano", "start_time")) or 0
    failed = text(first(status, "code", "status_code")).lower() in ("2", "error", "status_code_error")
    return Span(
        trace=trace,
        id=hex_id(first(context, "spanId", "span_id"), 16),
        parent=hex_id(parent, 16),
        name=text(span.get("name")),
        start=start,
        end=moment(first(span, "endTimeUnixNano", "end_time_unix_nano", "end_time")) or start,
        attributes=attributes_of(span.get("resource"))
        | event_attributes(objects(first(span, "events", "span_events")))
        | attributes_of(span),
        error=text(first(status, "message", "description")) if failed else None,
    )


def hex_id(value: JsonValue, digits: int = 32) -> str:
    """An id as hex, whether it came as a number, as base64, with dashes or without its leading zeros."""
    if isinstance(value, int):
        return f"{value:0{digits}x}" if value else ""
    spelt = text(value).strip()
    if len(spelt) == digits and _PLAIN_ID.fullmatch(spelt):
        return spelt if spelt.strip("0") else ""
    if re.fullmatch(r"[A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{11}=", spelt):
        return base64.b64decode(spelt).hex()
    bare = spelt.lower().removeprefix("0x").replace("-", "")
    if not _PLAIN_ID.fullmatch(bare):
        return spelt
    return bare.zfill(digits) if bare.strip("0") else ""


def attributes_of(holder: JsonValue) -> Json:
    """The attributes of a span, an event or a resource, as plain values."""
    attributes = mapping(holder).get("attributes")
    return attributes if isinstance(attributes, dict) else _pairs(attributes)


def _pairs(pairs: JsonValue) -> Json:
    return {text(pair.get("key")): plain_value(pair.get("value")) for pair in map(mapping, listed(pairs))}


def plain_value(value: JsonValue) -> JsonValue:
    """An OTLP `AnyValue` without the object that names its type."""
    if not isinstance(value, dict):
        return value
    kind, inner = next(iter(value.items()), ("", None))
    if kind.startswith("array"):
        return [plain_value(item) for item in listed(mapping(inner).get("values"))]
    if kind.startswith("kvlist"):
        return _pairs(mapping(inner).get("values"))
    return int(text(inner)) if kind.startswith("int") and number(inner) is not None else inner


def event_attributes(events: Sequence[Json]) -> Json:
    """A span's GenAI events as its attributes. Older conventions put each message in an event."""
    found: Json = {}
    for place, event in enumerate(events):
        name, attributes = text(first(event, "name", "event_name")), attributes_of(event)
        attributes = mapping(parsed(attributes.get("gen_ai.event.content"))) or attributes
        if role := re.fullmatch(r"gen_ai\.(\w+)\.message", name):
            found[f"gen_ai.prompt.{place}"] = {"role": role[1]} | attributes
        elif name == "gen_ai.choice":
            found[f"gen_ai.completion.{place}"] = {"content": attributes.get("message")} | attributes
        elif name.startswith("gen_ai."):
            found |= attributes
    return found
