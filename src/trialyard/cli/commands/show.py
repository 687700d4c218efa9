"""`show` and `shell`: looking into one trial or task."""

import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from trialyard.cli.app import AUTHORING, READING, Exit, Json, RunId, Store, Unmasked, app
from trialyard.cli.output.trial import print_trial
from trialyard.cli.run_options import SANDBOX, TaskFilter, with_settings
from trialyard.core.masking import Mask, printable
from trialyard.core.settings import Settings
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run
from trialyard.workflows import shell as exploring
from trialyard.workflows import show as trials

_TRIAL = "TASK:AGENT:NUMBER. With less, the first such trial that did not pass."


@app.command(rich_help_panel=READING)
def show(
    run: RunId,
    trial: Annotated[str, typer.Argument(metavar="TRIAL", help=_TRIAL)],
    attempt: Annotated[int | None, typer.Option(metavar="N", help="Default: the one that counts.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Cut nothing short, and show reasoning.")] = False,
    unmasked: Unmasked = False,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Show one trial: checks, transcript and changed files."""
    view = trials.show(run, trial, attempt=attempt, unmasked=unmasked, store=store)
    print(view.model_dump_json()) if as_json else print_trial(view, everything=everything)


@app.command(rich_help_panel=AUTHORING)
@with_settings(*SANDBOX)
def shell(
    where: Annotated[str, typer.Argument(metavar="TASK_FOLDER|RUN", help="A task for a fresh sandbox, or a run.")],
    settings: Settings,
    trial: Annotated[str | None, typer.Argument(metavar="[TRIAL]", help=f"With a run: {_TRIAL}")] = None,
    command: Annotated[str | None, typer.Option("--command", "-c", help="Run this and leave.")] = None,
    checks: Annotated[bool, typer.Option("--checks", help="Run commands as hidden checks are, with $CHECKS.")] = False,
    tasks: TaskFilter = None,
    unmasked: Unmasked = False,
    store: Store = None,
) -> None:
    """Run commands in a task's fresh sandbox, or among the files that a trial left."""
    mask = Run(open_blobs(store), where).mask if trial else Mask()
    status = 0

    def output(text: str, code: int) -> None:
        nonlocal status
        status = code
        print(
            printable(text if unmasked else mask(text)), end="" if text.endswith("\n") or not text else "\n", flush=True
        )
        if code:
            print(f"[exit status {code}]", file=sys.stderr)

    commands = _typed() if command is None else iter([command])
    if trial:
        exploring.explore_trial(where, trial, store, settings, commands, output, checks=checks)
    else:
        exploring.explore_task(where, tasks or (), settings, commands, output, checks=checks)
    if status and command is not None:
        raise typer.Exit(Exit.FAILED)


def _typed() -> Iterator[str]:
    prompt = "sandbox$ " if sys.stdin.isatty() else ""
    if prompt:
        print("One command a line; there is no terminal, so no editors. `exit` or Ctrl-D destroys it.", file=sys.stderr)
    # Unbuffered: a thread that waits on the buffered stream would abort Python's exit after Ctrl-C.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as lines:
        while True:
            print(prompt, end="", file=sys.stderr, flush=True)
            if not (line := lines.readline().decode(errors="replace")) or line.strip() == "exit":
                return
            yield line
