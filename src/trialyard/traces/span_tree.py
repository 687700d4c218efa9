"""The spans of one conversation, in order and with their parents."""

from collections import Counter
from collections.abc import Iterable, Iterator

from trialyard.traces.otlp import Span

_MAX_DEPTH = 200


class SpanTree:
    """Spans by trace and then by time. A span that was sent twice counts once, with all that either copy holds."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._by_id: dict[tuple[str, str], Span] = {}
        began: dict[str, float] = {}
        for place, span in enumerate(spans):
            key = (span.trace, span.id or str(place))
            if earlier := self._by_id.get(key):
                span = span._replace(attributes=earlier.attributes | span.attributes)
            self._by_id[key] = span
            if span.start:
                began[span.trace] = min(began.get(span.trace, span.start), span.start)
        for key, span in self._by_id.items():
            if not span.start:
                start = began.setdefault(span.trace, 0)
                self._by_id[key] = span._replace(start=start, end=start)
        self._sizes = Counter(trace for trace, _ in self._by_id)
        self.spans = sorted(
            self._by_id.values(), key=lambda s: (began[s.trace], s.trace, s.start, len([*self.above(s)]))
        )

    def has(self, trace: str, span_id: str) -> bool:
        """Whether that span is among them."""
        return (trace, span_id) in self._by_id

    def size(self, trace: str) -> int:
        """The number of spans in a trace."""
        return self._sizes[trace]

    def above(self, span: Span) -> Iterator[Span]:
        """Its parent, that one's parent, and so on."""
        for _ in range(_MAX_DEPTH):
            parent = self._by_id.get((span.trace, span.parent))
            if parent is None:
                return
            yield parent
            span = parent

    def innermost(self, spans: list[Span]) -> list[Span]:
        """Those that have none of the others under them. Several libraries may each wrap one request in a span."""
        outer = {(above.trace, above.id) for span in spans for above in self.above(span)}
        return [span for span in spans if (span.trace, span.id) not in outer]
