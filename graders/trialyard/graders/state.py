"""Grades what was left in the sandbox."""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from trialyard.core.checks.match import Match, Row
from trialyard.core.checks.state import (
    CommandCheck,
    FileCheck,
    RewardCheck,
    SqlCheck,
    UnchangedFilesCheck,
    UnchangedRowsCheck,
)
from trialyard.core.evidence import Change
from trialyard.core.probes import Observation, QueryResult, SqlValue
from trialyard.graders.matching import (
    as_text,
    describe,
    describe_fields,
    describe_rows,
    field_misses,
    misses,
    named,
    row_fits,
    rows_fit,
)
from trialyard.graders.outcome import CheckOutcome, excerpt, holds, some, unknown

_PROBLEMS = {"missing": "missing", "corrupt": "unreadable", "timeout": "timed out", "too_large": "too large to check"}
_SQLITE_COMPANIONS = ("-journal", "-wal", "-shm")


def unusable(seen: Observation, expected: str) -> CheckOutcome | None:
    """What an observation with a problem comes to. Too large is a fail, or padding a wrong file would hide it."""
    if seen.problem == "unobserved":
        return unknown(expected, f"not observed: {seen.detail}")
    return (
        holds(False, expected, ": ".join(filter(None, (_PROBLEMS[seen.problem], seen.detail))))
        if seen.problem
        else None
    )


def compare(match: Match, text: str, expected: str) -> CheckOutcome:
    """A text against its conditions, with those that it missed ahead of it."""
    missed = some(list(misses(match, text)))
    return holds(not missed, expected, f"{missed}: {excerpt(text)}" if missed and text else missed or excerpt(text))


def command(check: CommandCheck, seen: Observation) -> CheckOutcome:
    """The exit status decides, and then the output where the task describes it."""
    expected = f"exit 0 from `{check.command.strip()}`" + (f", output {describe(check.output)}" if check.output else "")
    if problem := unusable(seen, expected):
        return problem
    if seen.exit_code == 0 and check.output:
        return compare(check.output, seen.text, expected)
    return holds(seen.exit_code == 0, expected, f"exit {seen.exit_code}\n{excerpt(seen.text)}".strip())


def reward(check: RewardCheck, seen: Observation) -> CheckOutcome:
    """The last row is the whole task's reward, and any before it are its steps'."""
    expected = f"a reward of {check.reward:g}"
    if seen.problem or not seen.table:
        return unknown(expected, f"{seen.detail}\n{excerpt(seen.text)}".strip())
    *steps, (_, total) = seen.table.rows
    each = f" ({', '.join(f'{name}: {value}' for name, value in steps)})" if steps else ""
    return holds(float(total or 0) >= check.reward, expected, f"{total:g}{each}\n{excerpt(seen.text)}".strip())


def file(check: FileCheck, seen: Observation) -> CheckOutcome:
    """Presence, then text, JSON values and CSV rows."""
    if not check.exists:
        expected = f"no {check.file}"
        if seen.problem == "unobserved":
            return unknown(expected, f"not observed: {seen.detail}")
        return holds(seen.problem == "missing", expected, "missing" if seen.problem == "missing" else "it exists")
    parts = describe(check), describe_fields(check.values), "" if check.rows is None else describe_rows(check.rows)
    expected = f"{check.file}: {', '.join(filter(None, parts)) or 'exists'}"
    if not check.reads_content and seen.problem in (None, "too_large"):
        return holds(True, expected, f"{seen.size_bytes:,} bytes")
    if problem := unusable(seen, expected):
        return problem
    text = seen.text.removeprefix("\ufeff")
    try:
        if check.values and (wrong := list(field_misses(check.values, json.loads(text)))):
            return holds(False, expected, some(wrong))
        if check.rows is not None:
            table = _csv(text, "\t" if check.file.endswith(".tsv") else ",", len(check.rows) + 6)
            if not rows_fit(check.rows, table, ordered=check.ordered):
                return holds(False, expected, f"other rows: {excerpt(text)}")
    except (ValueError, RecursionError, csv.Error) as error:
        return holds(False, expected, f"not valid {'JSON' if check.values else 'CSV'}: {error}")
    return compare(check, text, expected)


def _csv(text: str, delimiter: str, most: int) -> QueryResult:
    lines = (line for line in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) if any(line))
    if not (header := next(lines, None)):
        raise ValueError("it has no header")
    return QueryResult(
        columns=tuple(as_text(name).strip() for name in header), rows=tuple(map(tuple, islice(lines, most)))
    )


def sql(check: SqlCheck, seen: Observation) -> CheckOutcome:
    """One value, or the whole result."""
    rows: Sequence[Row] = [(check,)] if check.rows is None else check.rows
    wanted = describe(check) if check.rows is None else describe_rows(rows)
    expected = f"{wanted} from `{' '.join(check.sql.split())}`"
    if problem := unusable(seen, expected):
        return problem
    table = seen.table or QueryResult()
    found = "; ".join(map(_row, table.rows[:5])) + (f"; {len(table.rows):,} rows" if len(table.rows) > 5 else "")
    return holds(rows_fit(rows, table, ordered=check.ordered), expected, found or "no rows")


def _row(cells: Sequence[SqlValue]) -> str:
    text = excerpt(", ".join(map(as_text, cells)), 300)
    return text if len(cells) == 1 else f"({text})"


def covered(path: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern names the path, a folder that holds it, or the SQLite file that it accompanies."""
    stems = [pattern.removeprefix("./").rstrip("/") for pattern in patterns]
    wider = [stem + end for stem in stems for end in ("", "/*", *_SQLITE_COMPANIONS)]
    return "." in stems or named(as_text(path), map(as_text, wider))


def unchanged_files(check: UnchangedFilesCheck, changes: Sequence[Change] | None) -> CheckOutcome:
    """A new folder is no change in itself, and neither is Python's bytecode cache."""
    expected = f"no change to {', '.join(check.unchanged_files)}"
    expected += f" except {', '.join(check.allowed)}" if check.allowed else ""
    if changes is None:
        return unknown(expected, "the workspace could not be compared")
    strays = [
        f"{change.path} {'changed mode' if change.change == 'mode' else change.change}"
        for change in changes
        if covered(change.path, check.unchanged_files)
        and not covered(change.path, check.allowed)
        and not (change.change == "added" and change.path.endswith("/"))
        and not named(f"/{change.path}", ["*/__pycache__/*.pyc"])
    ]
    return holds(not strays, expected, some(strays) or "none")


def unchanged_rows(check: UnchangedRowsCheck, before: Observation, after: Observation) -> CheckOutcome:
    """An update is a row removed and a row added, and both must be allowed: no one can take over another's row."""
    allowed = [f"{table} ({describe_fields(row) or 'any row'})" for table, row in check.allowed.items()]
    expected = f"no change to {check.unchanged_rows}" + (f" except {', '.join(allowed)}" if allowed else "")
    if before.problem:
        return unknown(expected, f"not observed before the agent started: {before.detail or before.problem}")
    if problem := unusable(after, expected):
        return problem
    old, new = before.tables or {}, after.tables or {}
    names = sorted(name for name in old.keys() | new.keys() if not name.startswith("sqlite_"))
    strays = [s for name in names for s in _stray_rows(name, old.get(name), new.get(name), check.allowed.get(name))]
    return holds(not strays, expected, some(strays) or "none")


def _stray_rows(
    name: str, old: QueryResult | None, new: QueryResult | None, allowed: dict[str, Match] | None
) -> Iterator[str]:
    if allowed == {}:
        return
    if old is None or new is None or old.columns != new.columns:
        yield f"{name} was {'created' if old is None else 'dropped' if new is None else 'altered'}"
        return
    was, now = Counter(old.rows), Counter(new.rows)
    for verb, rows in (("lost", was - now), ("gained", now - was)):
        yield from (f"{name} {verb} {_row(r)}" for r in rows if not (allowed and row_fits(allowed, old.columns, r)))
