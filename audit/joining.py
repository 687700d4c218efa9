"""Joins spans and logs into conversations. They wait in SQLite, so memory does not grow with their number."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from ..contracts.audits import Unreadable
from ..contracts.errors import InputError
from ..contracts.traces.atif import read_atif
from ..contracts.traces.conversation import Conversation
from ..contracts.traces.genai import is_about_an_agent
from ..contracts.traces.messages import log_ids, log_time
from ..contracts.traces.spans import Span, attributes_of, hex_id, read_span
from ..contracts.traces.stream import Piece, pieces
from ..contracts.traces.values import Json
from .merging import merged
from .sources import list_files, opened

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


class Spool:
    """Reads the files that are new, and of the others those that hold a part of a conversation in a new one."""

    def __init__(self, scratch: Path, seen: Path, *, everything: bool) -> None:
        self._scratch, self._everything = scratch, everything
        self._db = sqlite3.connect(scratch / "spool.sqlite")
        self._db.execute("ATTACH ? AS seen", [str(seen)])
        self._db.executescript(_SCHEMA)
        self._has_spans = False
        self.unreadable: list[Unreadable] = []
        self.unchanged_files = self.other_traces = 0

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
            if problem := self._read_file(file):
                self.unreadable.append(Unreadable(file=file, cause=problem))
            run("REPLACE INTO files VALUES (?, ?)", [file, None if problem else stamp])
        run(_SET_OWNERS)
        run("INSERT INTO touched SELECT owner, min(rowid), '' FROM pieces GROUP BY owner")
        run(f"CREATE TABLE earlier AS {_EARLIER}")
        for file, rows in groupby(run("SELECT file, owner FROM earlier"), key=lambda row: row[0]):
            before = self._count()
            self._read_file(file)
            if self._count() == before:
                self._db.executemany("UPDATE touched SET lost = ? WHERE owner = ?", rows)
        run(_SET_OWNERS)
        run("CREATE INDEX by_owner ON pieces (owner)")
        spans = "SELECT 1 FROM links WHERE NOT by_log AND file IN (SELECT file FROM listed) LIMIT 1"
        self._has_spans = bool(run(spans).fetchone())

    def is_new(self, finding: str) -> bool:
        """Whether no earlier audit has had this, which from now on one has."""
        return (
            bool(self._db.execute("INSERT OR IGNORE INTO findings VALUES (?)", [finding]).rowcount) or self._everything
        )

    def conversations(self) -> Iterator[tuple[str, Conversation]]:
        """Each conversation with a part in a new file, and a name for it that no other has."""
        for owner, lost in self._db.execute("SELECT owner, lost FROM touched ORDER BY first"):
            where = self._db.execute("SELECT file, line FROM pieces WHERE owner = ? LIMIT 1", [owner]).fetchone()
            try:
                conversation = self._join(owner, lost)
            except (ValueError, RecursionError) as error:
                cause = str(error) if type(error) is ValueError else "a conversation is nested too deeply"
                self.unreadable.append(Unreadable(file=where[0], cause=f"line {where[1]}: {cause}"))
                continue
            if conversation is None:
                self.other_traces += 1
            else:
                name = conversation.id or f"{where[0].rpartition('/')[2]}:{where[1]}"
                yield owner, conversation.model_copy(update={"id": name, "source": where[0]})

    def _count(self) -> int:
        return self._db.execute("SELECT coalesce(max(rowid), 0) FROM pieces").fetchone()[0]

    def _read_file(self, file: str) -> str:
        """Stores the file's pieces, and says what was wrong with it."""
        start = self._count()
        problem, problems, document = "", 0, (0, start)

        def note(cause: str, broken_from: int) -> None:
            nonlocal problem, problems
            problem, problems = problem or cause, problems + 1
            self._db.execute("UPDATE pieces SET broken = 1 WHERE rowid > ? AND kind = 'span'", [broken_from])

        count = start
        try:
            with opened(file, self._scratch) as text:
                for piece in pieces(text):
                    document = document if document[0] == piece.document else (piece.document, count)
                    try:
                        count += self._add(file, piece, count - start)
                    except ValueError as error:
                        note(f"line {piece.line}: {error}", document[1] if piece.kind == "problem" else count)
        except UnicodeError:
            note("not UTF-8 text", start)
        except (OSError, EOFError, zlib.error) as error:
            note(getattr(error, "strerror", None) or str(error), start)
        if problems > 1 and count > start:
            return f"{problem} (and {problems - 1:,} more)"
        return problem or ("" if count > start else "holds no span, message or step")

    def _add(self, file: str, piece: Piece, place: int) -> bool:
        run, body = self._db.execute, piece.content
        owner, trace = f"{file}#{place}", ""
        if piece.kind == "problem":
            raise ValueError(body["cause"])
        if piece.kind == "resource":
            run(
                "REPLACE INTO resources VALUES (?, ?, ?)",
                [file, piece.batch, json.dumps(attributes_of(body["resource"]))],
            )
            return False
        if piece.kind == "span":
            body = span = read_span(body)
            owner, trace = None, span.trace
            run("INSERT OR IGNORE INTO links VALUES (?, ?, 0, ?)", [trace, span.conversation, file])
        elif piece.kind == "log":
            name, traces = log_ids(piece.content)
            if name := name or next(map(hex_id, traces), ""):
                owner = name
                links = [(trace, name, file) for trace in ("", *map(hex_id, traces))]
                self._db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?, 1, ?)", links)
        run("INSERT INTO bodies VALUES (?)", [json.dumps(body)])
        run(
            "INSERT INTO pieces VALUES (?, ?, ?, ?, ?, ?, 0)", [owner, trace, file, piece.line, piece.kind, piece.batch]
        )
        return True

    def _join(self, owner: str, lost: str) -> Conversation | None:
        rows = self._db.execute(
            """SELECT kind, p.file, broken, b.body, r.body FROM pieces p JOIN bodies b ON b.rowid = p.rowid
            LEFT JOIN resources r ON (r.file, r.batch) = (p.file, p.batch) WHERE owner = ? ORDER BY p.file, p.rowid""",
            [owner],
        )
        spans: list[Span] = []
        logs: list[Json] = []
        missing, chars = lost and f"an earlier part of it was in {lost}, which can no longer be read", 0
        for kind, file, broken, body, resource in rows:
            if (chars := chars + len(body)) > MAX_CONVERSATION_CHARS:
                raise ValueError(f"conversation {owner} is over the limit of {MAX_CONVERSATION_CHARS >> 20} MiB")
            content: Any = json.loads(body)
            if kind == "atif":
                return read_atif(content)
            if kind == "log":
                logs.append(content)
                continue
            span = Span(*content)
            spans.append(span._replace(attributes=json.loads(resource or "{}") | span.attributes))
            missing = missing or (f"its trace may go on past the damage in {file}" if broken else "")
        if not logs and not any(map(is_about_an_agent, spans)):
            return None
        conversation = merged(sorted(logs, key=lambda log: log_time(log) or 0), spans, expect_spans=self._has_spans)
        return conversation.model_copy(update={"missing": missing}) if missing else conversation
