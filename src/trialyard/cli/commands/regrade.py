"""`trialyard regrade`."""

from pathlib import Path
from typing import Annotated

import typer

from trialyard.cli.app import AUTHORING, Json, RunId, Store, app


@app.command(rich_help_panel=AUTHORING)
def regrade(
    run: RunId,
    suites: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[SUITE]...", help="The edited tasks. Default: the folders that the run was read from."),
    ] = None,
    judge: Annotated[Path | None, typer.Option(metavar="FILE", help="Another judge, or a first one.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would move, and store no verdict.")] = False,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Apply changed checks to a stored run, without the agent, as a new version of its verdicts."""
    from trialyard.cli.output.reviews import print_regrade
    from trialyard.cli.run_options import read_endpoint
    from trialyard.workflows import regrade as regrading

    result = regrading.regrade(run, suites or (), judge=judge and read_endpoint(judge), dry_run=dry_run, store=store)
    if as_json:
        print(result.model_dump_json(exclude={"tasks", "judge"}))
    else:
        print_regrade(result, dry_run=dry_run)
