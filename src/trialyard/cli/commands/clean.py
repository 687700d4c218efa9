"""`trialyard clean`."""

from trialyard.cli.app import OPERATING, RunId, Store, app
from trialyard.workflows import clean as cleaning


@app.command(rich_help_panel=OPERATING)
def clean(run: RunId, store: Store = None) -> None:
    """Delete the pods that a run's dead drivers left. Its results, and pods still in use, stay."""
    cleaned = cleaning.clean(run, store=store)
    for name in cleaned.deleted:
        print(f"deleted {name}")
    kept = f"; {len(cleaned.in_use)} still in use by a live driver" if cleaned.in_use else ""
    print(f"Pods deleted: {len(cleaned.deleted)}{kept}.")
