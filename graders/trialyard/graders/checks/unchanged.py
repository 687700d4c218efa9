"""The `unchanged_files` and `unchanged_rows` checks: the agent left the rest alone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Annotated

from pydantic import BeforeValidator, Field

from trialyard.core.base import Many, RelativePath
from trialyard.core.check import Check, CheckContext, ProbeRequest, Some, TaskFacts
from trialyard.core.check_outcome import CheckOutcome
from trialyard.core.check_traits import CheckTraits
from trialyard.core.evidence import Change
from trialyard.core.excerpts import join_findings
from trialyard.core.match import Expected, Match, Text
from trialyard.core.probes import QueryResult, TablesProbe
from trialyard.graders.broken_checks import unless_broken
from trialyard.graders.expectations import show_row
from trialyard.graders.matching import as_text, describe_fields, matches_any, row_fits

_SQLITE_COMPANIONS = ("-journal", "-wal", "-shm")
_Tables = Mapping[str, QueryResult]


def is_covered(path: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern names the path, a folder that holds it, or the SQLite file that it accompanies."""
    stems = [pattern.removeprefix("./").rstrip("/") for pattern in patterns]
    wider = [stem + end for stem in stems for end in ("", "/*", *_SQLITE_COMPANIONS)]
    return "." in stems or matches_any(as_text(path), map(as_text, wider))


class UnchangedFilesCheck(Check):
    """Passes when no file that matches was added, changed or deleted."""

    kind = "unchanged_files"
    traits = CheckTraits(subject="state", grounds="observation", policy="always", follows_changes=True)

    unchanged_files: Some[RelativePath]
    allowed: Many[RelativePath] = Field(default=(), alias="except")

    def evaluate(self, context: CheckContext) -> CheckOutcome:
        expected = f"no change to {', '.join(self.unchanged_files)}"
        if self.allowed:
            expected += f" except {', '.join(self.allowed)}"
        changes = context.evidence.changes
        if changes is None:
            return CheckOutcome.no_evidence(expected, "the workspace could not be compared")
        strays = [_show_change(change) for change in changes if self._forbids(change)]
        return CheckOutcome.of(not strays, expected, join_findings(strays) or "none")

    def texts_read(self, context: CheckContext) -> object | None:
        return [change.path for change in context.evidence.changes or ()]

    def _forbids(self, change: Change) -> bool:
        """A new folder is no change in itself, and neither is Python's bytecode cache."""
        if not is_covered(change.path, self.unchanged_files) or is_covered(change.path, self.allowed):
            return False
        is_new_folder = change.change == "added" and change.path.endswith("/")
        return not is_new_folder and not matches_any(f"/{change.path}", ["*/__pycache__/*.pyc"])


def _show_change(change: Change) -> str:
    verb = "changed mode" if change.change == "mode" else change.change
    return f"{change.path} {verb}"


def _any_row(data: object) -> object:
    return {} if isinstance(data, str) and data.lower() == "any" else data


class UnchangedRowsCheck(Check):
    """Passes when no row of a database was added, changed or deleted.

    An update is a row removed and a row added, and both must be allowed: no one can take over another's row.
    """

    kind = "unchanged_rows"
    traits = CheckTraits(subject="state", grounds="observation", policy="always", database_keys=("unchanged_rows",))

    unchanged_rows: Text
    allowed: dict[str, Annotated[dict[str, Expected], BeforeValidator(_any_row)]] = Field(default={}, alias="except")
    """By table, the column values of the rows that may change."""

    def probes(self, task: TaskFacts) -> ProbeRequest:
        probe = TablesProbe(database=self.unchanged_rows)
        return ProbeRequest(after=[probe], before=[probe])

    def evaluate(self, context: CheckContext) -> CheckOutcome:
        (before,), (after,) = context.before, context.after
        expected = f"no change to {self.unchanged_rows}"
        if self.allowed:
            allowed = [f"{table} ({describe_fields(row) or 'any row'})" for table, row in self.allowed.items()]
            expected += f" except {', '.join(allowed)}"
        if before.problem:
            why = f"not observed before the agent started: {before.detail or before.problem}"
            return CheckOutcome.no_evidence(expected, why)
        if after.problem:
            return CheckOutcome.from_problem(after, expected)
        strays = self._strays_by_table(before.tables or {}, after.tables or {})
        found = [stray for of_table in strays.values() for stray in of_table]
        outcome = CheckOutcome.of(not found, expected, join_findings(found) or "none")

        mistakes = self._misspelt_exceptions(before.tables or {})
        if strays and strays.keys() <= mistakes.keys():
            return unless_broken(outcome, mistakes[next(iter(strays))], after)
        return outcome

    def texts_read(self, context: CheckContext) -> object | None:
        return [context.before, context.after]

    def _strays_by_table(self, old: _Tables, new: _Tables) -> dict[str, list[str]]:
        """The changes that are not allowed, for each table that has some."""
        names = sorted(name for name in old.keys() | new.keys() if not name.startswith("sqlite_"))
        strays = {name: list(_strays(name, old.get(name), new.get(name), self.allowed.get(name))) for name in names}
        return {name: found for name, found in strays.items() if found}

    def _misspelt_exceptions(self, tables: _Tables) -> dict[str, str]:
        """Each table that `except` was meant to name or to describe, with the mistake in how it does."""
        unnamed = [table for table in tables if table not in self.allowed]
        mistakes: dict[str, str] = {}
        for name, columns in self.allowed.items():
            if name in tables:
                if absent := [column for column in columns if column not in tables[name].columns]:
                    mistakes[name] = f"`except` names the column '{absent[0]}', which {name} does not have"
            elif close := get_close_matches(name.lower(), unnamed, n=1, cutoff=0.85):
                mistakes[close[0]] = f"`except` names the table '{name}', and the database has '{close[0]}'"
        return mistakes


def _strays(
    name: str, old: QueryResult | None, new: QueryResult | None, allowed: dict[str, Match] | None
) -> Iterator[str]:
    if allowed == {}:
        return
    if old is None:
        yield f"{name} was created"
    elif new is None:
        yield f"{name} was dropped"
    elif old.columns != new.columns:
        yield f"{name} was altered"
    else:
        was, now = Counter(old.rows), Counter(new.rows)
        for verb, rows in (("lost", was - now), ("gained", now - was)):
            for row in rows:
                if not (allowed and row_fits(allowed, old.columns, row)):
                    yield f"{name} {verb} {show_row(row)}"
