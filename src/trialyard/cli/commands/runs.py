"""`trialyard runs`."""

from trialyard.cli.app import READING, Json, Store, app
from trialyard.cli.output.layout import Cell, Page
from trialyard.core.text import listed, moment
from trialyard.report.catalog import RunSummary
from trialyard.workflows import results

_STYLES = {"running": "green", "unfinished": "yellow", "unreadable": "red"}


@app.command(rich_help_panel=READING)
def runs(as_json: Json = False, store: Store = None) -> None:
    """List the runs in the store, the latest last."""
    found = results.runs(store=store)
    if as_json:
        print(f"[{','.join(summary.model_dump_json() for summary in found)}]")
    elif found:
        header = ("run", "created (UTC)", "state", ">trials", ">tasks", "agents")
        Page().columns(header, map(_row, found), indent=0)
    else:
        print("This store has no runs yet. Try `trialyard demo`, or name another with --store.")


def _row(summary: RunSummary) -> list[Cell]:
    return [
        (summary.run, "bold"),
        moment(summary.created)[:16] if summary.created else "",
        (summary.state + " validation" * (summary.purpose == "validate"), _STYLES.get(summary.state, "")),
        f"{summary.done:,}/" * (summary.done < summary.planned) + f"{summary.planned:,}",
        f"{summary.tasks:,}",
        summary.problem or listed(summary.agents),
    ]
