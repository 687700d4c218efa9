"""What each check needs to see in the sandbox."""

from ..contracts.checks import Check
from ..contracts.checks.answer import JudgeCheck, OracleCheck, PythonCheck
from ..contracts.checks.state import CommandCheck, FileCheck, SqlCheck, UnchangedRowsCheck
from ..contracts.errors import InputError
from ..contracts.probes import CommandProbe, FileProbe, Observation, Probe, SqlProbe, TablesProbe
from ..contracts.task import Task

UNOBSERVED = Observation(problem="unobserved", detail="it was not looked at")


def probes(check: Check, task: Task) -> tuple[Probe, ...]:
    """The check's probes, in the order in which its grader takes their observations."""
    match check:
        case CommandCheck(command=command) | OracleCheck(oracle=command):
            return (CommandProbe(command=command, seconds=check.seconds or task.limits.tool_seconds),)
        case FileCheck():
            return (FileProbe(path=check.file),)
        case SqlCheck():
            return (SqlProbe(database=check.database or _only_database(task), query=check.sql),)
        case UnchangedRowsCheck():
            return (TablesProbe(database=check.unchanged_rows),)
        case PythonCheck() | JudgeCheck():
            return tuple(FileProbe(path=path) for path in check.files)
        case _:
            return ()


def _only_database(task: Task) -> str:
    built = {step.sqlite for step in task.setup if step.sqlite}
    if len(built) != 1:
        raise InputError(f"task '{task.id}': an sql check needs `database`, unless `setup` builds exactly one")
    return built.pop()
