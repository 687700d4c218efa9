"""One trial in the terminal: its verdict, its checks, what was said and done, and what changed."""

import json
from textwrap import indent

from trialyard.cli.output.layout import Page
from trialyard.core.evidence import Evidence, Message
from trialyard.core.excerpts import excerpt
from trialyard.core.grade import Grade
from trialyard.core.masking import printable
from trialyard.core.record import Record
from trialyard.core.stops import Verdict
from trialyard.core.text import counted
from trialyard.workflows.results import TrialView

SHOWN_CHARS = 1500
SHOWN_CHANGES = 30

VERDICT_STYLES = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.UNDETERMINED: "yellow", Verdict.REVIEW: "cyan"}


def print_trial(view: TrialView, *, everything: bool) -> None:
    """Long texts and lists are cut short unless `everything` is asked for."""
    page, record = Page(), view.record
    blame = f" (blame: {record.blame})" if record.blame else ""
    page.line((f"{record.id}  ", "bold"), (record.verdict, f"bold {VERDICT_STYLES[record.verdict]}"), blame)
    if not view.is_result:
        page.line(("This attempt is not the trial's result.", "yellow"))
    if view.review:
        automatic = view.grade.verdict if view.grade else view.review.automatic
        page.line(f"Decided by {view.review.by}: {view.review.why}")
        page.line(f"The automatic verdict is {automatic}.")
    page.line(f"Stop: {_stop(record, view.evidence)}")
    if record.claimed_done:
        page.line(("It said that it was done, and the state disagrees.", "red"))
    if view.grade and record.failure_type:
        page.line(f"Failure type: {view.grade.failure_type} ({view.grade.failure_reason})".removesuffix(" ()"))
    page.line((_facts(record), "dim"))
    if view.evidence and view.grade:
        _print_checks(page, view.grade)
        _print_transcript(page, view.evidence, everything)
        _print_changes(page, view.evidence, everything)
    else:
        page.heading("This attempt left no evidence.")
    if len(view.attempts) > 1:
        page.heading("Attempts", " (--attempt N shows another)")
        rows = ([str(n), a.verdict, a.place.node or "", _stop(a, None)] for n, a in enumerate(view.attempts, 1))
        page.columns(("", "", "", ""), rows)
    if view.files:
        page.heading("Stored at")
        page.columns(("", ""), view.files.items())


def _stop(record: Record, evidence: Evidence | None) -> str:
    return ": ".join(filter(None, (record.stop.replace("_", " "), evidence.cause if evidence else record.cause)))


def _facts(record: Record) -> str:
    usage, place = record.usage, record.place
    facts = [
        usage.seconds is not None and f"{usage.seconds:.3g} s",
        usage.tool_calls is not None and counted(usage.tool_calls, "tool call"),
        usage.tokens is not None and counted(usage.tokens, "token"),
        bool(usage.cached_tokens) and f"{usage.cached_tokens:,} cached",
        bool(usage.reasoning_tokens) and f"{usage.reasoning_tokens:,} of reasoning",
        usage.cost is not None and f"cost {usage.cost:.3g}",
        place.node and f"node {place.node}",
        place.endpoint,
        record.seed is not None and f"seed {record.seed}",
        record.trace_id and f"trace {record.trace_id}",
    ]
    return ", ".join(fact for fact in facts if isinstance(fact, str))


def _print_checks(page: Page, grade: Grade) -> None:
    if grade.checks:
        page.heading("Checks")
    for check in grade.checks:
        page.line(
            (f"{check.verdict:<5} ", VERDICT_STYLES[check.verdict]), check.name, (f"  {check.section}", "dim"), indent=2
        )
        style = "dim" if check.verdict is Verdict.PASS else ""
        page.line((f"expected  {check.expected}", style), indent=8)
        first, *others = check.found.split("\n")
        page.line((f"found     {first}", style), indent=8)
        for line in others:
            page.line((line, style), indent=18)


def _print_transcript(page: Page, evidence: Evidence, everything: bool) -> None:
    def block(text: str) -> None:
        """Indented, so that it cannot pass for a label."""
        if text.strip():
            print(indent(printable(text if everything else excerpt(text, SHOWN_CHARS)).strip("\n"), "      "))

    if evidence.transcript:
        page.heading("Transcript")
    for event in evidence.transcript:
        if isinstance(event, Message):
            if event.reasoning:
                page.line(("reasoning", "dim"), indent=2)
                block(event.reasoning)
            page.line(("agent" if event.role == "assistant" else event.role, "bold"), indent=2)
            block(event.text)
            continue
        arguments = event.raw_arguments or json.dumps(event.arguments, ensure_ascii=False)
        notes = [event.error, "injected" if event.injected else None]
        notes += [f"{d.kind} {d.subject} {'granted' if d.granted else 'refused'}" for d in event.decisions]
        noted = f"  [{', '.join(filter(None, notes))}]" if any(notes) else ""
        shown = arguments if everything else excerpt(arguments, SHOWN_CHARS)
        page.line((event.tool, "bold cyan"), f" {shown}", (noted, "yellow"), indent=2)
        block(event.result)


def _print_changes(page: Page, evidence: Evidence, everything: bool) -> None:
    if changes := evidence.changes:
        page.heading("Changed files")
        shown = changes if everything else changes[:SHOWN_CHANGES]
        page.columns(
            ("", "", ""), ([c.change, c.path, counted(c.size_bytes, "byte") * (c.path[-1] != "/")] for c in shown)
        )
        if len(shown) < len(changes):
            page.line(f"and {len(changes) - len(shown):,} more; --all lists them", indent=2)
