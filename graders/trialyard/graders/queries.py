"""What the checks that query a database share: their probes, and telling a broken query from a changed database."""

import re

from trialyard.core.check import CheckContext, ProbeRequest, TaskFacts
from trialyard.core.check_outcome import CheckOutcome
from trialyard.core.errors import InputError
from trialyard.core.probes import Observation, SqlProbe, is_outside
from trialyard.graders.broken_checks import unless_broken
from trialyard.graders.hidden_code import has_word

_MISTAKES = re.compile(
    r"no such (?:function|collation)|wrong number of arguments|misuse of|unrecognized token|ambiguous|"
    r"do not have the same number|term out of range|term does not match|sub-select returns|row value misused|"
    r"GROUP BY clause|non-aggregate query|bindings supplied"
)
_REFUSED_BY_POSTGRES = re.compile(r"(?:operator|function) .*does not exist|permission denied|.* is ambiguous")


def query_probes(query: str, database: str, task: TaskFacts) -> ProbeRequest:
    """The probes for a query: it is run after the agent, and compiled before, to tell whose fault an error is.

    With no `database`, it is on the only one that the task's `setup` builds.
    """
    probe = SqlProbe(database=database or _only_database(task), query=query)
    if is_outside(probe) and task.outside and task.outside.observe:  # the hook is not run one more time for this
        return ProbeRequest(after=[probe])
    return ProbeRequest(after=[probe], before=[SqlProbe(database=probe.database, query=query, compile_only=True)])


def _only_database(task: TaskFacts) -> str:
    if len(task.databases) != 1:
        raise InputError(f"task '{task.id}': an sql check needs `database`, unless `setup` builds exactly one")
    (database,) = task.databases
    return database


def failed_query(query: str, database: str, context: CheckContext, expected: str) -> CheckOutcome:
    """The outcome of a query whose observation has a problem. The probes are those of `query_probes`."""
    (after,) = context.after
    outcome = CheckOutcome.from_problem(after, expected)
    if not context.before:
        return outcome
    (before,) = context.before
    if before.problem:
        return unless_broken(outcome, _fault(query, database, context.task, before, after), after)
    if after.problem == "unobserved" and _REFUSED_BY_POSTGRES.match(after.detail):  # for its types or its rights
        return CheckOutcome.of(False, expected, f"the query could run before the agent: {after.detail}")
    return outcome


def _fault(query: str, database: str, task: TaskFacts, before: Observation, after: Observation) -> str:
    """The query's mistake, or what it names that was never there and that nothing asks the agent to make."""
    if after.problem not in ("corrupt", "missing"):
        return ""
    is_same_error = after.detail == before.detail
    if _MISTAKES.search(after.detail):
        function = re.search(r"no such function: (\w+)", after.detail)
        is_own = is_same_error or (function and has_word(query, function[1]))
        return f"the query cannot run: {after.detail}" if is_own else ""
    others_may_make_it = "://" not in database and (task.environment.mcp or task.environment.has_services)
    if not is_same_error or not before.lacking or others_may_make_it:
        return ""
    if any(lacking.in_workspace or has_word(task.asked, lacking.subject) for lacking in before.lacking):
        return ""
    return f"{after.detail}; it was missing before the agent too, and nothing in the task asks for it"
