"""Reads a trace as Jaeger's UI and its `/api/traces` write it. Its tags are the span's attributes."""

from collections.abc import Iterator

from pydantic import JsonValue

from trialyard.core.json import Json, first, mapping, number, objects, text
from trialyard.traces.otlp import Span, event_attributes, hex_id

_MICROSECOND = 1e-6


def is_jaeger_span(document: Json) -> bool:
    """Whether it is one span, in a trace or, as Jaeger's stores keep them, by itself."""
    return "operationName" in document and "spanID" in document


def is_jaeger(document: Json) -> bool:
    """Whether it is one trace or one span."""
    return is_jaeger_span(document) or any(map(is_jaeger_span, objects(document.get("spans"))))


def read_jaeger(document: Json) -> Iterator[Span]:
    """The spans, each with its process's tags. Raises ValueError where one has no trace id."""
    processes = mapping(document.get("processes"))
    for span in [document] if is_jaeger_span(document) else objects(document.get("spans")):
        trace = hex_id(span.get("traceID") or document.get("traceID"))
        if not trace:
            raise ValueError("a Jaeger span has no traceID")
        process = mapping(span.get("process") or processes.get(text(span.get("processID"))))
        resource = {"service.name": process.get("serviceName")} | _tags(process.get("tags"))
        tags = _tags(span.get("tags")) | mapping(span.get("tag"))
        start = (number(span.get("startTime")) or 0) * _MICROSECOND
        failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
        yield Span(
            trace=trace,
            id=hex_id(span.get("spanID"), 16),
            parent=hex_id(_parent(span), 16),
            name=text(span.get("operationName")),
            start=start,
            end=start + (number(span.get("duration")) or 0) * _MICROSECOND,
            attributes=resource | event_attributes([_event(log) for log in objects(span.get("logs"))]) | tags,
            error=text(tags.get("otel.status_description")) if failed else None,
        )


def _tags(tags: JsonValue) -> Json:
    return {text(tag.get("key")): tag.get("value") for tag in objects(tags)}


def _parent(span: Json) -> JsonValue:
    references = (ref for ref in objects(span.get("references")) if ref.get("refType") == "CHILD_OF")
    return next((ref.get("spanID") for ref in references), span.get("parentSpanID"))


def _event(log: Json) -> Json:
    fields = _tags(log.get("fields"))
    return {"name": first(fields, "event", "event.name"), "attributes": fields}
