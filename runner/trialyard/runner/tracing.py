"""One OpenTelemetry trace an attempt, by the GenAI conventions of April 2026. All text in it is masked."""

import json
import os
import secrets
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import Span, SpanKind, StatusCode
from pydantic import JsonValue

from trialyard.core.json import text
from trialyard.core.masking import mask_field
from trialyard.core.stops import Stopped
from trialyard.traces.otlp import Span as Foreign

MAX_TEXT_CHARS = 4000

Attributes = Mapping[str, str | int | float | bool | tuple[str, ...] | None]


class _Ids(IdGenerator):
    """The SDK's own come from `random`, so any code that seeds it would repeat them."""

    def generate_span_id(self) -> int:
        return secrets.randbits(64) or 1

    def generate_trace_id(self) -> int:
        return secrets.randbits(128) or 1


def tracer_provider(version: str) -> TracerProvider:
    """Exports over OTLP/HTTP too where the usual variables name a receiver."""
    service = {"service.name": os.environ.get("OTEL_SERVICE_NAME", "trialyard"), "service.version": version}
    provider = TracerProvider(ALWAYS_ON, Resource.create(service), shutdown_on_exit=False, id_generator=_Ids())
    if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), 50_000, schedule_delay_millis=1000))
    return provider


class Trace:
    """An attempt's spans, and the time in each of its phases. `mask` is None where no text may be kept."""

    def __init__(
        self, provider: TracerProvider, mask: Callable[[str], str] | None, name: str, attributes: Attributes
    ) -> None:
        self._provider = provider
        self._tracer = provider.get_tracer("trialyard")
        self._mask = mask
        self.root = self._tracer.start_span(name, Context(), attributes=_known(attributes))
        self.id = trace.format_trace_id(self.root.get_span_context().trace_id) if self.root.is_recording() else None
        self.id = self.id or secrets.token_hex(16)  # OTEL_SDK_DISABLED leaves the trace empty
        self.phases: dict[str, float] = {}
        self.current = self.root
        """The phase that is under way, to which new spans belong."""
        self._spans = [self.root]

    @contextmanager
    def span(
        self,
        name: str,
        attributes: Attributes,
        *,
        kind: SpanKind = SpanKind.INTERNAL,
        parent: Span | None = None,
        started: float | None = None,
    ) -> Generator[Span]:
        """A span that notes the type of any error that ends it."""
        context = trace.set_span_in_context(parent or self.current, Context())
        span = self._tracer.start_span(name, context, kind, _known(attributes), start_time=_nanos(started))
        self._spans.append(span)
        try:
            yield span
        except BaseException as error:
            fail(span, error.stop.value if isinstance(error, Stopped) else type(error).__name__)
            raise
        finally:
            span.end()

    @contextmanager
    def phase(self, phase: str, name: str = "", attributes: Attributes | None = None) -> Generator[Span]:
        """A span below the root whose time is also recorded."""
        start = time.monotonic()
        try:
            with self.span(name or phase, attributes or {}) as self.current:
                yield self.current
        finally:
            self.current = self.root
            self.phases[phase] = round(self.phases.get(phase, 0) + time.monotonic() - start, 4)

    def adopt(self, foreign: Iterable[Foreign], parent: Span | None = None) -> None:
        """Copies in the spans that an agent's own code made, masked, so that they are stored and exported with ours."""
        by_id, copies = {span.id: span for span in foreign}, dict[str, Span]()

        def copy(span: Foreign, depth: int = 0) -> Span:
            if span.id not in copies:
                above = copy(by_id[span.parent], depth + 1) if span.parent in by_id and depth < 100 else parent
                context = trace.set_span_in_context(above or self.current, Context())
                attributes = {self.name(key): self._kept(key, value) for key, value in span.attributes.items()}
                made = self._tracer.start_span(
                    self.name(span.name), context, attributes=_known(attributes), start_time=_nanos(span.start)
                )
                if span.error is not None:
                    fail(made, "failed")
                made.end(_nanos(span.end))
                self._spans.append(copies.setdefault(span.id, made))
            return copies[span.id]

        for span in sorted(by_id.values(), key=lambda span: span.start):
            copy(span)

    def _kept(self, key: str, value: JsonValue) -> str | float | None:
        if isinstance(value, bool | int | float) and (key.startswith("gen_ai.usage") or len(str(value)) < 9):
            return value
        return self.text(text(value), name=key)

    def name(self, name: str) -> str:
        """What a span may hold of a name that an agent chose."""
        return self.text(name[:200]) or "withheld"

    def text(self, text: str, name: str = "") -> str | None:
        """What a span may hold of a task's or an agent's text, as the value of the attribute `name`."""
        if not self._mask:
            return None
        # Cut twice: masking is slow on long text, and the first cut may halve a secret.
        cut = mask_field(name, text[: 4 * MAX_TEXT_CHARS], self._mask)[:MAX_TEXT_CHARS]
        return f"{cut}[...]" if len(text) > MAX_TEXT_CHARS else cut

    def traceparent(self, span: Span | None = None) -> str:
        """The W3C header that makes other code's spans children of `span`, or of the current phase."""
        return f"00-{self.id}-{trace.format_span_id((span or self.current).get_span_context().span_id or 1)}-01"

    def finish(self, attributes: Attributes) -> bytes:
        """Ends the trace, and returns it as OTLP JSON."""
        note(self.root, attributes)
        self.root.end()
        spans = [_encode(span) for span in self._spans if isinstance(span, ReadableSpan)]
        own = {
            "resource": {"attributes": _pairs(self._provider.resource.attributes)},
            "scopeSpans": [{"scope": {"name": "trialyard"}, "spans": spans}],
        }
        return json.dumps({"format": 1, "resourceSpans": [own]}, separators=(",", ":")).encode()


def note(span: Span, attributes: Attributes) -> None:
    """Sets the attributes that are known."""
    span.set_attributes(_known(attributes))


def event(span: Span, name: str, attributes: Attributes) -> None:
    """Adds an event with the attributes that are known."""
    span.add_event(name, _known(attributes))


def fail(span: Span, kind: str) -> None:
    """Marks a span as failed."""
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)


def _nanos(seconds: float | None) -> int | None:
    return None if seconds is None else int(seconds * 1e9)


def _known(attributes: Attributes) -> dict[str, str | int | float | bool | tuple[str, ...]]:
    return {key: value for key, value in attributes.items() if value is not None}


def _encode(span: ReadableSpan) -> dict[str, object]:
    """Not by the SDK's protobuf encoder, whose JSON has ids in base64 where OTLP wants hex."""
    assert span.context
    events = [
        {"name": e.name, "timeUnixNano": str(e.timestamp), "attributes": _pairs(e.attributes)} for e in span.events
    ]
    return {
        "traceId": trace.format_trace_id(span.context.trace_id),
        "spanId": trace.format_span_id(span.context.span_id),
        "parentSpanId": trace.format_span_id(span.parent.span_id) if span.parent else "",
        "name": span.name,
        "kind": span.kind.value + 1,
        "startTimeUnixNano": str(span.start_time),
        "endTimeUnixNano": str(span.end_time or time.time_ns()),
        "attributes": _pairs(span.attributes),
        "events": events,
        "status": {"code": span.status.status_code.value},
    }


def _pairs(attributes: Mapping[str, object] | None) -> list[object]:
    return [{"key": key, "value": _value(value)} for key, value in (attributes or {}).items()]


def _value(value: object) -> dict[str, object]:
    match value:
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case tuple():
            return {"arrayValue": {"values": [_value(item) for item in value]}}  # pyright: ignore[reportUnknownVariableType, reportUnknownArgumentType]
        case _:
            return {"stringValue": str(value)}
