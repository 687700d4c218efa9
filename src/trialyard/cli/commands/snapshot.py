"""`trialyard snapshot push`."""

from pathlib import Path
from typing import Annotated

import typer

from trialyard.cli.app import AUTHORING, Store, app

snapshot = typer.Typer(help="Keep large initial states in the store.", no_args_is_help=True)
app.add_typer(snapshot, name="snapshot", rich_help_panel=AUTHORING)


@snapshot.command()
def push(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The files that each trial starts with.")],
    name: Annotated[str | None, typer.Option(help="What tasks call it. Default: the folder's name.")] = None,
    store: Store = None,
) -> None:
    """Store a folder once, for tasks to name in place of their state/."""
    from trialyard.workflows import init

    pushed = init.push_snapshot(folder, name or folder.resolve().name, store=store)
    print(f"Stored {pushed.size_bytes / (1 << 20):,.2f} MiB as sha256:{pushed.archive}")
    print(f"In task.yaml, write:\n  snapshot: {pushed.name}")
