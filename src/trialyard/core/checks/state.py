"""Checks on what is left in the sandbox."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from trialyard.core.base import Many, RelativePath
from trialyard.core.checks.base import BaseCheck, Some
from trialyard.core.checks.match import Expected, Match, Row, Text


class CommandCheck(BaseCheck):
    """A hidden command exits with 0."""

    kind = "command"
    command: Text
    seconds: PositiveFloat | None = None
    output: Expected | None = None


class TestsCheck(BaseCheck):
    """Hidden Python tests all pass, and the code under test leaves them alone."""

    kind = "tests"
    tests: Some[RelativePath]
    """Files, patterns or folders of `checks/`."""
    interpreter: Text = "python3"
    seconds: PositiveFloat | None = None


class RewardCheck(BaseCheck):
    """A Harbor task's verifier gave at least this reward."""

    kind = "reward"
    reward: float


class FileCheck(BaseCheck, Match):
    """A file exists, and its text, its JSON values or its CSV rows are as given."""

    kind = "file"
    file: RelativePath
    exists: bool = True
    values: dict[str, Expected] = Field(default={}, alias="json")
    rows: tuple[Row, ...] | None = None
    ordered: bool = False

    @property
    def reads_content(self) -> bool:
        """More is asked than whether the file is there."""
        return bool(self.conditions or self.values) or self.rows is not None

    @model_validator(mode="after")
    def _absent_has_no_content(self) -> Self:
        if self.reads_content and not self.exists:
            raise ValueError("with `exists: false` there is no content to check")
        return self


class SqlCheck(BaseCheck, Match):
    """A read-only query gives one value, or some rows."""

    kind = "sql"
    sql: Text
    database: str = ""
    rows: tuple[Row, ...] | None = None
    ordered: bool = False

    @model_validator(mode="after")
    def _one_expectation(self) -> Self:
        if bool(self.conditions) == (self.rows is not None):
            raise ValueError("an sql check needs either a value, as in `equals: 1`, or `rows`, as in `rows: []`")
        return self


class UnchangedFilesCheck(BaseCheck):
    """No file that matches was added, changed or deleted."""

    kind = "unchanged_files"
    unchanged_files: Some[RelativePath]
    allowed: Many[RelativePath] = Field(default=(), alias="except")


def _any_row(data: object) -> object:
    return {} if isinstance(data, str) and data.lower() == "any" else data


class UnchangedRowsCheck(BaseCheck):
    """No row of a database was added, changed or deleted."""

    kind = "unchanged_rows"
    unchanged_rows: Text
    allowed: dict[str, Annotated[dict[str, Expected], BeforeValidator(_any_row)]] = Field(default={}, alias="except")
    """By table, the column values of the rows that may change."""
