"""`trialyard images`."""

from typing import Annotated

import typer

from trialyard.cli.app import OPERATING, Exit, app
from trialyard.cli.run_options import Suites, TagFilter, TaskFilter, with_settings
from trialyard.core.masking import printable
from trialyard.core.settings import Settings
from trialyard.workflows.images import make_images


@app.command(rich_help_panel=OPERATING)
@with_settings("images")
def images(
    settings: Settings,
    suites: Suites,
    registry: Annotated[
        str | None, typer.Option(metavar="HOST/PATH", help="Where to push. Default: only build.")
    ] = None,
    task: TaskFilter = None,
    tag: TagFilter = None,
) -> None:
    """Build Harbor tasks' images, and push all that the tasks need. --map-image also swaps a Dockerfile's base."""
    failed = False
    for image, problem in make_images(suites, registry=registry, settings=settings, tasks=task or (), tags=tag or ()):
        print(
            printable(f"FAILED {image}: {problem}" if problem else f"{'pushed' if registry else 'built'} {image}"),
            flush=True,
        )
        failed = failed or bool(problem)
    if failed:
        raise typer.Exit(Exit.FAILED)
    if registry:
        print(f"To run on them, put `registry: {registry}` in the file given as --pods, or in the chart's values.")
