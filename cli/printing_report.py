"""A report in the terminal."""

import typer

from ..report.model import Report
from .app import Exit


def finish(report: Report, *, as_json: bool) -> None:
    """Prints the report, and exits with 3 where the run is unfinished or its scores do not stand."""
    if as_json:
        print(report.model_dump_json())
    else:
        for e in report.agents:
            print(f"{e.agent} {e.kind}: {e.passed} passed, {e.failed} failed of {e.planned}")
    if not report.stands:
        raise typer.Exit(Exit.UNFINISHED)
