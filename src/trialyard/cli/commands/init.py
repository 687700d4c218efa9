"""`trialyard init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from trialyard.cli.app import AUTHORING, app


@app.command(rich_help_panel=AUTHORING)
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write them.")] = Path(),
    store: Annotated[str | None, typer.Option(hidden=True)] = None,
) -> None:
    """Write a working task and an agent file to edit."""
    from trialyard.workflows import init as authoring

    print(*(f"wrote {path}" for path in authoring.init(folder)), sep="\n")
    suite, agent = (shlex.quote(str(folder / name)) for name in ("tasks", "agent.yaml"))
    print(f"\nCheck the task:\n  trialyard validate {suite}")
    print(f"Put your model's address in {agent}, then:\n  trialyard run {suite} --agent {agent}")
