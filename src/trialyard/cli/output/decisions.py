"""Comparisons and a gate's decision in the terminal."""

from collections.abc import Iterable

from trialyard.cli.output.layout import Cell, Page
from trialyard.cli.output.scores import MEASURES
from trialyard.core.text import amount, counted, listed, percent, points, with_interval
from trialyard.report.gate.formats import headline
from trialyard.report.gate.policy import GateDecision
from trialyard.report.models import Comparison, Contender, TaskChange

SHOWN_TASKS = 10
_STYLES = {"pass": "green", "fail": "red", "undecided": "yellow"}


def print_comparison(comparison: Comparison, *, everything: bool) -> None:
    """The answer, the contenders, the tasks that moved, and what else differed."""
    page, k, ranked = Page(), comparison.k, len(comparison.contenders) > 2
    page.line((comparison.summary, "bold"))
    reach = [pair.detectable for pair in comparison.pairs]
    tasks = counted(comparison.tasks, f"{comparison.kind} task")
    if None in reach:
        page.line(f"With only {tasks}, even a large difference may not show. More tasks help more than more trials.")
    else:
        least = max(filter(None, reach)) * 100
        page.line(f"Paired over {tasks}, which would usually show a true difference of {least:.0f} points or more.")

    def row(contender: Contender) -> list[Cell]:
        rate = with_interval(contender.pass_rate, contender.interval)
        beats = listed(contender.beats, 100 if everything else 4) * ranked
        return [
            (contender.name, "bold"),
            rate,
            percent(contender.pass_hat_k) * (k > 1),
            percent(contender.coverage),
            beats,
        ]

    print()
    header = ("agent", "pass rate", f">pass^{k}", ">with a verdict", "better than")
    page.columns(header, map(row, comparison.contenders))
    if ranked:
        page.heading("Second minus first", ", with p adjusted for all pairs")
        pairs = [pair for pair in comparison.pairs if everything or pair.first == comparison.contenders[0].name]
        rows = (
            [p.first, p.second, points(p.difference), " to ".join(map(points, p.interval)), f"{p.p_value:.2g}"]
            for p in pairs
        )
        page.columns(("first", "second", ">points", "95% interval", ">p"), rows)
    _print_changes(page, ("Regressed", "bold red"), comparison.regressed, everything)
    _print_changes(page, ("Improved", "bold green"), comparison.improved, everything)
    _print_efficiency(page, comparison.contenders)
    if comparison.conditions:
        page.heading("Conditions that differ")
        rows = ([name, *(value or "-" for value in values.values())] for name, values in comparison.conditions.items())
        page.columns(("", *(f" {name}".strip(" >") for name in next(iter(comparison.conditions.values())))), rows)
    _print_warnings(page, comparison.warnings)


def _print_changes(page: Page, title: Cell, changes: tuple[TaskChange, ...], everything: bool) -> None:
    if not changes:
        return
    page.heading(title, f": {counted(len(changes), 'task')}")
    shown = changes if everything else changes[:SHOWN_TASKS]
    rows = (
        [
            c.task,
            "{}/{}".format(*c.first),
            "->",
            "{}/{}".format(*c.second),
            f"p = {c.p_value:.2g}" * (c.p_value <= 0.05),
        ]
        for c in shown
    )
    page.columns([""] * 5, rows)
    if len(changes) > len(shown):
        page.line((f"and {len(changes) - len(shown):,} more (--all)", "dim"), indent=2)


def _print_efficiency(page: Page, contenders: tuple[Contender, ...]) -> None:
    def row(contender: Contender) -> list[Cell]:
        spreads = map(contender.efficiency.passing.get, MEASURES)
        figures = [
            f"{amount(spread.median)} ({amount(spread.p95)})" if spread and spread.p95 else "" for spread in spreads
        ]
        each = contender.efficiency.cost_per_success
        return [contender.name, *figures, amount(each) if each else ""]

    rows = [*map(row, contenders)]
    if any(any(cells[1:]) for cells in rows):
        page.heading("A pass takes", ", median (p95)")
        page.columns(("agent", *MEASURES.values(), "cost for each success"), rows)


def print_decision(decision: GateDecision) -> None:
    """The answer, then each finding, the gravest first."""
    page = Page()
    page.line((headline(decision), f"bold {_STYLES[decision.outcome]}"))
    print()
    for finding in decision.findings:
        outcome = f"{finding.outcome.upper()} ", f"bold {_STYLES[finding.outcome]}"
        page.line(outcome, (finding.rule, "bold"), f": {finding.agent} on {finding.scope}")
        page.line(finding.reason, indent=5)
    _print_warnings(page, decision.warnings)


def _print_warnings(page: Page, warnings: Iterable[str]) -> None:
    for number, warning in enumerate(warnings):
        if not number:
            page.heading(("Warnings", "bold yellow"))
        page.line(warning, indent=2)
