"""`trialyard gate`."""

from pathlib import Path
from typing import Annotated

import typer

from trialyard.cli.app import DECIDING, Exit, Json, Store, app
from trialyard.cli.output.decisions import print_decision
from trialyard.core.errors import InputError
from trialyard.core.masking import printable
from trialyard.report.gate import formats
from trialyard.workflows import approve, decide


@app.command(rich_help_panel=DECIDING)
def gate(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN[:AGENT]]", help="A bare RUN holds each of its agents to the policy.")
    ] = None,
    policy: Annotated[Path | None, typer.Option(metavar="FILE", help="The rules, in YAML.")] = None,
    change: Annotated[
        Path | None, typer.Option(metavar="AGENT", help="In place of a run: is this agent file verified and approved?")
    ] = None,
    baseline: Annotated[str | None, typer.Option(metavar="RUN[:AGENT]", help="What max_drop is measured from.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write Markdown.")] = None,
    as_json: Json = False,
    store: Store = None,
) -> None:
    """Decide a release. Exit 0 if every rule is met, 1 if one is missed, and 3 if the evidence is too thin."""
    if change and not (run or policy or baseline or junit or markdown):
        found = approve.clearance(change, store=store)
        words = f"{'Cleared' if found.cleared else 'Not cleared'}: {printable(found.reason)}"
        print(found.model_dump_json() if as_json else words)
        raise typer.Exit(0 if found.cleared else Exit.FAILED)
    if change or not run or not policy:
        raise InputError("give either a RUN and --policy FILE, or only --change AGENT")
    decision = decide.gate(run, policy, baseline=baseline, store=store)
    print(decision.model_dump_json()) if as_json else print_decision(decision)
    for path, render in ((junit, formats.junit), (markdown, formats.markdown)):
        if path:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(render(decision), encoding="utf-8")
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}") from None
    if decision.outcome != "pass":
        raise typer.Exit(Exit.FAILED if decision.outcome == "fail" else Exit.UNFINISHED)
