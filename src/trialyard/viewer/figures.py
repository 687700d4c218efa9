"""The data of a run's figures. The templates draw them."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from trialyard.report.models import AgentScore, Diagnosis, Measure, TaskScore
from trialyard.report.table import AttemptTable, Bools
from trialyard.viewer.cache import OpenRun
from trialyard.viewer.filters import select

MAX_SQUARES = 60
MAX_NODES = 30
TIME_BINS = 48
_MAX_POINTS = 24
_URGENCY = {"flaky": 0, "failing": 1, "unknown": 2, "reliable": 3}


class Square(NamedTuple):
    """One trial in the grid. It is dimmed unless `chosen`."""

    trial: int
    verdict: str
    chosen: bool


class GridCell(NamedTuple):
    """One agent's repeats of one task."""

    score: TaskScore
    squares: list[Square]


class GridRow(NamedTuple):
    """One task, with the diagnosis of its least reliable agent."""

    task: str
    cells: dict[str, GridCell]
    diagnosis: Diagnosis | None


def grid(opened: OpenRun, wanted: Mapping[str, str], start: int, size: int) -> tuple[list[GridRow], int]:
    """Some of the tasks that have a chosen trial, flaky ones first, and how many there are in all."""
    chosen = select(opened, wanted)
    with_chosen_trial = opened.table.task.count(chosen)
    scores: dict[str, dict[str, TaskScore]] = {}
    for entry in opened.summary.agents:
        if wanted.get("agent") not in (None, entry.agent):
            continue
        for score in entry.tasks:
            if not wanted or score.task in with_chosen_trial:
                scores.setdefault(score.task, {})[entry.agent] = score
    worst = {task: min(own.values(), key=lambda score: _URGENCY[score.status]) for task, own in scores.items()}
    in_order = sorted(scores, key=lambda task: (_URGENCY[worst[task].status], worst[task].risk != "high", task))
    tasks = in_order[start : start + size]
    squares = _squares(opened.table, set(tasks), chosen)
    rows: list[GridRow] = []
    for task in tasks:
        cells = {agent: GridCell(score, squares.get((task, agent), [])) for agent, score in scores[task].items()}
        rows.append(GridRow(task, cells, worst[task].diagnosis))
    return rows, len(scores)


def _squares(table: AttemptTable, tasks: set[str], chosen: Bools) -> dict[tuple[str, str], list[Square]]:
    """The first trials of these tasks, by task and agent."""
    squares: dict[tuple[str, str], list[Square]] = {}
    rows = np.flatnonzero(table.result & table.task.where(lambda task: task in tasks))
    for row in map(int, rows[np.argsort(table.trial[rows])]):
        own = squares.setdefault((table.task[row], table.agent[row]), [])
        if len(own) < MAX_SQUARES:
            own.append(Square(int(table.trial[row]), table.outcome[row].verdict, bool(chosen[row])))
    return squares


def curve_ks(entry: AgentScore) -> list[int]:
    """The values of k to draw."""
    defined = [k for k, value in entry.pass_hat_k.items() if value is not None]
    step = len(defined) // _MAX_POINTS + 1
    return sorted({*defined[::step], *defined[-1:]})


class Spending(NamedTuple):
    """Each agent's score, with its mean of one measure."""

    measure: Measure
    points: list[tuple[AgentScore, float]]


def spending(opened: OpenRun) -> Spending | None:
    """What a trial of each agent takes on average, in the first of these measures that any agent recorded."""
    table = opened.table
    for measure in ("cost", "tokens", "seconds"):
        known = (table.passed | table.failed) & (table.measures[measure] >= 0)
        points: list[tuple[AgentScore, float]] = []
        for entry in opened.summary.agents:
            rows = known & select(opened, {"agent": entry.agent, "kind": entry.kind})
            if rows.any():
                points.append((entry, float(table.measures[measure][rows].mean())))
        if any(mean for _, mean in points):
            return Spending(measure, points)
    return None


def axis_end(most: float) -> float:
    """The first figure from `most` on whose quarters are round."""
    unit = 10 ** math.floor(math.log10(most))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= most)


class Patch(NamedTuple):
    """The attempts that one node started in one stretch of time."""

    column: int
    since: float
    before: float
    attempts: int
    bad: int
    """Failed, or left with no verdict."""
    incident: str | None


class NodeMap(NamedTuple):
    """A run's attempts by node and time."""

    patches: dict[str | None, list[Patch]]
    left_out: int
    """How many nodes are not drawn."""


def node_map(opened: OpenRun) -> NodeMap:
    """The map of a run's nodes, with those of incidents first."""
    table = opened.table
    timed = ~np.isnan(table.started)
    if not timed.any():
        return NodeMap({}, 0)
    incident = np.full(len(table.cell), -1)
    for number, (_, cause) in enumerate(opened.incidents.values()):
        incident[cause.rows] = number
    nodes = dict(table.place.map(lambda place: place.node).split(timed))

    def most_affected_first(node: str | None) -> tuple[float, str]:
        share_in_incidents = float((incident[nodes[node]] >= 0).mean())
        return -round(share_in_incidents, 1), node or ""

    order = sorted(nodes, key=most_affected_first)
    first = float(table.started[timed].min())
    last = float(table.started[timed].max()) + 0.001
    edges = [first + (last - first) * step / TIME_BINS for step in range(TIME_BINS + 1)]
    names = list(opened.incidents)
    bad = table.outcome.where(lambda outcome: outcome.verdict in ("fail", "undetermined"))

    def patches(node: str | None) -> Iterator[Patch]:
        columns = np.searchsorted(edges, table.started[nodes[node]], "right") - 1
        for column in map(int, np.unique(columns)):
            rows = nodes[node][columns == column]
            hit = int(incident[rows].max())
            name = names[hit] if hit >= 0 else None
            yield Patch(column, edges[column], edges[column + 1], len(rows), int(bad[rows].sum()), name)

    return NodeMap({node: list(patches(node)) for node in order[:MAX_NODES]}, max(len(order) - MAX_NODES, 0))
