"""One attempt's evidence as a page shows it: masked, cut to size, and set against the initial state."""

import difflib
import json
import tarfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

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
_MARGIN_CHARS = 4000
"""Masked beyond each cut and then dropped, so that a cut cannot leave half of a secret."""

Mask = Callable[[str], str]


def fitted(text: str, mask: Mask) -> str:
    """Masked, and less its middle where it is long."""
    if len(text) <= MAX_SHOWN_CHARS + 2 * _MARGIN_CHARS:
        return mask(text)
    half = MAX_SHOWN_CHARS // 2
    head, tail = mask(text[: half + _MARGIN_CHARS])[:half], mask(text[-half - _MARGIN_CHARS :])[-half:]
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
    """Of the databases that were observed whole, before and after, as `unchanged_rows` has them."""
    for probe, after in evidence.after.items():
        before = evidence.before.get(probe)
        if not before or before.tables is None or after.tables is None:
            continue
        for name in before.tables | after.tables:
            old, new = (tables.get(name, QueryResult()) for tables in (before.tables, after.tables))
            was, now = Counter(old.rows), Counter(new.rows)
            rows = [(sign, row) for sign, gap in (("-", was - now), ("+", now - was)) for row in gap.elements()]
            columns = new.columns or old.columns
            first = [
                (sign, _cells(old.columns if sign == "-" else new.columns, row, mask))
                for sign, row in rows[:MAX_SHOWN_ROWS]
            ]
            if rows:
                yield TableChange(mask(name), tuple(map(mask, columns)), first, len(rows))


def _cells(columns: tuple[str, ...], row: tuple[SqlValue, ...], mask: Mask) -> list[str]:
    named = zip(chain(columns, repeat("")), row, strict=False)
    return [mask_field(column, str(cell), partial(fitted, mask=mask)) for column, cell in named]


def file_diffs(run: Run, record: Record, evidence: Evidence, archives: Archives, mask: Mask) -> dict[str, str]:
    """For each edited text file, how it differs from the snapshot. A pushed snapshot is too large to fetch for this."""
    content = run.plan.task[record.task].content
    edited = {
        c.path: c.text for c in evidence.changes or () if c.change == "modified" and c.text and "\0" not in c.text
    }
    diffs: dict[str, str] = {}
    if edited and content and not content.task.snapshot and evidence.kept == "exact":
        with suppress(Stopped), tarfile.open(archives.file(content.snapshot)) as snapshot:
            for member in islice((member for member in snapshot if member.name in edited), MAX_SHOWN_ROWS):
                if max(member.size, len(edited[member.name])) < 200_000 and (old := snapshot.extractfile(member)):
                    was, now = mask(old.read().decode(errors="replace")), mask(edited[member.name])
                    lines = difflib.unified_diff(was.splitlines(), now.splitlines(), lineterm="")
                    diffs[mask(member.name)] = fitted("\n".join(islice(lines, 2, None)), str)
    return diffs


class Bar(NamedTuple):
    """A span in the waterfall. `left` and `width` are shares of the whole attempt."""

    name: str
    depth: int
    left: float
    width: float
    seconds: float
    failed: bool


def waterfall(run: Run, record: Record) -> list[Bar]:
    """The attempt's spans, each under its parent."""
    try:
        resources = json.loads(run.blobs.get(run.trace_key(record)))["resourceSpans"]
    except KeyError:
        return []
    spans = [span for resource in resources for scope in resource["scopeSpans"] for span in scope["spans"]]
    times = {span["spanId"]: (int(span["startTimeUnixNano"]), int(span["endTimeUnixNano"])) for span in spans}
    children: dict[str, list[Any]] = {}
    for span in sorted(spans, key=lambda span: -times[span["spanId"]][0]):
        children.setdefault(span.get("parentSpanId") if span.get("parentSpanId") in times else "", []).append(span)
    first = min((start for start, _ in times.values()), default=0)
    whole = max((end - first for _, end in times.values()), default=0) or 1
    bars: list[Bar] = []
    waiting = [(span, 0) for span in children.get("", ())]
    while waiting and len(bars) < MAX_SHOWN_SPANS:
        span, depth = waiting.pop()
        (start, end), failed = times[span["spanId"]], span.get("status", {}).get("code") == 2
        bars.append(
            Bar(span["name"], depth, (start - first) / whole, (end - start) / whole, (end - start) / 1e9, failed)
        )
        waiting += [(child, depth + 1) for child in children.pop(span["spanId"], ())]
    return bars


def parting(one: Evidence, other: Evidence) -> tuple[int, int]:
    """Where in each transcript the first differing tool call is or, with the same calls, the last message."""

    def moves(transcript: tuple[Event, ...]) -> list[tuple[int, object]]:
        calls = [(at, (e.tool, e.arguments, e.error)) for at, e in enumerate(transcript) if not isinstance(e, Message)]
        return [*calls, (max(len(transcript) - 1, 0), None)]

    pairs = zip(moves(one.transcript), moves(other.transcript), strict=False)
    return next((here, there) for (here, a), (there, b) in pairs if a != b or a is None)
