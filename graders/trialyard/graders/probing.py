"""What each check needs to see in the sandbox."""

from trialyard.core.checks import Check
from trialyard.core.checks.answer import JudgeCheck, OracleCheck, OracleQuery, PythonCheck
from trialyard.core.checks.state import CommandCheck, FileCheck, RewardCheck, SqlCheck, UnchangedRowsCheck
from trialyard.core.errors import InputError
from trialyard.core.probes import (
    OBSERVED,
    CommandProbe,
    FileProbe,
    Observation,
    Probe,
    RewardProbe,
    SqlProbe,
    TablesProbe,
    is_outside,
)
from trialyard.core.task import Task

UNOBSERVED = Observation(problem="unobserved", detail="it was not looked at")


def probes(check: Check, task: Task) -> tuple[Probe, ...]:
    """The check's probes, in the order in which its grader takes their observations."""
    found = _probes(check, task)
    for probe in filter(is_outside, found):
        place = probe.database if isinstance(probe, SqlProbe | TablesProbe) else OBSERVED
        if place.startswith(OBSERVED) and not (task.outside and task.outside.observe):
            raise InputError(f"task '{task.id}': a check reads {OBSERVED}, which needs an `observe` hook in `outside`")
        if not place.startswith(OBSERVED) and not (task.outside and place[1:] in task.outside.secrets):
            raise InputError(f"task '{task.id}': a check reads {place}; list that variable in `outside`, as `secrets`")
    return found


def _probes(check: Check, task: Task) -> tuple[Probe, ...]:
    match check:
        case RewardCheck() if not task.harbor:
            raise InputError(f"task '{task.id}': only a Harbor task has a `reward`")
        case RewardCheck():
            return (RewardProbe(),)
        case OracleCheck(oracle=OracleQuery() as query):
            return (SqlProbe(database=query.database or _only_database(task), query=query.sql),)
        case CommandCheck(command=command) | OracleCheck(oracle=str() as command):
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
