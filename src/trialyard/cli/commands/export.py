"""`trialyard export`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from trialyard.adapters.export import write_csv, write_jsonl
from trialyard.cli.app import READING, RunId, Store, Unmasked, app
from trialyard.core.errors import InputError
from trialyard.core.text import counted
from trialyard.workflows import results


class Form(StrEnum):
    """What `export` can write."""

    JSONL = "jsonl"
    CSV = "csv"
    ATIF = "atif"


@app.command(rich_help_panel=READING)
def export(
    run: RunId,
    form: Annotated[Form, typer.Option("--format", case_sensitive=False)] = Form.JSONL,
    all_attempts: Annotated[
        bool, typer.Option("--all-attempts", help="Add controls, and attempts that were spoiled or replaced.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="For atif: the folder, with a file a trial.")] = None,
    unmasked: Unmasked = False,
    store: Store = None,
) -> None:
    """Print a line for each trial that has a result, as JSON Lines or spreadsheet-safe CSV, or write ATIF files."""
    if (form is Form.ATIF) != bool(out) or (all_attempts and out) or (unmasked and not out):
        raise InputError(
            "--format atif needs --out DIR and may take --unmasked; the other formats may take --all-attempts"
        )
    if out:
        print(f"Wrote {counted(results.export_atif(run, out, unmasked=unmasked, store=store), 'file')} in {out}")
        return
    write = write_csv if form is Form.CSV else write_jsonl
    write(results.export(run, all_attempts=all_attempts, store=store), sys.stdout)
