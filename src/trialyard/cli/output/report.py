"""A report in the terminal: the scores, then what may have bent them, then where to look."""

import shlex
from collections.abc import Iterator

import typer

from trialyard.cli.app import Exit
from trialyard.cli.output.layout import Cell, Page
from trialyard.cli.output.scores import print_entry
from trialyard.core.text import brief, counted, join_some, percent, with_interval
from trialyard.report.headlines import alerts, headline_k
from trialyard.report.models import AgentScore, Incident, Loss, Notice, Report, Untested

SHOWN = 10


def print_and_exit(report: Report, *, as_json: bool, everything: bool = False) -> None:
    """Prints the report, and exits with 3 where the run is unfinished or its scores do not stand."""
    if as_json:
        print(report.model_dump_json())
    else:
        print_report(report, everything=everything)
    if not report.stands:
        raise typer.Exit(Exit.UNFINISHED)


def print_report(report: Report, *, everything: bool = False) -> None:
    """Prints a report. Long lists are cut short unless `everything` is asked for."""
    page = Page()
    most = None if everything else SHOWN
    page.line((f"Run {report.run}", "bold"), f": {_describe(report)}")
    for text, is_fatal in alerts(report):
        page.line((text, "bold red" if is_fatal else "bold yellow"))
    print()
    _print_scores(page, report)
    for incident in report.incidents:
        _print_incident(page, incident)
    _print_losses(page, report, most)
    grave = [notice for notice in report.notices if notice.grave and not notice.is_alert]
    _print_notices(page, ("Check the set-up", "bold yellow"), grave, most)
    for entry in report.agents:
        print_entry(page, entry, everything=everything)
    _print_human(page, report)
    _print_notices(page, "Notes", [notice for notice in report.notices if not notice.grave], most)
    print()
    for note in _footnotes(report, everything):
        page.line((note, "dim"))


def _describe(report: Report) -> str:
    tasks = len({task.task for entry in report.agents for task in entry.tasks})
    parts = [counted(tasks, "task"), counted(sum(entry.planned for entry in report.agents), "trial")]
    if report.purpose == "import":
        parts.append("imported")
    if report.regrade:
        parts.append(f"regrade {report.regrade}")
    return ", ".join(parts)


def _print_scores(page: Page, report: Report) -> None:
    def row(entry: AgentScore) -> list[Cell]:
        k = headline_k(entry)
        statuses = [task.status for task in entry.tasks]
        rate = with_interval(entry.pass_hat_k[1], entry.pass_hat_k_interval[1])
        if not entry.scores_stand:
            low, high = entry.bounds
            rate = f"from {percent(low)} to {percent(high)}"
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
        moves = f"pass rate {percent(effect.pass_rate)} -> {percent(effect.pass_rate_without)}"
        if effect.k > 1:
            moves += f", pass^{effect.k} {percent(effect.pass_hat_k)} -> {percent(effect.pass_hat_k_without)}"
        page.line(f"Without its trials, {effect.agent} on {effect.kind} tasks: {moves}.", indent=2)
    page.line(f"Examples: {' '.join(incident.examples)}", indent=2)
    page.line((incident.advice, "bold" if incident.state == "open" else ""), indent=2)


def _print_losses(page: Page, report: Report, most: int | None) -> None:
    if report.losses or report.avoided:
        retries = f" ({counted(report.retries, 'retry')})" if report.retries else ""
        page.heading("Attempts with no verdict", retries)
    shown = report.losses[:most]
    for loss in shown:
        _print_loss(page, loss)
    page.left_out(len(report.losses) - len(shown))
    for place in report.avoided:
        page.line(f"{place.value} was left out after {counted(place.faults, 'fault')}: {place.cause}", indent=2)
    can_rerun = report.purpose != "import"
    if can_rerun and any(loss.undetermined and loss.blame == "infrastructure" for loss in report.losses):
        page.line(f"To fill them in: trialyard rerun {report.run} --undetermined", indent=2)


def _print_loss(page: Page, loss: Loss) -> None:
    stop = "" if loss.stop == "finished" else loss.stop.replace("_", " ")
    why = ": ".join(filter(None, [stop, brief(loss.cause, 300)]))
    page.line(f"{loss.attempts:,} x ", (loss.blame or "cause not given", "yellow"), f", {why}" if why else "", indent=2)
    nodes = join_some([f"{node} ({count:,})" for node, count in loss.nodes.items()])
    where = f"on {nodes}; " if nodes else ""
    left = f"{loss.undetermined:,} still undetermined" if loss.undetermined else "none is in the scores"
    page.line((f"{where}{left}; see {loss.examples[0]}", "dim"), indent=4)


def _print_notices(page: Page, title: Cell, notices: list[Notice], most: int | None) -> None:
    if notices:
        page.heading(title)
    shown = notices[:most]
    for notice in shown:
        page.line(notice.text, indent=2)
    page.left_out(len(notices) - len(shown))


def _print_human(page: Page, report: Report) -> None:
    human = report.human
    if not human:
        return
    if not human.criteria and not any(each.reviewed or each.to_review or each.grader_error for each in human.groups):
        return
    page.heading("Trials that did not pass, after review")
    header = ("agent", ">agent violation", ">grader error", ">missing evidence", ">to review", ">passes overturned")
    rows: list[list[Cell]] = []
    for group in human.groups:
        counts = group.agent_violation, group.grader_error, group.missing_evidence, group.to_review, group.false_passes
        rows.append([group.agent, *(f"{count:,}" for count in counts)])
    page.columns(header, rows)
    for judge in human.criteria:
        if judge.calibrated:
            state = (f"calibrated, kappa {judge.kappa or 0:.2f}", "green")
        else:
            state = (f"uncalibrated: {judge.shortfall}", "yellow")
        page.line(f"The judge of '{brief(judge.criterion, 80)}' is ", state, indent=2)
    if any(group.to_review for group in human.groups) or not all(judge.calibrated for judge in human.criteria):
        page.line(f"To label trials: trialyard review {report.run}", indent=2)


def _footnotes(report: Report, everything: bool) -> Iterator[str]:
    if report.controls:
        yield f"Controls, which no score counts: {report.controls.passed:,} of {report.controls.planned:,} passed."
    if report.replaced:
        yield f"A rerun replaced {counted(report.replaced, 'trial')}; `export --all-attempts` has the originals."
    about_incidents = list(_about_incidents(report, everything))
    if about_incidents:
        yield " ".join(about_incidents)
    if report.purpose != "import" or len(report.conditions) > 1:
        yield "Conditions: " + "; ".join(f"{name} {value}" for name, value in report.conditions.items())
    for agent, conditions in report.agent_conditions.items():
        if everything and conditions:
            named = (f"{name.removeprefix('agent.')} {value}" for name, value in conditions.items())
            yield f"{agent}: {'; '.join(named)}"
    yield "Scores are means over tasks. Brackets are 95% intervals for tasks like these."
    example = next((task.diagnosis.example for entry in report.agents for task in entry.tasks if task.diagnosis), None)
    if example and report.purpose != "import":
        yield f"To read a trial: {shlex.join(['trialyard', 'show', report.run, example])}"


def _about_incidents(report: Report, everything: bool) -> Iterator[str]:
    if not report.incidents:
        yield "No incident was found."
    by_reason: dict[str, list[str]] = {}
    for gap in report.untested:
        by_reason.setdefault(gap.reason, []).append(_untested_name(gap, everything))
    if by_reason:
        untested = "; ".join(f"{', '.join(names)} ({reason})" for reason, names in by_reason.items())
        yield f"Could not be tested: {untested}."


def _untested_name(gap: Untested, everything: bool) -> str:
    if gap.dimension == "window":
        return "time"
    if everything and gap.values:
        return f"{gap.dimension} {join_some(gap.values, 20)}"
    if gap.groups == 1 and gap.values[0]:
        return f"{gap.dimension} {gap.values[0]}"
    return counted(gap.groups, gap.dimension) if gap.groups else gap.dimension
