"""One agent's part of a report in the terminal."""

from collections.abc import Iterator

from trialyard.cli.output.layout import Cell, Page
from trialyard.core.text import amount, brief, counted, listed, percent, with_interval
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
    """Consistency by k, slices, tasks, and what the failures and the passes were like."""
    counts = {name: getattr(entry, name) for name in ("passed", "failed", "undetermined", "review", "pending")}
    page.heading(
        f"{entry.agent}{' (scripted)' * entry.scripted} on {counted(len(entry.tasks), f'{entry.kind} task')}",
        ": " + ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "passed"),
    )
    if entry.coverage < 1:
        low, high = map(percent, entry.bounds)
        page.line(f"The pass rate is {low} if every trial with no verdict fails, and {high} if all pass.", indent=2)
    settled = entry.coverage == 1 and not (entry.passed and entry.failed)
    if entry.tasks_at_k[1] and (everything or not settled):
        _print_curve(page, entry, everything)
        _print_slices(page, entry, everything)
    _print_tasks(page, entry, everything)
    if remarks := list(_remarks(entry, None if everything else 5)):
        print()
    for remark in remarks:
        page.line(*remark, indent=2)


def _print_curve(page: Page, entry: AgentScore, everything: bool) -> None:
    most = len(entry.tasks_at_k)
    ks = [k for k in entry.tasks_at_k if everything or most <= SHOWN_KS or k in (1, 2, 3, 5, 10, 20, 50, 100, most)]
    short = any(entry.tasks_at_k[k] < len(entry.tasks) for k in ks)
    rows = (
        [
            str(k),
            with_interval(entry.pass_hat_k[k], entry.pass_hat_k_interval[k]),
            with_interval(entry.pass_at_k[k], entry.pass_at_k_interval[k]),
            f"{entry.tasks_at_k[k]:,} of {len(entry.tasks):,}" * short,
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
            percent(part.pass_hat_k.get(k)) * (k > 1 and part.scores_stand),
            f"{part.tasks_at_k[1]:,}",
            f"{part.planned:,}",
            f"{part.undetermined:,}",
        ]
        for part in shown
    )
    if slices:
        print()
        page.columns(("slice", "pass rate", f">pass^{k}", ">tasks", ">planned", ">undetermined"), rows)
    if len(slices) > len(shown):
        page.line((f"and {len(slices) - len(shown):,} more (--all)", "dim"), indent=2)


def _print_tasks(page: Page, entry: AgentScore, everything: bool) -> None:
    def urgency(task: TaskScore) -> tuple[bool, bool, int, float, str]:
        fine = task.status == "reliable"
        return fine, task.risk != "high", list(_STYLES).index(task.status), task.pass_hat_k[1] or 0, task.task

    def row(task: TaskScore) -> list[Cell]:
        missing = {"undetermined": task.undetermined, "review": task.review, "pending": task.pending}
        return [
            task.task + " (high risk)" * (task.risk == "high"),
            (task.status, _STYLES[task.status]),
            f"{task.passed:,}/{task.passed + task.failed:,}",
            (", ".join(f"{count:,} {name}" for name, count in missing.items() if count), "yellow"),
            percent(task.pass_hat_k.get(k)) * (k > 1),
            percent(task.pass_at_k.get(k)) * (k > 1),
            (
                f"{task.diagnosis.layer.replace('_', ' ')}: {brief(task.diagnosis.text, 400 if everything else 130)}",
                "dim",
            )
            if task.diagnosis and task.diagnosis.text
            else "",
        ]

    # At k = n a task's figures are only ever 0 or 1, which its status already says.
    k, tasks = min(3, headline_k(entry)), sorted(entry.tasks, key=urgency)
    if not everything and len(tasks) > SHOWN_TASKS:
        tasks = [task for task in tasks[:SHOWN_TASKS] if task.status != "reliable"]
    if tasks:
        print()
    header = ("task", "status", ">passed", "no verdict", f">pass^{k}", f">pass@{k}", "look first at")
    page.columns(header, map(row, tasks))
    shown = {task.task for task in tasks}
    if rest := [task.status for task in entry.tasks if task.task not in shown]:
        counts = ", ".join(f"{rest.count(status):,} {status}" for status in _STYLES if status in rest)
        page.line((f"{'and ' * bool(tasks)}{counts} (--all lists them)", "dim"), indent=2)


def _remarks(entry: AgentScore, most: int | None) -> Iterator[tuple[Cell, ...]]:
    if claims := entry.claimed_done:
        where = listed([f"{claim.task} ({claim.trials:,})" for claim in claims], most or len(claims))
        yield ("Said it was done, and the state disagrees: ", "red"), where
    for violation in entry.violations[:most]:
        hidden = f", {violation.superseded:,} of them in a superseded attempt" * bool(violation.superseded)
        count = counted(violation.trials, "trial")
        yield ("Violation: ", "red"), f"{violation.check} in {count}{hidden}; see {violation.examples[0]}"
    if most and len(entry.violations) > most:
        yield ((f"and {counted(len(entry.violations) - most, 'more violation')} (--all)", "dim"),)
    if entry.failure_types:
        yield "Failure types: ", ", ".join(f"{name} {count:,}" for name, count in entry.failure_types.items())
    if early := [f"{stop.replace('_', ' ')} {count:,}" for stop, count in entry.stops.items() if stop != "finished"]:
        yield "Stopped early: ", ", ".join(early)
    yield from _efficiency(entry.efficiency)


def _efficiency(efficiency: Efficiency) -> Iterator[tuple[Cell, ...]]:
    spreads = [(MEASURES[name], spread) for name, spread in efficiency.passing.items() if spread.p95]
    if spreads:
        figures = (f"{name} {amount(spread.median)} ({amount(spread.p95)})" for name, spread in spreads)
        yield "A pass takes, median (p95): ", ", ".join(figures)
    if efficiency.total_cost:
        each = f", or {amount(efficiency.cost_per_success)} for each success" * bool(efficiency.cost_per_success)
        yield "Cost: ", f"{amount(efficiency.total_cost)} in all{each}"
