"""Which of a run's trials a link or a filter stands for."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from trialyard.core.errors import InputError
from trialyard.core.plan import TrialId
from trialyard.report.build import RunAnalysis
from trialyard.report.table import AttemptEnding, AttemptTable, Bools

_TESTS: dict[str, Callable[[AttemptTable, str], Bools]] = {
    "agent": lambda table, wanted: table.agent.where(lambda name: name == wanted),
    "task": lambda table, wanted: table.task.where(lambda name: name == wanted),
    "kind": lambda table, wanted: table.task.where(lambda name: table.plan.task[name].kind == wanted),
    "suite": lambda table, wanted: table.task.where(lambda name: table.plan.task[name].suite == wanted),
    "risk": lambda table, wanted: table.task.where(lambda name: table.plan.task[name].risk == wanted),
    "tag": lambda table, wanted: table.task.where(lambda name: wanted in table.plan.task[name].tags),
    "verdict": lambda table, wanted: table.outcome.where(lambda outcome: outcome.verdict == wanted),
    "blame": lambda table, wanted: table.outcome.where(lambda outcome: outcome.blame == wanted),
    "stop": lambda table, wanted: table.outcome.where(lambda outcome: outcome.stop == wanted),
    "failure": lambda table, wanted: table.outcome.where(lambda outcome: outcome.failure_type == wanted),
    "violation": lambda table, wanted: table.outcome.where(lambda outcome: wanted in outcome.violations),
    "claimed": lambda table, _: table.outcome.where(lambda outcome: outcome.claimed_done),
    "node": lambda table, wanted: table.place.where(lambda place: place.node == wanted),
    "since": lambda table, wanted: table.started >= float(wanted),
    "before": lambda table, wanted: table.started < float(wanted),
}


class AttemptLine(NamedTuple):
    """An attempt as a line of a list."""

    id: TrialId
    outcome: AttemptEnding
    node: str | None
    seconds: float | None
    is_result: bool


def conditions(query: Mapping[str, str]) -> dict[str, str]:
    """The part of a query that selects trials. `attempts` takes in those that are not their trial's result."""
    return {name: query[name] for name in (*_TESTS, "incident", "attempts") if query.get(name)}


def select(analysis: RunAnalysis, wanted: Mapping[str, str]) -> Bools:
    """The rows for which every condition holds."""
    table = analysis.table
    rows = np.ones(len(table.cell), dtype=bool) if "attempts" in wanted else table.result.copy()
    try:
        for name in wanted.keys() & _TESTS.keys():
            rows &= _TESTS[name](table, wanted[name])
        if "incident" in wanted:
            _, cause = analysis.incidents[wanted["incident"]]
            rows &= table.mask(cause.rows)
    except (KeyError, ValueError):
        raise InputError("this link names an incident or a time that the run does not have") from None
    return rows


def attempt_line(table: AttemptTable, row: int) -> AttemptLine:
    """The line for one row, from the table alone."""
    seconds = float(table.seconds[row])
    return AttemptLine(
        id=TrialId(table.task[row], table.agent[row], int(table.trial[row])),
        outcome=table.outcome[row],
        node=table.place[row].node,
        seconds=None if np.isnan(seconds) else seconds,
        is_result=bool(table.result[row]),
    )
