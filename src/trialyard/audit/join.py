"""Joins spans and logs into conversations. They wait in SQLite, so memory does not grow with their number."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

from trialyard.audit.merge import merge_logs_and_spans
from trialyard.audit.models import Unreadable
from trialyard.audit.sources import READ_ERRORS, continuations, file_pieces, list_files
from trialyard.core.errors import InputError
from trialyard.core.json import Json
from trialyard.core.text import first_of
from trialyard.traces.atif import embedded_trajectories
from trialyard.traces.conversation import Conversation
from trialyard.traces.genai import is_about_an_agent
from trialyard.traces.messages import log_ids, log_time
from trialyard.traces.otlp import Span, attributes_of, hex_id
from trialyard.traces.scan import Piece
from trialyard.traces.shapes import SPAN_FORMATS, TRANSCRIPT_FORMATS

MAX_CONVERSATION_CHARS = 256 << 20

# `seen` lasts from one audit to the next, and holds ids and hashes but no text.
_SCHEMA = """
PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500; PRAGMA seen.cache_size = -500;
PRAGMA seen.journal_mode = OFF; PRAGMA seen.synchronous = OFF; PRAGMA seen.user_version = 1;
CREATE TABLE IF NOT EXISTS seen.files (file PRIMARY KEY, stamp) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS seen.findings (finding PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS seen.links
    (trace, conversation, by_log, file, PRIMARY KEY (trace, conversation, by_log, file))
    WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS seen.by_conversation ON links (conversation);
CREATE TABLE listed (file PRIMARY KEY, stamp, fresh) WITHOUT ROWID;
CREATE TABLE pieces (owner, trace, file, line, kind, batch, broken);
CREATE TABLE bodies (body);
CREATE TABLE resources (file, batch, body, PRIMARY KEY (file, batch));
CREATE TABLE touched (owner PRIMARY KEY, first, lost) WITHOUT ROWID;
CREATE TABLE continued (owner, by_owner);
"""
_JOIN_CONTINUATIONS = """
INSERT OR IGNORE INTO touched SELECT by_owner, first, '' FROM continued JOIN touched USING (owner);
DELETE FROM touched WHERE owner IN (SELECT owner FROM continued);
"""
_SET_OWNERS = """
UPDATE pieces SET owner = coalesce((SELECT conversation FROM links WHERE trace = pieces.trace AND conversation != ''
    ORDER BY by_log DESC, conversation LIMIT 1), trace) WHERE owner IS NULL"""
_EARLIER = """
SELECT DISTINCT file, owner FROM (
    SELECT file, owner FROM touched JOIN links ON conversation = owner
    UNION SELECT file, owner FROM touched JOIN links ON trace = owner
    UNION SELECT b.file, owner FROM touched JOIN links a ON a.conversation = owner
        JOIN links b ON b.trace = a.trace AND a.trace != '')
WHERE file NOT IN (SELECT file FROM listed WHERE fresh) ORDER BY file"""


class Joiner:
    """An index of the pieces in some files, which joins them into conversations.

    It reads the files that are new, and of the others those that hold a part of a conversation in a new one.
    """

    def __init__(self, scratch: Path, seen: Path, *, everything: bool) -> None:
        self._scratch = scratch
        self._everything = everything
        self._db = sqlite3.connect(scratch / "spool.sqlite")
        self._db.execute("ATTACH ? AS seen", [str(seen)])
        self._db.executescript(_SCHEMA)
        self._has_spans = False
        self._count = 0
        self.has_new_problem = False
        """Whether a file is unreadable that no earlier audit found so."""
        self.unreadable: list[Unreadable] = []
        self.unchanged_files = 0
        self.other_traces = 0

    def close(self) -> None:
        """Leaves the `seen` file ready to be stored."""
        self._db.commit()
        self._db.close()

    def read(self, sources: Iterable[str | Path]) -> None:
        """Takes in the files. One that is bad is noted in `unreadable`, and tried again by the next audit."""
        run = self._db.execute
        for source in sources:
            if not self._db.executemany("REPLACE INTO listed VALUES (?, ?, 1)", list_files(source)).rowcount:
                raise InputError(f"{source} holds no file")
        if not self._everything:
            known = "UPDATE listed SET fresh = 0 WHERE stamp = (SELECT stamp FROM files WHERE file = listed.file)"
            self.unchanged_files = run(known).rowcount
        run("DELETE FROM links WHERE file IN (SELECT file FROM listed WHERE fresh)")
        for file, stamp in run("SELECT file, stamp FROM listed WHERE fresh"):
            problem = self._read_file(file)
            if problem:
                self.refuse(file, problem)
            else:
                run("REPLACE INTO files VALUES (?, ?)", [file, stamp])
        run(_SET_OWNERS)
        run("INSERT INTO touched SELECT owner, min(rowid), '' FROM pieces GROUP BY owner")
        run(f"CREATE TABLE earlier AS {_EARLIER}")
        for file, rows in groupby(run("SELECT file, owner FROM earlier"), key=itemgetter(0)):
            before = self._count
            self._read_file(file)
            if self._count == before:
                self._db.executemany("UPDATE touched SET lost = ? WHERE owner = ?", rows)
        run(_SET_OWNERS)
        self._db.executescript(_JOIN_CONTINUATIONS)
        run("CREATE INDEX by_owner ON pieces (owner)")
        spans = "SELECT 1 FROM links WHERE NOT by_log AND file IN (SELECT file FROM listed) LIMIT 1"
        self._has_spans = bool(run(spans).fetchone())

    def refuse(self, file: str, cause: str) -> None:
        """Notes that a file, or a part of it, could not be read. The next audit tries it again."""
        was_bad = self._db.execute("SELECT 1 FROM files WHERE file = ? AND stamp IS NULL", [file]).fetchone()
        self.has_new_problem |= not was_bad
        self._db.execute("REPLACE INTO files VALUES (?, NULL)", [file])
        self.unreadable.append(Unreadable(file=file, cause=cause))

    def is_new(self, finding: str) -> bool:
        """Whether no earlier audit has had this, which from now on one has."""
        added = self._db.execute("INSERT OR IGNORE INTO findings VALUES (?)", [finding]).rowcount
        return bool(added) or self._everything

    def conversations(self) -> Iterator[tuple[str, Conversation]]:
        """Each conversation with a part in a new file, and a name for it that no other has."""
        for owner, lost in self._db.execute("SELECT owner, lost FROM touched ORDER BY first"):
            file, line = self._db.execute("SELECT file, line FROM pieces WHERE owner = ? LIMIT 1", [owner]).fetchone()
            try:
                conversation = self._join(owner, lost)
            except (ValueError, RecursionError) as error:
                self.refuse(file, f"line {line}: {_cause(error)}")
                continue
            if conversation is None:
                self.other_traces += 1
            else:
                name = conversation.id or f"{file.rpartition('/')[2]}:{line}"
                yield owner, conversation.model_copy(update={"id": name, "source": file})

    def _read_file(self, file: str) -> str:
        """Stores the file's pieces, and says what was wrong with it."""
        start = self._count
        problem = ""
        problems = 0
        document = 0
        document_start = start

        def note(cause: str, *, broken_from: int | None = None, count: int = 1) -> None:
            nonlocal problem, problems
            problem = problem or cause
            problems += count
            if broken_from is not None:
                self._db.execute("UPDATE pieces SET broken = 1 WHERE rowid > ? AND kind = 'span'", [broken_from])

        try:
            for piece in file_pieces(file, self._scratch):
                if document != piece.document:
                    document = piece.document
                    document_start = self._count
                if piece.kind == "problem":
                    note(f"line {piece.line}: {piece.content['cause']}", broken_from=document_start)
                elif piece.kind == "unread":
                    note(f"line {piece.line}: {piece.content['cause']}", count=cast(int, piece.content["count"]))
                else:
                    try:
                        self._add(file, piece, f"{file}#{self._count - start}")
                    except (ValueError, RecursionError) as error:
                        note(f"line {piece.line}: {_cause(error)}")
        except UnicodeError:
            note("not UTF-8 text", broken_from=start)
        except READ_ERRORS as error:
            note(getattr(error, "strerror", None) or str(error), broken_from=start)
        if problems:
            self._db.execute("UPDATE pieces SET broken = 1 WHERE rowid > ? AND kind = 'claude code'", [start])
        if self._count == start:
            return problem or "holds no span, message or step of an agent"
        return first_of(problem, problems)

    def _add(self, file: str, piece: Piece, own_name: str) -> None:
        """`own_name` is for a conversation that is this piece alone."""
        run = self._db.execute
        if piece.kind == "resource":
            attributes = json.dumps(attributes_of(piece.content["resource"]))
            run("REPLACE INTO resources VALUES (?, ?, ?)", [file, piece.batch, attributes])
        elif piece.kind in SPAN_FORMATS:
            for span in SPAN_FORMATS[piece.kind].read(piece.content):
                run("INSERT OR IGNORE INTO links VALUES (?, ?, 0, ?)", [span.trace, span.conversation, file])
                self._store(file, piece._replace(kind="span"), span, None, span.trace)
        elif piece.kind == "atif":
            self._add_trajectory(file, piece, own_name)
        elif piece.kind in TRANSCRIPT_FORMATS:
            conversation_of = TRANSCRIPT_FORMATS[piece.kind].conversation_of
            if conversation_of:
                own_name = conversation_of(piece.content) or file
                self._link(file, own_name)
            self._store(file, piece, piece.content, own_name)
        else:
            name, named_traces = log_ids(piece.content)
            traces = [hex_id(trace) for trace in named_traces]
            name = name or next(iter(traces), "")
            self._link(file, name, traces)
            self._store(file, piece._replace(kind="log"), piece.content, name or own_name)

    def _add_trajectory(self, file: str, piece: Piece, owner: str) -> None:
        later = list(continuations(file, piece.content, self._scratch))
        documents = [piece.content, *(each.document for each in later if each.document)]
        for document in documents:
            self._store(file, piece, document, owner)
        for each in later:
            by_itself = f"{each.file}#0"
            self._link(file, by_itself)  # so that this file is read again when that one is new
            if each.document:
                self._db.execute("INSERT INTO continued VALUES (?, ?)", [by_itself, owner])
        for place, subagent in enumerate(embedded_trajectories(piece.content)):
            self._store(file, piece, subagent, f"{owner}.{place}")

    def _link(self, file: str, conversation: str, traces: Sequence[str] = ()) -> None:
        if conversation:
            links = [(trace, conversation, file) for trace in ("", *traces)]
            self._db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?, 1, ?)", links)

    def _store(self, file: str, piece: Piece, body: Json | Span, owner: str | None, trace: str = "") -> None:
        self._db.execute("INSERT INTO bodies VALUES (?)", [json.dumps(body)])
        row = [owner, trace, file, piece.line, piece.kind, piece.batch]
        self._db.execute("INSERT INTO pieces VALUES (?, ?, ?, ?, ?, ?, 0)", row)
        self._count += 1

    def _join(self, owner: str, lost: str) -> Conversation | None:
        rows = self._db.execute(
            """SELECT kind, p.file, broken, b.body, r.body FROM pieces p JOIN bodies b ON b.rowid = p.rowid
            LEFT JOIN resources r ON (r.file, r.batch) = (p.file, p.batch) WHERE owner = ? ORDER BY p.file, p.rowid""",
            [owner],
        )
        spans: list[Span] = []
        records: defaultdict[str, list[Json]] = defaultdict(list)
        damaged = ""
        chars = 0
        for kind, file, broken, body, resource in rows:
            chars += len(body)
            if chars > MAX_CONVERSATION_CHARS:
                raise ValueError(f"conversation {owner} is over the limit of {MAX_CONVERSATION_CHARS >> 20} MiB")
            content: Any = json.loads(body)
            if broken:
                damaged = damaged or file
            if kind == "span":
                span = Span(*content)
                spans.append(span._replace(attributes=json.loads(resource or "{}") | span.attributes))
            else:
                records[kind].append(content)
        logs = records.pop("log", [])
        gone = lost and f"an earlier part of it was in {lost}, which can no longer be read"
        for kind, own in records.items():
            conversation = TRANSCRIPT_FORMATS[kind].read(*own)
            unread = gone or (damaged and f"a part of {damaged} could not be read")
            return conversation.with_unread_part(unread) if unread else conversation
        if not logs and not any(map(is_about_an_agent, spans)):
            return None
        logs.sort(key=lambda log: log_time(log) or 0)
        conversation = merge_logs_and_spans(logs, spans, expect_spans=self._has_spans)
        missing = gone or (damaged and f"its trace may go on past the damage in {damaged}")
        return conversation.model_copy(update={"missing": missing}) if missing else conversation


def _cause(error: ValueError | RecursionError) -> str:
    """Pydantic's own ValueError is for nesting too."""
    return str(error) if type(error) is ValueError else "a conversation is nested too deeply"
