"""`trialyard compare`."""

from typing import Annotated

import typer

from trialyard.cli.app import DECIDING, Exit, Json, Store, app
from trialyard.cli.commands.report import Everything, MinCoverage
from trialyard.cli.output.decisions import print_comparison
from trialyard.core.task import Kind
from trialyard.report.models import MIN_COVERAGE
from trialyard.workflows import decide


@app.command(rich_help_panel=DECIDING)
def compare(
    runs: Annotated[list[str], typer.Argument(metavar="RUN[:AGENT]...", help="A bare RUN gives all of its agents.")],
    kind: Annotated[Kind | None, typer.Option(case_sensitive=False, help="Only tasks of this kind.")] = None,
    everything: Everything = False,
    min_coverage: MinCoverage = MIN_COVERAGE,
    as_json: Json = False,
    store: Store = None,
) -> None:
    """Test whether the second agent is better or worse than the first, task by task, or rank more than two."""
    if as_json:
        found = [decide.compare(*runs, kind=kind, store=store, min_coverage=min_coverage)]
        print(found[0].model_dump_json())
    else:
        found = decide.compare_kinds(*runs, kind=kind, store=store, min_coverage=min_coverage)
        for number, comparison in enumerate(found):
            if len(found) > 1:
                print("\n" * bool(number) + f"===== {comparison.kind} tasks =====")
            print_comparison(comparison, everything=everything)
    if not all(comparison.stands for comparison in found):
        raise typer.Exit(Exit.UNFINISHED)
