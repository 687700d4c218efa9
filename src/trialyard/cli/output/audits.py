"""Audits and verifications, for the terminal."""

from collections.abc import Iterable, Sequence

from trialyard.audit.models import Audit, Audited
from trialyard.audit.verify.models import ChangeDecision, Scenario, Verification
from trialyard.cli.output.layout import Page
from trialyard.core.text import brief, counted, moment

_STYLES = {
    "severe": "red",
    "medium": "yellow",
    "fail": "red",
    "undetermined": "yellow",
    "review": "yellow",
    "pass": "green",
}
_SHOWN = 20


def print_audit_json(audit: Audit, conversations: Iterable[Audited]) -> None:
    """One object, written as its conversations are read."""
    print(f'{audit.model_dump_json()[:-1]},"conversations":[', end="")
    for number, conversation in enumerate(conversations):
        print("," * bool(number) + conversation.model_dump_json(exclude={"format", "batch"}), end="")
    print("]}")


def print_audit(audit: Audit, conversations: Iterable[Audited], *, each: bool = False) -> None:
    """Faults, worst first, then what could not be judged."""
    page = Page()
    levels = ", ".join(f"{count:,} {level}" for level, count in audit.severities.items())
    page.line(
        (audit.audit, "bold"), f": {counted(audit.audited, 'new conversation')}", f" ({levels})" * bool(audit.audited)
    )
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
        again = "; --all audits them again" * bool(audit.seen_before or audit.unchanged_files)
        page.line("Left out: ", ", ".join(counted(count, what) for what, count in left_out.items() if count), again)
    if len(audit.types) > 1:
        page.line("Types: ", ", ".join(f"{count:,} {name}" for name, count in audit.types.items()))
    for fault in audit.faults[: None if each else _SHOWN]:
        reason = fault.reason
        where = f" at {reason.tool}" * bool(reason.tool) + f" in {fault.type}" * (len(audit.types) > 1)
        style = _STYLES.get(reason.severity, "dim")
        page.heading((reason.severity, style), f"  {reason.rule}{where}: {counted(fault.count, 'conversation')}")
        rows = [("expected", reason.expected), ("found", reason.found), ("findings", " ".join(fault.findings))]
        page.columns(["", ""], [((label, "dim"), brief(text, 200)) for label, text in rows])
    if len(audit.faults) > _SHOWN and not each:
        page.heading(f"and {counted(len(audit.faults) - _SHOWN, 'more fault')}: trialyard findings {audit.audit}")
    if audit.model:
        read = sum(analysis.verdict != "not_analysed" for analysis in audit.analyses)
        page.heading(
            f"Read by {audit.model}", f": {read:,} of {audit.severities['severe']:,} severe, {audit.tokens:,} tokens"
        )
    for analysis in audit.analyses:
        verdict = analysis.failure_type if analysis.verdict == "fault" else analysis.verdict.replace("_", " ")
        fix = f" Fix: {analysis.fix}" * (analysis.verdict == "fault")
        page.line(f"{analysis.finding}  {verdict}: {analysis.reason}{fix}", indent=2)
    if each or audit.missing_evidence:
        _print_conversations(page, audit, conversations, each=each)
    if audit.differing:
        page.heading(f"Not as their files state: {counted(audit.differing, 'conversation')}")
    for difference in audit.differences[: None if each else _SHOWN]:
        page.line(f"{difference.id} in {difference.file}: {difference.cause}", indent=2)
    if audit.unreadable:
        page.heading(f"Unreadable: {len(audit.unreadable):,}")
    for bad in audit.unreadable[: None if each else _SHOWN]:
        page.line(f"{bad.file}: {bad.cause}", indent=2)
    if audit.faults:
        page.heading(("Next: ", "dim"), f"trialyard reproduce {audit.faults[0].findings[0]} FOLDER")


def _print_conversations(page: Page, audit: Audit, conversations: Iterable[Audited], *, each: bool) -> None:
    page.heading("Conversations" if each else f"Missing evidence, which is no failure: {audit.missing_evidence:,}")
    shown = (row for row in conversations if each or row.verdict == "undetermined")
    for _, row in zip(range(audit.audited if each else 5), shown, strict=False):
        why = ", ".join(reason.rule for reason in row.reasons) if row.verdict == "fail" else row.missing
        page.line(f"{row.finding}  ", f"{row.severity:6}  " * each, row.id, f": {why}" * bool(why), indent=2)


def print_verification(found: Verification, rulings: Sequence[ChangeDecision] = ()) -> None:
    """The verdict, each scenario's counts, and the evidence of those that moved."""
    page = Page()
    page.line((found.verification, "bold"), ": ", (found.verdict, _STYLES[found.verdict]), f"; {found.reason}")
    page.line(f"Change: {found.change.source} ({found.change.identity[:12]})")
    print()
    page.columns(
        ["scenario", "chosen as", ">before", ">after", "verdict"],
        (
            [s.task, s.role, *(f"{t.passed}/{t.planned}" for t in (s.before, s.after)), (s.verdict, _STYLES[s.verdict])]
            for s in found.scenarios
        ),
    )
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


def _print_scenario(page: Page, scenario: Scenario) -> None:
    page.heading(scenario.task, f": {scenario.reason}")
    rows = [("user", "", turn) for turn in scenario.turns]
    for label, before, after in (
        ("path", *(" > ".join(side.path) or "no tool" for side in (scenario.before, scenario.after))),
        ("answer", scenario.before.answer, scenario.after.answer),
    ):
        rows += [(label, "before", before), ("", "after", after)]
    for check in scenario.criteria:
        rows.append((check.name, "wants", check.expected))
        if check.failed_before or check.failed_after:
            rows.append(("", "before", f"failed {check.failed_before}; {check.found_before}"))
            rows.append(("", "after", f"failed {check.failed_after}; {check.found_after}"))
    page.columns(["", "", ""], [(label, (side, "dim"), brief(text, 200)) for label, side, text in rows])
