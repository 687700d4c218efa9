"""`trialyard view`."""

import asyncio
from typing import Annotated

import typer

from trialyard.cli.app import READING, Store, Unmasked, app
from trialyard.store.blobs import open_blobs


@app.command(rich_help_panel=READING)
def view(
    host: Annotated[str, typer.Option(help="Any but loopback needs $TRIALYARD_VIEW_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8080,
    unmasked: Unmasked = False,
    store: Store = None,
) -> None:
    """Browse the store's runs, trials, comparisons and audits, and review trials."""
    from trialyard.viewer.server import serve
    from trialyard.workflows.approve import verifications

    def tell(address: str) -> None:
        print(f"Serving {blobs.url} at {address}", flush=True)

    blobs = open_blobs(store)
    asyncio.run(serve(blobs, host, port, unmasked=unmasked, verifications=verifications, on_ready=tell))
