"""Audits and verifications, for the terminal."""

from collections.abc import Iterable, Sequence
from itertools import islice

from trialyard.audit.models import Audit, Audited, AuditFault
from trialyard.audit.verify.models import ChangeDecision, Scenario, Verification
from trialyard.cli.output.layout import Cell, Page
from trialyard.core.text import and_more, brief, counted, moment

_STYLES = {
    "severe": "red",
    "medium": "yellow",
    "fail": "red",
    "undetermined": "yellow",
    "review": "yellow",
    "pass": "green",
}
_SHOWN = 20
_SHOWN_UNDETERMINED = 5


def print_audit_json(audit: Audit, conversations: Iterable[Audited]) -> None:
    """Prints one JSON object, written as its conversations are read."""
    print(f'{audit.model_dump_json()[:-1]},"conversations":[', end="")
    separator = ""
    for conversation in conversations:
        print(separator + conversation.model_dump_json(exclude={"format", "batch"}), end="")
        separator = ","
    print("]}")


def print_audit(audit: Audit, conversations: Iterable[Audited], *, each: bool = False) -> None:
    """Prints the faults, worst first, then what could not be judged. `each` cuts nothing and lists conversations."""
    page = Page()
    most = None if each else _SHOWN
    _print_totals(page, audit)
    for fault in audit.faults[:most]:
        _print_fault(page, fault, with_type=len(audit.types) > 1)
    if most and len(audit.faults) > most:
        page.heading(f"{and_more(len(audit.faults) - most, 'fault')}: trialyard findings {audit.audit}")
    _print_analyses(page, audit)
    if each:
        page.heading("Conversations")
        for row in conversations:
            page.line(f"{row.finding}  {row.severity:6}  {row.id}{_why(row)}", indent=2)
    elif audit.missing_evidence:
        page.heading(f"Missing evidence, which is no failure: {audit.missing_evidence:,}")
        for row in islice((row for row in conversations if row.verdict == "undetermined"), _SHOWN_UNDETERMINED):
            page.line(f"{row.finding}  {row.id}{_why(row)}", indent=2)
    if audit.differing:
        page.heading(f"Not as their files state: {counted(audit.differing, 'conversation')}")
    for difference in audit.differences[:most]:
        page.line(f"{difference.id} in {difference.file}: {difference.cause}", indent=2)
    if audit.unreadable:
        page.heading(f"Unreadable: {len(audit.unreadable):,}")
    for bad in audit.unreadable[:most]:
        page.line(f"{bad.file}: {bad.cause}", indent=2)
    if audit.faults:
        page.heading(("Next: ", "dim"), f"trialyard reproduce {audit.faults[0].findings[0]} FOLDER")


def _print_totals(page: Page, audit: Audit) -> None:
    levels = ", ".join(f"{count:,} {level}" for level, count in audit.severities.items())
    by_level = f" ({levels})" if audit.audited else ""
    page.line((audit.audit, "bold"), f": {counted(audit.audited, 'new conversation')}", by_level)
    if audit.audited and audit.tool_calls is not None:
        hidden = f"; hidden in {counted(audit.hidden_calls, 'conversation')}" if audit.hidden_calls else ""
        page.line(f"Tool calls: {audit.tool_calls:,}{hidden}")
    left_out = {
        "internal conversation": audit.internal,
        "already audited conversation": audit.seen_before,
        "unchanged file": audit.unchanged_files,
        "non-agent trace": audit.other_traces,
    }
    if any(left_out.values()):
        again = "; --all audits them again" if audit.seen_before or audit.unchanged_files else ""
        page.line("Left out: ", ", ".join(counted(count, what) for what, count in left_out.items() if count), again)
    if len(audit.types) > 1:
        page.line("Types: ", ", ".join(f"{count:,} {name}" for name, count in audit.types.items()))


def _print_fault(page: Page, fault: AuditFault, *, with_type: bool) -> None:
    reason = fault.reason
    name = reason.rule
    if reason.tool:
        name += f" at {reason.tool}"
    if with_type:
        name += f" in {fault.type}"
    style = _STYLES.get(reason.severity, "dim")
    page.heading((reason.severity, style), f"  {name}: {counted(fault.count, 'conversation')}")
    rows = [("expected", reason.expected), ("found", reason.found), ("findings", " ".join(fault.findings))]
    page.columns(["", ""], [((label, "dim"), brief(text, 200)) for label, text in rows])


def _print_analyses(page: Page, audit: Audit) -> None:
    if audit.model:
        read = sum(analysis.verdict != "not_analysed" for analysis in audit.analyses)
        severe = audit.severities["severe"]
        page.heading(f"Read by {audit.model}", f": {read:,} of {severe:,} severe, {audit.tokens:,} tokens")
    for analysis in audit.analyses:
        if analysis.verdict == "fault":
            said = f"{analysis.failure_type}: {analysis.reason} Fix: {analysis.fix}"
        else:
            said = f"{analysis.verdict.replace('_', ' ')}: {analysis.reason}"
        page.line(f"{analysis.finding}  {said}", indent=2)


def _why(row: Audited) -> str:
    why = ", ".join(reason.rule for reason in row.reasons) if row.verdict == "fail" else row.missing
    return f": {why}" if why else ""


def print_verification(found: Verification, rulings: Sequence[ChangeDecision] = ()) -> None:
    """Prints the verdict, each scenario's counts, and the evidence of those that moved."""
    page = Page()
    page.line((found.verification, "bold"), ": ", (found.verdict, _STYLES[found.verdict]), f"; {found.reason}")
    page.line(f"Change: {found.change.source} ({found.change.identity[:12]})")
    print()
    page.columns(["scenario", "chosen as", ">before", ">after", "verdict"], map(_scenario_row, found.scenarios))
    for scenario in found.scenarios:
        if scenario.role == "target" or scenario.verdict != "pass":
            _print_scenario(page, scenario)
    page.heading("Not covered")
    for gap in found.not_covered:
        page.line(f"- {gap}", indent=2)
    print()
    for ruling in rulings:
        page.line(f"{moment(ruling.created)} UTC  {ruling.choice} {ruling.verification}, by {ruling.by}: {ruling.why}")
    if not rulings:
        choices = "approve|reject|hold" if found.verdict in ("pass", "review") else "reject|hold"
        page.line(("Next: ", "dim"), f"trialyard {choices} {found.verification} --why TEXT")


def _scenario_row(scenario: Scenario) -> list[Cell]:
    return [
        scenario.task,
        scenario.role,
        f"{scenario.before.passed}/{scenario.before.planned}",
        f"{scenario.after.passed}/{scenario.after.planned}",
        (scenario.verdict, _STYLES[scenario.verdict]),
    ]


def _print_scenario(page: Page, scenario: Scenario) -> None:
    page.heading(scenario.task, f": {scenario.reason}")
    rows = [("user", "", turn) for turn in scenario.turns]
    rows += [
        ("path", "before", " > ".join(scenario.before.path) or "no tool"),
        ("", "after", " > ".join(scenario.after.path) or "no tool"),
        ("answer", "before", scenario.before.answer),
        ("", "after", scenario.after.answer),
    ]
    for check in scenario.criteria:
        rows.append((check.name, "wants", check.expected))
        if check.failed_before or check.failed_after:
            rows.append(("", "before", f"failed {check.failed_before}; {check.found_before}"))
            rows.append(("", "after", f"failed {check.failed_after}; {check.found_after}"))
    page.columns(["", "", ""], [(label, (side, "dim"), brief(text, 200)) for label, side, text in rows])
