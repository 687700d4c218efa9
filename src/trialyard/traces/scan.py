"""Finds the spans, logs and trajectories in a JSON or JSON Lines file, holding one at a time in memory."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TextIO

from pydantic import JsonValue

from trialyard.core.json import Json
from trialyard.traces.jaeger import is_jaeger_span
from trialyard.traces.json_reader import JsonReader
from trialyard.traces.messages import is_chat_log, log_ids
from trialyard.traces.otlp import BATCH_KEYS, SCOPE_KEYS
from trialyard.traces.shapes import is_look_alike, kind_of, named_refusal, plain_refusal

_MAX_DEPTH = 12
_BATCHES = (*BATCH_KEYS, "resourceLogs", "resource_logs")
_SCOPES = (*SCOPE_KEYS, "scopeLogs", "scope_logs")
_RECORD_LISTS = {"spans": "span", "logRecords": "log record", "log_records": "log record"}
"""The lists in an OTLP scope, and the kind of their items."""
_OTLP_HOLDER_KEYS = frozenset((*_BATCHES, *_SCOPES, "resource", "scope", "schemaUrl", "logRecords", "log_records"))
_HOLDERS = (*_BATCHES, *_SCOPES, "trace", "traces", "conversations", "data")
_LIST_HOLDERS = ("observations", "runs", "simulations", "samples", "results")
"""These are common words, so they hold records only as lists, and not in a chat log."""


class Piece(NamedTuple):
    """One record or problem of a file. A resource applies to the spans with its `batch`, which may come before it."""

    kind: str
    """One of `kind_of`'s, `resource`, `problem` for damage, or `unread` for sound JSON of another format."""
    line: int
    content: Json
    batch: int = 0
    document: int = 0
    """The line at which the top-level value that holds it starts."""


@dataclass
class _Contents:
    """What a value was found to hold."""

    found: bool = False
    unread: int = 0
    """The number of its records that are of no format that is read. The fields below are of the first."""
    line: int = 0
    cause: str = ""
    is_named: bool = False

    def add(self, other: "_Contents") -> None:
        self.found |= other.found
        if not self.unread:
            self.line, self.cause, self.is_named = other.line, other.cause, other.is_named
        self.unread += other.unread


def find_pieces(file: TextIO) -> Iterator[Piece]:
    """Everything in the file. After a problem, reading goes on with the next line that opens a document."""
    reader = JsonReader(file)
    walker = _Walker(reader)
    messages: list[JsonValue] = []  # a file, or a line, may be a bare list of messages
    owner, start = "", 1
    while opening := reader.peek():
        line = reader.line
        try:
            for piece in walker.document():
                if piece.kind != "message":
                    yield piece._replace(document=line)
                    continue
                named = log_ids({"messages": [piece.content]})[0] or owner
                if messages and (named, piece.batch) != (owner, start):
                    yield Piece("log", line, {"messages": messages})
                    messages = []
                owner, start = named, piece.batch
                messages.append(piece.content)
        except (ValueError, RecursionError) as error:
            cause = "nested too deeply" if isinstance(error, RecursionError) else str(error)
            yield Piece("problem", reader.line, {"cause": cause}, document=line)
            messages = [] if opening == "[" else messages
            reader.skip_line()
    if messages:
        yield Piece("log", reader.line, {"messages": messages})


class _Walker:
    """Steps into the lists and objects that only hold records, and decodes the records whole."""

    def __init__(self, reader: JsonReader) -> None:
        self._reader = reader
        self._batches = 0

    def document(self) -> Iterator[Piece]:
        """The pieces of the next top-level value, and then one for all in it that was not read."""
        line, opening = self._reader.line, self._reader.peek()
        contents = yield from self._walk(0, 0)
        if contents.unread:
            yield Piece("unread", contents.line, {"cause": contents.cause, "count": contents.unread})
        elif not contents.found:
            cause = "a list with no span, message or step" if opening == "[" else "not JSON"
            yield Piece("unread", line, {"cause": cause, "count": 1})

    def _walk(self, depth: int, batch: int) -> Generator[Piece, None, _Contents]:
        if depth > _MAX_DEPTH:
            raise RecursionError
        opening = self._reader.peek()
        if opening == "[":
            return (yield from self._list(depth, batch, []))
        if opening == "{":
            return (yield from self._object(depth, batch))
        self._reader.value()
        return _Contents()

    def _list(self, depth: int, batch: int, texts: list[JsonValue]) -> Generator[Piece, None, _Contents]:
        """`texts` takes the items that are text, such as the ids of records that are elsewhere."""
        self._batches += 1
        own, contents = self._batches, _Contents()
        for _ in self._reader.members("]"):
            if self._reader.peek() == '"':
                texts.append(self._reader.value())
            else:
                contents.add((yield from self._walk(depth + 1, batch or -own)))
        return contents

    def _object(self, depth: int, batch: int) -> Generator[Piece, None, _Contents]:
        reader = self._reader
        line, record, inside = reader.line, Json(), _Contents()
        if batch <= 0:
            self._batches += 1
        own = batch if batch > 0 else self._batches
        for _ in reader.members("}"):
            key = str(reader.value())
            reader.expect(":")
            opening = reader.peek()
            kept: list[JsonValue] = []
            if key in _RECORD_LISTS and opening == "[":
                inside.add((yield from self._records(_RECORD_LISTS[key], own, kept)))
            elif opening == "[" and (key in _HOLDERS or (key in _LIST_HOLDERS and not is_chat_log(record))):
                inside.add((yield from self._list(depth + 1, own if key in _SCOPES else 0, kept)))
            elif opening == "{" and (key in _HOLDERS or _holds_promptfoo_results(key, record)):
                inside.add((yield from self._walk(depth + 1, own if key in _SCOPES else 0)))
            else:
                record[key] = reader.value()
                continue
            record[key] = kept
        only_holds = all(key in _OTLP_HOLDER_KEYS or (key == "spans" and not record[key]) for key in record)
        kind = "" if only_holds else kind_of(record)
        if kind:
            if kind != "bookkeeping":
                yield Piece(kind, line, record, batch if kind == "message" else 0)
            # What a record keeps under a holder's name is its own data, unless records are among it.
            return inside if inside.found else _Contents(found=True)
        if "resource" in record and (inside.found or not record.keys().isdisjoint(_SCOPES)):
            yield Piece("resource", line, record, own)
        return _holder_contents(record, line, inside)

    def _records(self, kind: str, batch: int, kept: list[JsonValue]) -> Generator[Piece, None, _Contents]:
        """`kept` takes Jaeger's spans, which need the processes that their trace lists after them."""
        contents = _Contents()
        for _ in self._reader.members("]"):
            record = self._reader.value()
            if not isinstance(record, dict):
                continue
            if "startTimeUnixNano" in record:  # OTLP's own spelling, and by far the most frequent
                contents.found = True
                yield Piece(kind, self._reader.line, record, batch)
            elif is_jaeger_span(record):
                kept.append(record)
            elif is_look_alike(record):
                contents.add(_holder_contents(record, self._reader.line, _Contents()))
            else:
                contents.found = True
                yield Piece(kind_of(record) or kind, self._reader.line, record, batch)
        return contents


def _holds_promptfoo_results(key: str, before: Json) -> bool:
    """promptfoo's `results` come after the evaluation's id, or first in a version that had none."""
    return key == "results" and ("evalId" in before or not before)


def _holder_contents(record: Json, line: int, inside: _Contents) -> _Contents:
    """The contents of an object that is no record: a holder of some, an empty export, or something else."""
    if inside.found:
        return inside
    if cause := named_refusal(record):
        return _Contents(unread=1, line=line, cause=cause, is_named=True)
    if inside.is_named:
        return inside
    if not inside.unread and not record.keys().isdisjoint((*_OTLP_HOLDER_KEYS, "spans")):
        return _Contents(found=True)
    return _Contents(unread=1, line=line, cause=plain_refusal(record))
