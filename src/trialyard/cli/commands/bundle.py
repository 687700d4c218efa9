"""`trialyard bundle`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from trialyard.cli.app import OPERATING, app
from trialyard.cli.run_options import with_settings
from trialyard.core.settings import Settings
from trialyard.workflows import bundle as bundling


@app.command(rich_help_panel=OPERATING)
@with_settings("image", "images")
def bundle(
    settings: Settings,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new folder to write.")],
    suites: Annotated[list[str] | None, typer.Argument(metavar="[SUITE]...", help="Whose images to take.")] = None,
    source: Annotated[Path | None, typer.Option(metavar="DIR", help="A checkout of Trialyard. Default: here.")] = None,
    base: Annotated[str | None, typer.Option(help="What Trialyard's image is built on: any with this Python.")] = None,
    name: Annotated[str, typer.Option(help="The name of Trialyard's image, less its tag.")] = "trialyard",
) -> None:
    """Pack the chart, wheels and images, with checksums, for an install with no network."""

    def say(step: str) -> None:
        print(step, file=sys.stderr)

    bundling.bundle(out, suites or (), source=source, settings=settings, base=base, name=name, on_step=say)
    print(f"Wrote {out}. Inside the air gap, begin with: {out / 'push.sh'} REGISTRY")
