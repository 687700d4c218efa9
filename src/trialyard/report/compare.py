"""Which of several agents is better on the same tasks, and whether the evidence can tell."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from trialyard.core.errors import InputError
from trialyard.core.task import Kind
from trialyard.core.text import counted, listed, percent, points
from trialyard.report import statistics
from trialyard.report.conditions import task_changes
from trialyard.report.models import Comparison, Contender, Pair, TaskChange
from trialyard.report.sides import Side
from trialyard.report.table import Floats, Ints

MAX_CONTENDERS = 100


def shared_tasks(sides: Sequence[Side]) -> dict[Kind, list[str]]:
    """The tasks on which every side has a verdict, by kind. A real task's kind outranks an imported one's."""
    if not 2 <= len(sides) <= MAX_CONTENDERS:
        raise InputError(f"a comparison takes from 2 to {MAX_CONTENDERS} agents, as RUN or RUN:AGENT; got {len(sides)}")
    name, times = Counter(map(str, sides)).most_common(1)[0]
    if times > 1:
        raise InputError(f"{name} is given twice; compare it with another agent or run")
    plan = next((side.plan for side in sides if side.plan.purpose != "import"), sides[0].plan)
    found: dict[Kind, list[str]] = {"regression": [], "capability": []}
    for task in sides[0].cells:
        if all(task in side.cells and side.analysis.tally.decided[side.cells[task]] for side in sides):
            found[plan.task[task].kind].append(task)
    if not any(found.values()):
        raise InputError(f"{listed([*map(str, sides)])} have no task in common with a verdict; tasks are paired by id")
    return {kind: tasks for kind, tasks in found.items() if tasks}


def compare(sides: Sequence[Side], kind: Kind, tasks: list[str]) -> Comparison:
    """The comparison of some sides on tasks that `shared_tasks` gave."""
    names = _names(sides)
    cells = [np.array([side.cells[task] for task in tasks]) for side in sides]
    passed = [side.analysis.tally.passed[own] for side, own in zip(sides, cells, strict=True)]
    decided = [side.analysis.tally.decided[own] for side, own in zip(sides, cells, strict=True)]
    rates = [c / n for c, n in zip(passed, decided, strict=True)]
    order = list(range(len(sides)))
    if len(sides) > 2:
        order.sort(key=lambda number: -rates[number].mean())
    pairs = _pairs([names[number] for number in order], [rates[number] for number in order])
    k = min(int(np.median(n)) for n in decided)
    contenders = [_contender(sides[number], names[number], cells[number], k, pairs) for number in order]
    conditions = differing_conditions(sides, names)
    thin = list(_thin(sides, contenders))
    comparison = Comparison(
        kind=kind,
        tasks=len(tasks),
        k=k,
        stands=not thin,
        summary=("These scores do not stand yet. " if thin else "") + _summary(contenders, pairs, len(tasks)),
        contenders=tuple(contenders),
        pairs=tuple(pairs),
        conditions=conditions,
        warnings=tuple(dict.fromkeys([*thin, *unlike(sides, tasks, list(conditions)), *_left_out(sides, kind, tasks)])),
    )
    if len(sides) > 2:
        return comparison
    changes = _changes(tasks, passed, decided)
    return comparison.model_copy(
        update={name: getattr(pairs[0], name) for name in ("difference", "interval", "p_value", "detectable")}
        | {"regressed": tuple(change for change in changes if change.difference < 0)}
        | {"improved": tuple(change for change in changes if change.difference > 0)}
    )


def _names(sides: Sequence[Side]) -> list[str]:
    """The agents' names where those tell the sides apart."""
    agents = [side.agent for side in sides]
    return agents if len(set(agents)) == len(agents) else [*map(str, sides)]


def _pairs(names: list[str], rates: list[Floats]) -> list[Pair]:
    numbers = list(combinations(range(len(names)), 2))
    adjusted = statistics.holm([statistics.sign_flip(rates[b] - rates[a]) for a, b in numbers])
    return [
        Pair(
            first=names[a],
            second=names[b],
            difference=float((rates[b] - rates[a]).mean()),
            interval=statistics.paired_interval(rates[b] - rates[a]),
            p_value=p_value,
            significant=p_value <= statistics.LEVEL,
            detectable=statistics.detectable(rates[b] - rates[a], tests=len(numbers)),
        )
        for (a, b), p_value in zip(numbers, adjusted, strict=True)
    ]


def _contender(side: Side, name: str, cells: Ints, k: int, pairs: list[Pair]) -> Contender:
    tally = side.analysis.tally
    rates = tally.passed[cells] / tally.decided[cells]
    kinds = {side.plan.task[side.plan.cells[cell].task].kind for cell in map(int, cells)}
    of_kind = [cell for task, cell in side.cells.items() if side.plan.task[task].kind in kinds]
    wins = [(p.first, p.second) if p.difference < 0 else (p.second, p.first) for p in pairs if p.significant]
    return Contender(
        name=name,
        run=side.plan.run,
        agent=side.agent,
        pass_rate=float(rates.mean()),
        interval=statistics.task_interval(rates),
        pass_hat_k=statistics.mean(statistics.pass_hat(tally.passed[cells], tally.decided[cells], k)),
        coverage=tally.coverage(np.array(of_kind)),  # with the tasks that lost every trial, and so are not shared
        efficiency=tally.efficiency(cells),
        beats=tuple(loser for winner, loser in wins if winner == name),
    )


def _summary(contenders: list[Contender], pairs: list[Pair], tasks: int) -> str:
    if len(contenders) > 2:
        best, *rest = contenders
        if level := [other.name for other in rest if other.name not in best.beats]:
            return f"{best.name} scores highest, but on {counted(tasks, 'task')} is not shown to beat {listed(level)}."
        return f"{best.name} is better than each of the other {len(rest)}."
    pair = pairs[0]
    low, high = map(points, pair.interval)
    figures = f"{points(pair.difference)} points (95% interval {low} to {high}), p = {pair.p_value:.2g}"
    if pair.significant:
        return f"{pair.second} is {'better' if pair.difference > 0 else 'worse'} than {pair.first}: {figures}."
    return f"{pair.second} is not shown to differ from {pair.first}: {figures}."


def _changes(tasks: list[str], passed: list[Ints], decided: list[Ints]) -> list[TaskChange]:
    """The tasks whose rates differ, the largest difference first."""

    @cache
    def p_value(c: int, n: int, other_c: int, other_n: int) -> float:
        return min(2 * statistics.fisher(c, n, other_c, other_n), 2 * statistics.fisher(other_c, other_n, c, n), 1)

    counts = zip(tasks, *(column.tolist() for column in (passed[0], decided[0], passed[1], decided[1])), strict=True)
    changes = [
        TaskChange(task=task, first=(a, m), second=(b, n), difference=b / n - a / m, p_value=p_value(a, m, b, n))
        for task, a, m, b, n in counts
        if a * n != b * m
    ]
    return sorted(changes, key=lambda change: (-round(abs(change.difference), 9), change.task))


def differing_conditions(sides: Sequence[Side], names: Sequence[str]) -> dict[str, dict[str, str | None]]:
    """Each condition that is not the same for all sides, with its value for each."""
    held = dict(zip(names, (side.conditions() for side in sides), strict=True))
    keys = sorted({key for conditions in held.values() for key in conditions})
    values = {key: {name: conditions.get(key) for name, conditions in held.items()} for key in keys}
    return {key: by_name for key, by_name in values.items() if len(set(by_name.values())) > 1}


def unlike(sides: Sequence[Side], tasks: list[str], conditions: list[str]) -> Iterator[str]:
    """The reasons why a difference may not be the agents' own."""
    plans = list({side.plan.run: side.plan for side in sides}.values())
    real = [plan for plan in plans if plan.purpose != "import"]
    changed = {
        task: parts
        for task in tasks
        for plan in real[1:]
        if (parts := task_changes(real[0].task[task], plan.task[task]))
    }
    if changed:
        examples = listed([f"{task} ({', '.join(parts)})" for task, parts in changed.items()])
        yield f"The runs have different versions of {counted(len(changed), 'task')}: {examples}."
    if len(plans) > max(len(real), 1):
        yield "Imported results do not record task versions, so tasks with one id are taken to be the same."
    if len(conditions) > 1:
        yield f"{len(conditions)} conditions differ ({listed(conditions, 5)}), so no one of them is shown to matter."
    for side in sides:
        yield from side.analysis.cautions(side.agent)


def _thin(sides: Sequence[Side], contenders: list[Contender]) -> Iterator[str]:
    for side in sides:
        if not side.analysis.table.complete:
            yield f"Run {side.plan.run} is unfinished."
    floor = sides[0].analysis.tally.min_coverage
    for contender in contenders:
        if contender.coverage < floor:
            share = percent(contender.coverage)
            yield f"Only {share} of {contender.name}'s trials have a verdict, and {percent(floor)} must."


def _left_out(sides: Sequence[Side], kind: Kind, tasks: list[str]) -> Iterator[str]:
    seen = {task for side in sides for task in side.cells if side.plan.task[task].kind == kind}
    left = seen.difference(tasks, *shared_tasks(sides).values())
    if left:
        yield f"Left out, since not every agent has a verdict there: {listed(sorted(left))}."
