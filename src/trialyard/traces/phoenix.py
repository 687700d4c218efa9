"""Reads spans as Arize Phoenix exports them: from its REST API, its `px` command or a data frame saved as JSON."""

from collections import defaultdict
from collections.abc import Iterator

from pydantic import JsonValue

from trialyard.core.json import Json, first, mapping, parsed, text
from trialyard.traces.otlp import Span, read_span

_SPAN_ID_COLUMN = "context.span_id"
_TRACE_ID_COLUMN = "context.trace_id"
_WHOLE_VALUES = ("value", "arguments", "result", "parameters", "json_schema", "content", "messages", "definitions")
"""Attributes whose value may be an object or a list, and is not more attributes."""


def is_phoenix(document: Json) -> bool:
    """Whether it is one span, or a whole data frame by columns."""
    if _TRACE_ID_COLUMN in document or _SPAN_ID_COLUMN in document:
        return True
    return "context" in document and ("span_kind" in document or "spanKind" in document)


def read_phoenix(document: Json) -> Iterator[Span]:
    """The spans, with OpenInference's flat attributes. Raises ValueError where one has no trace id."""
    if not isinstance(document.get(_TRACE_ID_COLUMN), dict):
        yield _span(document)
        return
    rows: defaultdict[str, Json] = defaultdict(dict)
    for column, cells in document.items():
        for index, cell in mapping(cells).items():
            rows[index][column] = cell
    for index, row in rows.items():
        yield _span({_SPAN_ID_COLUMN: index} | row)


def _span(row: Json) -> Span:
    columns = {key.removeprefix("attributes."): cell for key, cell in row.items() if key.startswith("attributes.")}
    attributes: Json = {}
    for key, value in (mapping(parsed(row.get("attributes"))) | columns).items():
        attributes.update(_flat(key, value))
    kind = text(first(row, "span_kind", "spanKind"))
    if kind and kind.upper() != "UNKNOWN":
        attributes.setdefault("openinference.span.kind", kind)
    ids: Json = {"trace_id": row.get(_TRACE_ID_COLUMN), "span_id": row.get(_SPAN_ID_COLUMN)}
    status: Json = {
        "code": first(row, "status_code", "statusCode"),
        "message": first(row, "status_message", "statusMessage"),
    }
    return read_span(
        {
            "name": row.get("name"),
            "context": row.get("context") or ids,
            "parent_id": first(row, "parent_id", "parentId"),
            "start_time": first(row, "start_time", "startTime"),
            "end_time": first(row, "end_time", "endTime"),
            "status": row.get("status") or status,
            "attributes": attributes,
            "events": row.get("events"),
            "resource": row.get("resource"),
        }
    )


def _flat(key: str, value: JsonValue) -> Iterator[tuple[str, JsonValue]]:
    """A data frame has null for an attribute that a span lacks, and nests what OpenInference joins with dots."""
    if value is None:
        return
    if not isinstance(value, dict | list) or key.rpartition(".")[2] in _WHOLE_VALUES:
        yield key, value
        return
    for name, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _flat(f"{key}.{name}", item)
