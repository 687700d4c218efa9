"""A report in the terminal: the scores, then what may have bent them, then where to look."""

import shlex
from collections.abc import Iterator

import typer

from trialyard.cli.app import Exit
from trialyard.cli.output.layout import Cell, Page
from trialyard.cli.output.scores import print_entry
from trialyard.core.text import brief, counted, listed, percent, with_interval
from trialyard.report.headlines import alerts, headline_k
from trialyard.report.models import AgentScore, Incident, Notice, Report

SHOWN = 10


def finish(report: Report, *, as_json: bool, everything: bool = False) -> None:
    """Prints the report, and exits with 3 where the run is unfinished or its scores do not stand."""
    if as_json:
        print(report.model_dump_json())
    else:
        print_report(report, everything=everything)
    if not report.stands:
        raise typer.Exit(Exit.UNFINISHED)


def print_report(report: Report, *, everything: bool = False) -> None:
    """Long lists are cut short unless `everything` is asked for."""
    page, most = Page(), None if everything else SHOWN
    tasks = len({task.task for entry in report.agents for task in entry.tasks})
    size = f"{counted(tasks, 'task')}, {counted(sum(entry.planned for entry in report.agents), 'trial')}"
    version = ", imported" * (report.purpose == "import") + f", regrade {report.regrade}" * bool(report.regrade)
    page.line((f"Run {report.run}", "bold"), f": {size}{version}")
    for text, is_fatal in alerts(report):
        page.line((text, "bold red" if is_fatal else "bold yellow"))
    print()
    _print_scores(page, report)
    for incident in report.incidents:
        _print_incident(page, incident)
    _print_losses(page, report, most)
    _print_notices(
        page, ("Check the set-up", "bold yellow"), [n for n in report.notices if n.grave and not n.is_alert], most
    )
    for entry in report.agents:
        print_entry(page, entry, everything=everything)
    _print_human(page, report)
    _print_notices(page, "Notes", [n for n in report.notices if not n.grave], most)
    print()
    for note in _footnotes(report, everything):
        page.line((note, "dim"))


def _print_scores(page: Page, report: Report) -> None:
    def row(entry: AgentScore) -> list[Cell]:
        k, statuses = headline_k(entry), [task.status for task in entry.tasks]
        rate = with_interval(entry.pass_hat_k[1], entry.pass_hat_k_interval[1])
        if not entry.scores_stand:
            rate = f"from {percent(entry.bounds[0])} to {percent(entry.bounds[1])}"
        counts = {status: statuses.count(status) for status in ("reliable", "flaky", "failing", "unknown")}
        return [
            (entry.agent, "bold"),
            entry.kind,
            (rate, "bold" if entry.scores_stand else "red"),
            f"pass^{k} {percent(entry.pass_hat_k[k])}" if k > 1 and entry.scores_stand else "",
            ", ".join(f"{count:,} {status}" for status, count in counts.items() if count),
            f"{entry.planned:,}",
            (f"{entry.undetermined:,}", "yellow" if entry.undetermined else ""),
        ]

    header = ("agent", "kind", "pass rate", "every time", "tasks", ">planned", ">undetermined")
    page.columns(header, map(row, report.agents), indent=0)


def _print_incident(page: Page, incident: Incident) -> None:
    style = "bold red" if incident.state == "open" else "bold"
    p_value = "" if incident.p_value is None else f", adjusted p = {incident.p_value:.2g}"
    page.heading((f"Incident {incident.id}", style), f" ({incident.kind}, {incident.state}{p_value})")
    page.line(incident.summary, indent=2)
    for effect in incident.effects:
        rate = f"pass rate {percent(effect.pass_rate)} -> {percent(effect.pass_rate_without)}"
        hat = f", pass^{effect.k} {percent(effect.pass_hat_k)} -> {percent(effect.pass_hat_k_without)}" * (effect.k > 1)
        page.line(f"Without its trials, {effect.agent} on {effect.kind} tasks: {rate}{hat}.", indent=2)
    page.line(f"Examples: {' '.join(incident.examples)}", indent=2)
    page.line((incident.advice, "bold" if incident.state == "open" else ""), indent=2)


def _print_losses(page: Page, report: Report, most: int | None) -> None:
    if report.losses or report.avoided:
        page.heading("Attempts with no verdict", f" ({counted(report.retries, 'retry')})" * bool(report.retries))
    for loss in report.losses[:most]:
        why = ": ".join(filter(None, [loss.stop.replace("_", " ") * (loss.stop != "finished"), brief(loss.cause, 300)]))
        nodes = listed([f"{node} ({count:,})" for node, count in loss.nodes.items()])
        left = f"{loss.undetermined:,} still undetermined" if loss.undetermined else "none is in the scores"
        page.line(
            f"{loss.attempts:,} x ", (loss.blame or "cause not given", "yellow"), f", {why}" * bool(why), indent=2
        )
        page.line((f"{f'on {nodes}; ' * bool(nodes)}{left}; see {loss.examples[0]}", "dim"), indent=4)
    _print_rest(page, len(report.losses), most)
    for place in report.avoided:
        page.line(f"{place.value} was left out after {counted(place.faults, 'fault')}: {place.cause}", indent=2)
    can_rerun = report.purpose != "import"
    if can_rerun and any(loss.undetermined and loss.blame == "infrastructure" for loss in report.losses):
        page.line(f"To fill them in: trialyard rerun {report.run} --undetermined", indent=2)


def _print_notices(page: Page, title: Cell, notices: list[Notice], most: int | None) -> None:
    if notices:
        page.heading(title)
    for notice in notices[:most]:
        page.line(notice.text, indent=2)
    _print_rest(page, len(notices), most)


def _print_rest(page: Page, count: int, most: int | None) -> None:
    if most and count > most:
        page.line((f"and {count - most:,} more (--all)", "dim"), indent=2)


def _print_human(page: Page, report: Report) -> None:
    human = report.human
    if not human or not (human.criteria or any(g.reviewed or g.to_review or g.grader_error for g in human.groups)):
        return
    page.heading("Trials that did not pass, after review")
    header = ("agent", ">agent violation", ">grader error", ">missing evidence", ">to review", ">passes overturned")
    counts = ("agent_violation", "grader_error", "missing_evidence", "to_review", "false_passes")
    page.columns(header, ([g.agent, *(f"{getattr(g, name):,}" for name in counts)] for g in human.groups))
    for judge in human.criteria:
        state = (f"calibrated, kappa {judge.kappa or 0:.2f}", "green")
        state = state if judge.calibrated else (f"uncalibrated: {judge.shortfall}", "yellow")
        page.line(f"The judge of '{brief(judge.criterion, 80)}' is ", state, indent=2)
    if any(g.to_review for g in human.groups) or not all(judge.calibrated for judge in human.criteria):
        page.line(f"To label trials: trialyard review {report.run}", indent=2)


def _footnotes(report: Report, everything: bool) -> Iterator[str]:
    if controls := report.controls:
        yield f"Controls, which no score counts: {controls.passed:,} of {controls.planned:,} passed."
    if report.replaced:
        yield f"A rerun replaced {counted(report.replaced, 'trial')}; `export --all-attempts` has the originals."
    gaps: dict[str, list[str]] = {}
    for gap in report.untested:
        named = listed(gap.values, 20) if everything else gap.values[0] if gap.groups == 1 else ""
        name = (
            f"{gap.dimension} {named}" if named else counted(gap.groups, gap.dimension) if gap.groups else gap.dimension
        )
        gaps.setdefault(gap.reason, []).append("time" if gap.dimension == "window" else name)
    untested = "; ".join(f"{', '.join(names)} ({reason})" for reason, names in gaps.items())
    if lead := "No incident was found. " * (not report.incidents) + f"Could not be tested: {untested}." * bool(gaps):
        yield lead.strip()
    if report.purpose != "import" or len(report.conditions) > 1:
        yield "Conditions: " + "; ".join(f"{name} {value}" for name, value in report.conditions.items())
    for agent, conditions in report.agent_conditions.items() if everything else ():
        if conditions:
            yield f"{agent}: " + "; ".join(f"{name.removeprefix('agent.')} {v}" for name, v in conditions.items())
    yield "Scores are means over tasks. Brackets are 95% intervals for tasks like these."
    examples = (task.diagnosis.example for entry in report.agents for task in entry.tasks if task.diagnosis)
    if report.purpose != "import" and (example := next(examples, None)):
        yield f"To read a trial: {shlex.join(['trialyard', 'show', report.run, example])}"
