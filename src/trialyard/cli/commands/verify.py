"""`trialyard verify`, `verification`, `approve`, `reject` and `hold`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from trialyard.audit.verify.models import Choice
from trialyard.cli.app import IMPROVING, Exit, Json, Store, app
from trialyard.cli.output.audits import print_verification
from trialyard.cli.output.layout import Page
from trialyard.cli.output.progress import live_progress
from trialyard.cli.run_options import EVERY, NewRunId, with_settings
from trialyard.core.settings import Settings
from trialyard.core.stops import Verdict

_STATUS = {Verdict.FAIL: Exit.FAILED, Verdict.UNDETERMINED: Exit.UNFINISHED}


@app.command(rich_help_panel=IMPROVING)
@with_settings(*EVERY)
def verify(
    task: Annotated[str, typer.Argument(help="The folder of the task that the change should fix.")],
    agent: Annotated[str, typer.Option("--agent", "-a", metavar="FILE", help="The agent as it is now.")],
    change: Annotated[Path, typer.Option(metavar="FILE", help="A new agent file, or a .patch to the agent or tools.")],
    settings: Settings,
    suites: Annotated[
        list[str] | None, typer.Option("--suite", help="Where to find neighbours. Default: beside the task.")
    ] = None,
    run_id: NewRunId = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Run an agent before and after a change, on a task and its neighbours. Exits with 1 if the change fails."""
    from trialyard.workflows import verify as verifying

    with live_progress() as show:
        found = verifying.verify(
            task, agent, change, suites=suites or (), run_id=run_id, settings=settings, store=store, on_progress=show
        )
    print(found.model_dump_json()) if as_json else print_verification(found)
    raise typer.Exit(_STATUS.get(found.verdict, 0))


@app.command(rich_help_panel=IMPROVING)
def verification(
    name: Annotated[str | None, typer.Argument(metavar="[ID]", help="Default: the newest.")] = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Print a stored verification, and the decisions on it."""
    from trialyard.workflows import approve

    found, rulings = approve.verification(name, store=store)
    print(found.model_dump_json()) if as_json else print_verification(found, rulings)


def _deciding(choice: Choice) -> Callable[..., None]:
    def decide(
        name: Annotated[str, typer.Argument(metavar="VERIFICATION")],
        why: Annotated[str, typer.Option(metavar="TEXT", help="Your reason.")],
        by: Annotated[str | None, typer.Option(metavar="NAME", help="Default: your login.")] = None,
        store: Store = None,
    ) -> None:
        from trialyard.workflows import approve

        ruling = approve.decide(name, choice, why=why, by=by, store=store)
        Page().line(f"Recorded: {choice} {name}, by {ruling.by}.")
        if last := approve.superseded_by(name, store=store):
            Page().line(f"This change was verified again as {last}, and `gate --change` reads the decisions on that.")

    return decide


_CHOICES: dict[Choice, str] = {
    "approve": "Approve a verified change, so that `gate --change` lets exactly it through.",
    "reject": "Reject a change.",
    "hold": "Put a change on hold. It also takes back an approval.",
}
for _choice, _help in _CHOICES.items():
    app.command(_choice, help=_help, rich_help_panel=IMPROVING)(_deciding(_choice))
