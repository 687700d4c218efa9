"""`trialyard export`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from ...api import reports
from ...report.export import write_csv, write_jsonl
from ..app import READING, RunId, Store, app


class Form(StrEnum):
    """What `export` can write."""

    JSONL = "jsonl"
    CSV = "csv"


@app.command(rich_help_panel=READING)
def export(
    run: RunId,
    form: Annotated[Form, typer.Option("--format", case_sensitive=False)] = Form.JSONL,
    all_attempts: Annotated[
        bool, typer.Option("--all-attempts", help="Add controls, and attempts that were spoiled or replaced.")
    ] = False,
    store: Store = None,
) -> None:
    """Print a line for each trial that has a result, as JSON Lines or as CSV that is safe in a spreadsheet."""
    write = write_csv if form is Form.CSV else write_jsonl
    write(reports.export(run, all_attempts=all_attempts, store=store), sys.stdout)
