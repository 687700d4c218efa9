"""The data of a run's figures. The templates draw them."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from trialyard.report.models import AgentScore, Diagnosis, Measure, TaskScore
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
    table, chosen = opened.table, select(opened, wanted)
    shown = table.task.count(chosen)
    scores: dict[str, dict[str, TaskScore]] = {}
    for entry in opened.summary.agents:
        for score in entry.tasks:
            if wanted.get("agent") in (None, entry.agent) and (score.task in shown or not wanted):
                scores.setdefault(score.task, {})[entry.agent] = score

    def worst(task: str) -> TaskScore:
        return min(scores[task].values(), key=lambda score: _URGENCY[score.status])

    tasks = sorted(scores, key=lambda t: (_URGENCY[worst(t).status], worst(t).risk != "high", t))[start : start + size]
    squares: dict[tuple[str, str], list[Square]] = {}
    rows = np.flatnonzero(table.result & table.task.where(set(tasks).__contains__))
    for row in map(int, rows[np.argsort(table.trial[rows])]):
        if len(own := squares.setdefault((table.task[row], table.agent[row]), [])) < MAX_SQUARES:
            own.append(Square(int(table.trial[row]), table.outcome[row].verdict, bool(chosen[row])))
    cells = {t: {a: GridCell(s, squares.get((t, a), [])) for a, s in scores[t].items()} for t in tasks}
    return [GridRow(task, cells[task], worst(task).diagnosis) for task in tasks], len(scores)


def curve_ks(entry: AgentScore) -> list[int]:
    """The values of k to draw."""
    defined = [k for k, value in entry.pass_hat_k.items() if value is not None]
    return sorted({*defined[:: len(defined) // _MAX_POINTS + 1], *defined[-1:]})


def spending(opened: OpenRun) -> tuple[Measure, list[tuple[AgentScore, float]]] | None:
    """What a trial of each agent takes on average, in the first of these measures that any agent recorded."""
    table = opened.table
    for measure in ("cost", "tokens", "seconds"):
        known = (table.passed | table.failed) & (table.measures[measure] >= 0)
        points = [
            (entry, float(table.measures[measure][rows].mean()))
            for entry in opened.summary.agents
            if (rows := known & select(opened, {"agent": entry.agent, "kind": entry.kind})).any()
        ]
        if any(mean for _, mean in points):
            return measure, points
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


def node_map(opened: OpenRun) -> tuple[dict[str | None, list[Patch]], int]:
    """Patches by node, those of incidents first, and how many nodes are left out."""
    table = opened.table
    if not (timed := ~np.isnan(table.started)).any():
        return {}, 0
    incident = np.full(len(table.cell), -1)
    for number, (_, cause) in enumerate(opened.incidents.values()):
        incident[cause.rows] = number
    nodes = dict(table.place.map(lambda place: place.node).split(timed))
    order = sorted(nodes, key=lambda node: (-round(float((incident[nodes[node]] >= 0).mean()), 1), node or ""))
    first, last = float(table.started[timed].min()), float(table.started[timed].max()) + 0.001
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

    return {node: list(patches(node)) for node in order[:MAX_NODES]}, max(len(order) - MAX_NODES, 0)
