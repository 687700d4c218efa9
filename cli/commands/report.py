"""`trialyard report`."""

from typing import Annotated

import typer

from ...api import reports
from ...report.model import MIN_COVERAGE
from ..app import READING, Json, RunId, Store, app
from ..printing_report import finish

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
    as_json: Json = False,
    store: Store = None,
) -> None:
    """Show how consistent each agent is, what went wrong around it, and where to look first."""
    found = reports.report(run, store=store, min_coverage=min_coverage, grading=grading)
    finish(found, as_json=as_json, everything=everything)
