"""One attempt's evidence as a page shows it: masked, cut to size, and set against the initial state."""

import difflib
import json
import tarfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, repeat
from typing import NamedTuple

from trialyard.core.evidence import Event, Evidence, Message
from trialyard.core.masking import mask_field
from trialyard.core.probes import QueryResult, SqlValue
from trialyard.core.record import Record
from trialyard.core.stops import Stopped
from trialyard.store.archives import Archives
from trialyard.store.redaction import redacted
from trialyard.store.runs import GradedEvidence, Run

MAX_SHOWN_CHARS = 12_000
MAX_SHOWN_ROWS = 50
MAX_SHOWN_SPANS = 300
_MAX_DIFFED_BYTES = 200_000
_STATUS_ERROR = 2
_MARGIN_CHARS = 4000
"""Masked beyond each cut and then dropped, so that a cut cannot leave half of a secret."""

Mask = Callable[[str], str]


def fitted(text: str, mask: Mask) -> str:
    """The text, masked, and less its middle where it is long."""
    if len(text) <= MAX_SHOWN_CHARS + 2 * _MARGIN_CHARS:
        return mask(text)
    half = MAX_SHOWN_CHARS // 2
    head = mask(text[: half + _MARGIN_CHARS])[:half]
    tail = mask(text[-half - _MARGIN_CHARS :])[-half:]
    return f"{head}\n[... the middle of {len(text):,} characters is left out of this page ...]\n{tail}"


def shown(dossier: GradedEvidence, mask: Mask) -> GradedEvidence:
    """The dossier with every text `fitted`. What the sandbox's probes saw is left out: the checks quote it."""
    evidence = dossier.evidence.model_copy(update={"before": {}, "after": {}})
    return redacted(dossier.model_copy(update={"evidence": evidence}), lambda text: fitted(text, mask))


class TableChange(NamedTuple):
    """The first rows that a table lost and gained."""

    name: str
    columns: tuple[str, ...]
    rows: list[tuple[str, list[str]]]
    total: int


def table_changes(evidence: Evidence, mask: Mask) -> Iterator[TableChange]:
    """How each table changed, of the databases that were observed whole before and after the agent."""
    for probe, after in evidence.after.items():
        before = evidence.before.get(probe)
        if not before or before.tables is None or after.tables is None:
            continue
        for name in before.tables | after.tables:
            old = before.tables.get(name, QueryResult())
            new = after.tables.get(name, QueryResult())
            change = _table_change(name, old, new, mask)
            if change.total:
                yield change


def _table_change(name: str, old: QueryResult, new: QueryResult, mask: Mask) -> TableChange:
    old_rows, new_rows = Counter(old.rows), Counter(new.rows)
    lost, gained = old_rows - new_rows, new_rows - old_rows
    rows = chain(
        (("-", _cells(old.columns, row, mask)) for row in lost.elements()),
        (("+", _cells(new.columns, row, mask)) for row in gained.elements()),
    )
    return TableChange(
        name=mask(name),
        columns=tuple(map(mask, new.columns or old.columns)),
        rows=list(islice(rows, MAX_SHOWN_ROWS)),
        total=lost.total() + gained.total(),
    )


def _cells(columns: tuple[str, ...], row: tuple[SqlValue, ...], mask: Mask) -> list[str]:
    named = zip(chain(columns, repeat("")), row, strict=False)
    return [mask_field(column, str(cell), partial(fitted, mask=mask)) for column, cell in named]


def file_diffs(run: Run, record: Record, evidence: Evidence, archives: Archives, mask: Mask) -> dict[str, str]:
    """For each edited text file, how it differs from the snapshot. A pushed snapshot is too large to fetch for this."""
    content = run.plan.task[record.task].content
    edited = {
        change.path: change.text
        for change in evidence.changes or ()
        if change.change == "modified" and change.text and "\0" not in change.text
    }
    if not edited or not content or content.task.snapshot or evidence.kept != "exact":
        return {}
    diffs: dict[str, str] = {}
    with suppress(Stopped), tarfile.open(archives.file(content.snapshot)) as snapshot:
        for member in islice((member for member in snapshot if member.name in edited), MAX_SHOWN_ROWS):
            new = edited[member.name]
            if max(member.size, len(new)) >= _MAX_DIFFED_BYTES:
                continue
            old = snapshot.extractfile(member)
            if old:
                diffs[mask(member.name)] = _diff(mask(old.read().decode(errors="replace")), mask(new))
    return diffs


def _diff(old: str, new: str) -> str:
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="")
    without_header = islice(lines, 2, None)
    return fitted("\n".join(without_header), str)


class Bar(NamedTuple):
    """A span in the waterfall. `left` and `width` are shares of the whole attempt."""

    name: str
    depth: int
    left: float
    width: float
    seconds: float
    failed: bool


class _Span(NamedTuple):
    id: str
    parent: str
    name: str
    start_nanos: int
    end_nanos: int
    failed: bool


def _read_spans(run: Run, record: Record) -> list[_Span]:
    try:
        resources = json.loads(run.blobs.get(run.trace_key(record)))["resourceSpans"]
    except KeyError:
        return []
    return [
        _Span(
            id=span["spanId"],
            parent=span.get("parentSpanId", ""),
            name=span["name"],
            start_nanos=int(span["startTimeUnixNano"]),
            end_nanos=int(span["endTimeUnixNano"]),
            failed=span.get("status", {}).get("code") == _STATUS_ERROR,
        )
        for resource in resources
        for scope in resource["scopeSpans"]
        for span in scope["spans"]
    ]


def waterfall(run: Run, record: Record) -> list[Bar]:
    """The attempt's spans as bars, each under its parent."""
    spans = _read_spans(run, record)
    if not spans:
        return []
    ids = {span.id for span in spans}
    children: dict[str, list[_Span]] = {}
    for span in sorted(spans, key=lambda span: -span.start_nanos):  # latest first, as they go on a stack
        children.setdefault(span.parent if span.parent in ids else "", []).append(span)
    first = min(span.start_nanos for span in spans)
    whole = max(span.end_nanos for span in spans) - first or 1
    bars: list[Bar] = []
    waiting = [(root, 0) for root in children.get("", ())]
    while waiting and len(bars) < MAX_SHOWN_SPANS:
        span, depth = waiting.pop()
        nanos = span.end_nanos - span.start_nanos
        left = (span.start_nanos - first) / whole
        bars.append(Bar(span.name, depth, left=left, width=nanos / whole, seconds=nanos / 1e9, failed=span.failed))
        waiting += [(child, depth + 1) for child in children.pop(span.id, ())]
    return bars


def first_difference(one: Evidence, other: Evidence) -> tuple[int, int]:
    """Where in each transcript the first differing tool call is or, with the same calls, the last message."""
    pairs = zip(_calls_then_end(one.transcript), _calls_then_end(other.transcript), strict=False)
    return next((here, there) for (here, mine), (there, theirs) in pairs if mine != theirs or mine is None)


def _calls_then_end(transcript: tuple[Event, ...]) -> Iterator[tuple[int, object]]:
    for place, event in enumerate(transcript):
        if not isinstance(event, Message):
            yield place, (event.tool, event.arguments, event.error)
    yield max(len(transcript) - 1, 0), None
