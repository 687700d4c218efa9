"""The hidden commands that the chart's pods and Jobs run. They are not public.

Kubernetes reads their exit status, and a failed pod's last line is shown as its cause.
"""

import signal
import sys
import traceback
from collections.abc import Generator
from contextlib import contextmanager
from typing import Annotated

import typer

from trialyard.cli.app import app
from trialyard.cli.output.progress import live_progress
from trialyard.core.errors import TrialyardError
from trialyard.core.masking import printable, without_keys

internal = typer.Typer(help="What the chart's pods and Jobs run.", no_args_is_help=True)
app.add_typer(internal, name="internal", hidden=True)


@internal.command()
def drive(store: str, run: str) -> None:
    """Drive a submitted run. Exits with 0 once its ending is stored; after any other status the Job tries again."""
    from trialyard.workflows import deploy

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _cause_as_last_line(), live_progress() as show:
        ending = deploy.drive_submitted(store, run, show)
    print(printable(ending.note) or "done")


@internal.command()
def doctor(release: str, needs: Annotated[str, typer.Argument(help="What to try, as JSON.")] = "") -> None:
    """Try each part from inside a release, for `trialyard doctor` or `helm test`."""
    from trialyard.workflows import deploy

    with _cause_as_last_line():
        succeeded = deploy.doctor_from_pod(release, needs)
    raise typer.Exit(0 if succeeded else 1)


@internal.command(context_settings={"ignore_unknown_options": True})
def ray_node(options: Annotated[list[str], typer.Argument(help="Those of `ray start`.")]) -> None:
    """Be the head or a worker of the chart's Ray cluster."""
    from trialyard.workflows import deploy

    with _cause_as_last_line():
        deploy.run_ray_node(options)


@contextmanager
def _cause_as_last_line() -> Generator[None]:
    try:
        yield
    except (TrialyardError, KeyboardInterrupt) as error:
        sys.exit(printable(without_keys(" ".join(str(error).split()))) or "the pod was told to stop")
    except Exception:
        sys.exit(without_keys(traceback.format_exc()).rstrip())
