"""`trialyard validate`."""

from typing import Annotated

import typer

from trialyard.cli.app import AUTHORING, Json, Store, app
from trialyard.cli.output.progress import live_progress
from trialyard.cli.output.validation import exit_status, print_validation
from trialyard.cli.run_options import SANDBOX, NewRunId, Suites, TagFilter, TaskFilter, with_settings
from trialyard.core.settings import Settings


@app.command(rich_help_panel=AUTHORING)
@with_settings(*SANDBOX, "concurrency", "ray_address", "judge", "user_model")
def validate(
    suites: Suites,
    settings: Settings,
    task: TaskFilter = None,
    tag: TagFilter = None,
    trials: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Repeats of each reference.")] = 3,
    run_id: NewRunId = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Prove that each task's checks pass its right solutions and fail its wrong ones. Exits with 1 if not."""
    from trialyard.workflows.validation import validate as validating

    with live_progress() as on_progress:
        validation = validating.validate(
            suites,
            run_id=run_id,
            store=store,
            settings=settings.model_copy(update={"trials": trials}),
            tasks=task or (),
            tags=tag or (),
            on_progress=on_progress,
        )
    print_validation(validation, as_json)
    raise typer.Exit(exit_status(validation))
