"""`trialyard images`."""

from typing import Annotated

import typer

from ...api.imaging import make_images
from ...contracts.masking import printable
from ...contracts.settings import Settings
from ..app import OPERATING, Exit, app
from ..run_options import Suites, TagFilter, TaskFilter, with_settings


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
