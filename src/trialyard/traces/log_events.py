"""Reads GenAI events that were sent as OpenTelemetry log records, and gives them back to their spans."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from trialyard.core.json import Json, first, mapping, moment, parsed, text
from trialyard.traces.otlp import Span, attributes_of, event_attributes, hex_id, plain_value

_TIMES = ("timeUnixNano", "time_unix_nano", "timestamp")
_OBSERVED_TIMES = ("observedTimeUnixNano", "observed_time_unix_nano", "observed_timestamp")
_RECORD_KEYS = frozenset((*_OBSERVED_TIMES, "timeUnixNano", "time_unix_nano", "severityNumber"))
_WHOLE_REQUEST = "gen_ai.client.inference.operation.details"


def is_log_record(document: Json) -> bool:
    """Whether it is one record, as OTLP JSON or an SDK's console exporter writes it."""
    return not _RECORD_KEYS.isdisjoint(document) and "messages" not in document


def read_log_record(record: Json) -> Iterator[Span]:
    """A stand-in for the record's span, if it is a GenAI event. Raises ValueError where nothing places it."""
    attributes = attributes_of(record)
    name = text(first(record, "eventName", "event_name") or attributes.get("event.name"))
    if not name.startswith("gen_ai."):
        return
    time = moment(first(record, *_TIMES)) or moment(first(record, *_OBSERVED_TIMES)) or 0
    span = Span(
        trace=hex_id(first(record, "traceId", "trace_id")),
        id=hex_id(first(record, "spanId", "span_id"), 16),
        parent="",
        name=name,
        start=time,
        end=time,
        attributes=attributes_of(record.get("resource")) | attributes,
        event={"name": name, "attributes": attributes | _body(record)},
    )
    if not (span.trace or span.conversation):
        raise ValueError(f"the event {name} has no trace id and no conversation id")
    yield span._replace(trace=span.trace or span.conversation)


def _body(record: Json) -> Json:
    body = record.get("body")
    if any(key.endswith(("Value", "_value")) for key in mapping(body)):
        body = plain_value(body)
    return mapping(parsed(body))


def with_log_events(spans: Iterable[Span]) -> list[Span]:
    """The spans, with the messages of their log events. Events whose span is not there make one."""
    whole: list[Span] = []
    events: defaultdict[tuple[str, str], list[Span]] = defaultdict(list)
    for span in spans:
        if span.event is None:
            whole.append(span)
        else:
            events[span.trace, span.id].append(span)
    if not events:
        return whole
    hosts = {(span.trace, span.id): span for span in whole}
    for key, own in events.items():
        requests = [_as_span(request) for request in _requests(own)]
        host = hosts.get(key)
        if host and len(requests) == 1:
            whole.append(host._replace(attributes=requests[0].attributes | host.attributes))
        else:
            whole += [span._replace(id=f"{span.id}.{place}", parent=span.id) for place, span in enumerate(requests)]
    return whole


def _requests(events: Sequence[Span]) -> list[list[Span]]:
    """One span's events, by the request that they are of. A request's messages come first, then its choices."""
    once = {(event.start or f"#{place}", json.dumps(event.event)): event for place, event in enumerate(events)}
    requests: list[list[Span]] = [[]]
    is_answered = False
    for event in sorted(once.values(), key=lambda event: event.start):
        if is_answered and event.name.endswith((".message", _WHOLE_REQUEST)):
            requests.append([])
            is_answered = False
        requests[-1].append(event)
        is_answered = is_answered or event.name in ("gen_ai.choice", _WHOLE_REQUEST)
    return requests


def _as_span(events: Sequence[Span]) -> Span:
    attributes = events[0].attributes | event_attributes([mapping(event.event) for event in events])
    return events[0]._replace(end=events[-1].end, attributes=attributes, event=None)
