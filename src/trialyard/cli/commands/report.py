"""`trialyard report`."""

import sys
from typing import Annotated, Literal

import typer

from trialyard.cli.app import READING, Exit, Json, RunId, Store, app
from trialyard.cli.output.report import finish
from trialyard.report.models import MIN_COVERAGE
from trialyard.workflows import results

Everything = Annotated[bool, typer.Option("--all", help="Cut no list short.")]
MinCoverage = Annotated[float, typer.Option(help="The share of trials that must have a verdict for scores to stand.")]


@app.command(rich_help_panel=READING)
def report(
    run: RunId,
    everything: Everything = False,
    min_coverage: MinCoverage = MIN_COVERAGE,
    grading: Annotated[
        int | None, typer.Option(min=0, help="Which verdicts: 0 as first graded, or a regrade. Default: the latest.")
    ] = None,
    form: Annotated[
        Literal["text", "json", "html"],
        typer.Option("--format", case_sensitive=False, help="html is one file that needs no network."),
    ] = "text",
    as_json: Json = False,
    store: Store = None,
) -> None:
    """Show how consistent each agent is, what went wrong around it, and where to look first."""
    if form == "html":
        page, found = results.report_page(run, store=store, min_coverage=min_coverage, grading=grading)
        sys.stdout.buffer.write(page.encode())
        raise typer.Exit(0 if found.stands else Exit.UNFINISHED)
    found = results.report(run, store=store, min_coverage=min_coverage, grading=grading)
    finish(found, as_json=as_json or form == "json", everything=everything)
