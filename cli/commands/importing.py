"""`trialyard import`: `results`, `harbor`, `inspect` and `atif`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ...api import importing
from ...contracts.errors import InputError
from ...contracts.results import COLUMNS
from ...contracts.task import Kind
from ...report.words import counted
from ..app import READING, Store, app

imports = typer.Typer(help="Bring in results from another harness.", no_args_is_help=True)
app.add_typer(imports, name="import", rich_help_panel=READING)


@imports.command()
def results(
    file: Annotated[Path, typer.Argument(metavar="FILE.csv", help="A row a trial: task, agent, trial, passed.")],
    run_id: Annotated[str, typer.Option(metavar="ID", help="The id to store them under.")],
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="OURS=YOURS", help=f"The file's name for one of: {', '.join(COLUMNS)}."),
    ] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="The agent, where the file names none.")] = None,
    kind: Annotated[Kind, typer.Option(case_sensitive=False, help="Where the file gives none.")] = "capability",
    pass_at: Annotated[float | None, typer.Option(metavar="SCORE", help="The least score that is a pass.")] = None,
    day_first: Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2026.")] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="If not UTF-8.", show_default=False)] = "utf-8-sig",
    fact: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A condition that they ran under.")
    ] = None,
    store: Store = None,
) -> None:
    """Store a CSV file of trials as a run, to report on, compare and gate like any other."""
    count = importing.import_results(
        file,
        run_id=run_id,
        columns={name.lower(): theirs for name, theirs in _pairs("--column", column).items()},
        agent=agent,
        kind=kind,
        pass_at=pass_at,
        day_first=day_first,
        encoding=encoding,
        facts=_pairs("--fact", fact),
        store=store,
    )
    _tell(count, run_id, store)


def _logs_command(harness: Literal["harbor", "inspect", "atif"], what: str) -> None:
    @imports.command(harness, help=f"Store {what} as a run, with the transcripts.")
    def _(
        paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, or folders that hold them.")],
        run_id: Annotated[str, typer.Option(metavar="ID", help="The id to store them under.")],
        agent: Annotated[str | None, typer.Option(metavar="NAME", help="In place of the files' own names.")] = None,
        score: Annotated[str | None, typer.Option(metavar="NAME", help="Which reward or scorer decides.")] = None,
        pass_at: Annotated[float | None, typer.Option(metavar="SCORE", help="The least score that is a pass.")] = None,
        fact: Annotated[
            list[str] | None, typer.Option(metavar="NAME=VALUE", help="A condition that they ran under.")
        ] = None,
        store: Store = None,
    ) -> None:
        facts = _pairs("--fact", fact)
        count = importing.import_logs(
            harness, paths, run_id=run_id, agent=agent, score=score, pass_at=pass_at, facts=facts, store=store
        )
        _tell(count, run_id, store)


_logs_command("harbor", "Harbor job folders")
_logs_command("inspect", "Inspect logs (.eval or .json)")
_logs_command("atif", "ATIF trajectories")


def _tell(count: int, run_id: str, store: str | None) -> None:
    print(f"Imported {counted(count, 'trial')}. Next: trialyard report {run_id}{f' --store {store}' * bool(store)}")


def _pairs(option: str, given: list[str] | None) -> dict[str, str]:
    for pair in given or ():
        if "=" not in pair:
            raise InputError(f"{option} {pair}: write it as NAME=VALUE, such as --column passed=reward")
    return {name.strip(): value.strip() for name, _, value in (pair.partition("=") for pair in given or ())}
