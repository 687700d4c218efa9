"""What a check needs to see in the sandbox, and what was seen."""

from typing import Literal

from .model import Model

SqlValue = str | int | float | None


class CommandProbe(Model):
    """A hidden shell command, run in the workspace with the task's `checks/` folder at $CHECKS."""

    kind: Literal["command"] = "command"
    command: str
    seconds: float


class FileProbe(Model):
    """One file of the workspace."""

    kind: Literal["file"] = "file"
    path: str


class SqlProbe(Model):
    """A read-only query on a SQLite file in the workspace, or on a `postgresql://` address."""

    kind: Literal["sql"] = "sql"
    database: str
    query: str


class TablesProbe(Model):
    """Every row of every table of a database."""

    kind: Literal["tables"] = "tables"
    database: str


class RewardProbe(Model):
    """What a Harbor task's verifiers wrote, as a table of each step and its reward."""

    kind: Literal["reward"] = "reward"


Probe = CommandProbe | FileProbe | SqlProbe | TablesProbe | RewardProbe
OBSERVED = "$OBSERVED/"
"""Starts the path of a file that a task's `observe` hook wrote."""


def is_outside(probe: Probe) -> bool:
    """It is taken on the worker: of a hook's file, or of a database whose address is in a variable."""
    if isinstance(probe, SqlProbe | TablesProbe):
        return probe.database.startswith("$")
    return isinstance(probe, FileProbe) and probe.path.startswith(OBSERVED)


class Table(Model):
    """Rows of a query or a table. Binary values are given as `x'hex'`."""

    columns: tuple[str, ...] = ()
    rows: tuple[tuple[SqlValue, ...], ...] = ()


class Observation(Model):
    """What one probe saw. Evidence keeps it under the probe's digest."""

    problem: Literal["missing", "corrupt", "timeout", "too_large", "unobserved"] | None = None
    """The first three are facts about the state. The last two are gaps in our evidence."""
    detail: str = ""
    text: str = ""
    """A file's content, or a command's output and errors, of which a long middle is cut."""
    size_bytes: int = 0
    exit_code: int | None = None
    table: Table | None = None
    tables: dict[str, Table] | None = None
