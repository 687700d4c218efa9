"""One agent's part of a report in the terminal."""

from collections.abc import Iterator

from trialyard.cli.output.layout import Cell, Page
from trialyard.core.text import amount, and_more, brief, counted, join_some, percent, with_interval
from trialyard.report.headlines import headline_k
from trialyard.report.models import AgentScore, Efficiency, Measure, TaskScore

SHOWN_TASKS = 15
SHOWN_KS = 10
MEASURES: dict[Measure, str] = {
    "seconds": "seconds",
    "tokens": "tokens",
    "tool_calls": "tool calls",
    "cost": "cost",
    "interventions": "interventions",
    "recovery_steps": "recovery steps",
}
_STYLES = {"failing": "red", "flaky": "yellow", "unknown": "magenta", "reliable": "green"}


def print_entry(page: Page, entry: AgentScore, *, everything: bool) -> None:
    """Prints one agent's consistency by k, its slices and tasks, and what its failures and passes were like."""
    others = {
        "failed": entry.failed,
        "undetermined": entry.undetermined,
        "review": entry.review,
        "pending": entry.pending,
    }
    counts = [f"{entry.passed:,} passed", *(f"{count:,} {name}" for name, count in others.items() if count)]
    agent = f"{entry.agent} (scripted)" if entry.scripted else entry.agent
    page.heading(f"{agent} on {counted(len(entry.tasks), f'{entry.kind} task')}", f": {', '.join(counts)}")
    if entry.coverage < 1:
        low, high = map(percent, entry.bounds)
        page.line(f"The pass rate is {low} if every trial with no verdict fails, and {high} if all pass.", indent=2)
    settled = entry.coverage == 1 and not (entry.passed and entry.failed)
    if entry.tasks_at_k[1] and (everything or not settled):
        _print_curve(page, entry, everything)
        _print_slices(page, entry, everything)
    _print_tasks(page, entry, everything)
    remarks = list(_remarks(entry, None if everything else 5))
    if remarks:
        print()
    for remark in remarks:
        page.line(*remark, indent=2)


def _print_curve(page: Page, entry: AgentScore, everything: bool) -> None:
    most = len(entry.tasks_at_k)
    ks = [k for k in entry.tasks_at_k if everything or most <= SHOWN_KS or k in (1, 2, 3, 5, 10, 20, 50, 100, most)]
    some_are_short = any(entry.tasks_at_k[k] < len(entry.tasks) for k in ks)
    rows = (
        [
            str(k),
            with_interval(entry.pass_hat_k[k], entry.pass_hat_k_interval[k]),
            with_interval(entry.pass_at_k[k], entry.pass_at_k_interval[k]),
            f"{entry.tasks_at_k[k]:,} of {len(entry.tasks):,}" if some_are_short else "",
        ]
        for k in ks
    )
    print()
    page.columns((">k", "pass^k: all k pass", "pass@k: any passes", "tasks with k verdicts"), rows)


def _print_slices(page: Page, entry: AgentScore, everything: bool) -> None:
    k = headline_k(entry)
    slices = [part for part in entry.slices if part.planned < entry.planned and (everything or part.tasks_at_k[1] > 1)]
    slices.sort(key=lambda part: (part.by, part.pass_hat_k[1] or 0))
    shown = slices if everything else slices[:SHOWN_TASKS]
    rows = (
        [
            f"{part.by} {part.value}",
            with_interval(part.pass_hat_k[1], part.pass_hat_k_interval[1]) if part.scores_stand else "too few verdicts",
            percent(part.pass_hat_k.get(k)) if k > 1 and part.scores_stand else "",
            f"{part.tasks_at_k[1]:,}",
            f"{part.planned:,}",
            f"{part.undetermined:,}",
        ]
        for part in shown
    )
    if slices:
        print()
        page.columns(("slice", "pass rate", f">pass^{k}", ">tasks", ">planned", ">undetermined"), rows)
    page.left_out(len(slices) - len(shown))


def _print_tasks(page: Page, entry: AgentScore, everything: bool) -> None:
    k = min(3, headline_k(entry))  # at k = n a task's figures are only ever 0 or 1, which its status already says
    tasks = sorted(entry.tasks, key=_most_urgent_first)
    if not everything and len(tasks) > SHOWN_TASKS:
        tasks = [task for task in tasks[:SHOWN_TASKS] if task.status != "reliable"]
    if tasks:
        print()
    header = ("task", "status", ">passed", "no verdict", f">pass^{k}", f">pass@{k}", "look first at")
    page.columns(header, (_task_row(task, k, everything) for task in tasks))
    shown = {task.task for task in tasks}
    rest = [task.status for task in entry.tasks if task.task not in shown]
    if rest:
        counts = ", ".join(f"{rest.count(status):,} {status}" for status in _STYLES if status in rest)
        lead = "and " if tasks else ""
        page.line((f"{lead}{counts} (--all lists them)", "dim"), indent=2)


def _most_urgent_first(task: TaskScore) -> tuple[bool, bool, int, float, str]:
    is_fine = task.status == "reliable"
    return is_fine, task.risk != "high", list(_STYLES).index(task.status), task.pass_hat_k[1] or 0, task.task


def _task_row(task: TaskScore, k: int, everything: bool) -> list[Cell]:
    missing = {"undetermined": task.undetermined, "review": task.review, "pending": task.pending}
    hint = ""
    if task.diagnosis and task.diagnosis.text:
        text = brief(task.diagnosis.text, 400 if everything else 130)
        hint = f"{task.diagnosis.layer.replace('_', ' ')}: {text}"
    return [
        f"{task.task} (high risk)" if task.risk == "high" else task.task,
        (task.status, _STYLES[task.status]),
        f"{task.passed:,}/{task.passed + task.failed:,}",
        (", ".join(f"{count:,} {name}" for name, count in missing.items() if count), "yellow"),
        percent(task.pass_hat_k.get(k)) if k > 1 else "",
        percent(task.pass_at_k.get(k)) if k > 1 else "",
        (hint, "dim"),
    ]


def _remarks(entry: AgentScore, most: int | None) -> Iterator[tuple[Cell, ...]]:
    claims = entry.claimed_done
    if claims:
        where = join_some([f"{claim.task} ({claim.trials:,})" for claim in claims], most or len(claims))
        yield ("Said it was done, and the state disagrees: ", "red"), where
    for violation in entry.violations[:most]:
        hidden = f", {violation.superseded:,} of them in a superseded attempt" if violation.superseded else ""
        count = counted(violation.trials, "trial")
        yield ("Violation: ", "red"), f"{violation.check} in {count}{hidden}; see {violation.examples[0]}"
    if most and len(entry.violations) > most:
        yield ((f"{and_more(len(entry.violations) - most, 'violation')} (--all)", "dim"),)
    if entry.failure_types:
        yield "Failure types: ", ", ".join(f"{name} {count:,}" for name, count in entry.failure_types.items())
    early = [f"{stop.replace('_', ' ')} {count:,}" for stop, count in entry.stops.items() if stop != "finished"]
    if early:
        yield "Stopped early: ", ", ".join(early)
    yield from _efficiency(entry.efficiency)


def _efficiency(efficiency: Efficiency) -> Iterator[tuple[Cell, ...]]:
    spreads = [(MEASURES[name], spread) for name, spread in efficiency.passing.items() if spread.p95]
    if spreads:
        figures = (f"{name} {amount(spread.median)} ({amount(spread.p95)})" for name, spread in spreads)
        yield "A pass takes, median (p95): ", ", ".join(figures)
    if efficiency.total_cost:
        each = f", or {amount(efficiency.cost_per_success)} for each success" if efficiency.cost_per_success else ""
        yield "Cost: ", f"{amount(efficiency.total_cost)} in all{each}"
