"""`trialyard import`: `results` for any format, and a command for each harness."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from trialyard.adapters.csv.results import COLUMNS
from trialyard.adapters.runs import Imported
from trialyard.cli.app import READING, Store, app
from trialyard.core.errors import InputError
from trialyard.core.masking import printable
from trialyard.core.task import Kind
from trialyard.core.text import counted
from trialyard.traces.formats import Harness
from trialyard.workflows import imports as importing

_MAX_NOTES = 40

imports = typer.Typer(help="Bring in results from another harness.", no_args_is_help=True)
app.add_typer(imports, name="import", rich_help_panel=READING)


@imports.command()
def results(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE.csv | PATH...",
            help="A row a trial: task, agent, trial, passed. Or a harness's own files, or folders that hold them.",
        ),
    ],
    run_id: Annotated[str, typer.Option(metavar="ID", help="The id to store them under.")],
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="OURS=YOURS", help=f"The file's name for one of: {', '.join(COLUMNS)}."),
    ] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="The agent, where the file names none.")] = None,
    kind: Annotated[Kind, typer.Option(case_sensitive=False, help="Where the file gives none.")] = "capability",
    score: Annotated[str | None, typer.Option(metavar="NAME", help="Which reward or scorer decides.")] = None,
    pass_at: Annotated[float | None, typer.Option(metavar="SCORE", help="The least score that is a pass.")] = None,
    day_first: Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2026.")] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="If not UTF-8.", show_default=False)] = "utf-8-sig",
    fact: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A condition that they ran under.")
    ] = None,
    store: Store = None,
) -> None:
    """Store a CSV file, or any format below, as a run to report on, compare and gate like any other."""
    facts = _pairs("--fact", fact)
    tables = [path for path in paths if importing.is_table(path)]
    if not tables:
        if column or day_first is not None or encoding != "utf-8-sig":
            raise InputError(f"{paths[0]}: --column, --day-first, --month-first and --encoding are for CSV files")
        imported = importing.import_files(
            None, paths, run_id=run_id, agent=agent, kind=kind, score=score, pass_at=pass_at, facts=facts, store=store
        )
        _tell(imported, run_id, store)
        return
    if len(paths) > 1:
        raise InputError(f"{tables[0]}: a CSV file is imported alone; join several end to end first")
    if score:
        raise InputError(f"{tables[0]}: for a CSV file, choose the score with --column passed={score}")
    count = importing.import_results(
        tables[0],
        run_id=run_id,
        columns={name.lower(): theirs for name, theirs in _pairs("--column", column).items()},
        agent=agent,
        kind=kind,
        pass_at=pass_at,
        day_first=day_first,
        encoding=encoding,
        facts=facts,
        store=store,
    )
    _tell(Imported(count), run_id, store)


def _logs_command(harness: Harness, what: str) -> None:
    @imports.command(harness, help=f"Store {what} as a run.")
    def _(
        paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, or folders that hold them.")],
        run_id: Annotated[str, typer.Option(metavar="ID", help="The id to store them under.")],
        agent: Annotated[
            str | None, typer.Option(metavar="NAME", help="One name for all of the files' agents.")
        ] = None,
        score: Annotated[str | None, typer.Option(metavar="NAME", help="Which reward or scorer decides.")] = None,
        pass_at: Annotated[float | None, typer.Option(metavar="SCORE", help="The least score that is a pass.")] = None,
        fact: Annotated[
            list[str] | None, typer.Option(metavar="NAME=VALUE", help="A condition that they ran under.")
        ] = None,
        store: Store = None,
    ) -> None:
        facts = _pairs("--fact", fact)
        imported = importing.import_files(
            harness, paths, run_id=run_id, agent=agent, score=score, pass_at=pass_at, facts=facts, store=store
        )
        _tell(imported, run_id, store)


_logs_command("harbor", "Harbor job folders")
_logs_command("inspect", "Inspect logs (.eval or .json)")
_logs_command("atif", "ATIF trajectories")
_logs_command("terminal-bench", "Terminal-Bench 1 runs")
_logs_command("tau-bench", "tau-bench result files")
_logs_command("tau2", "tau2 result files")
_logs_command("promptfoo", "promptfoo output (.json or .jsonl)")


def _tell(imported: Imported, run_id: str, store: str | None) -> None:
    for note in imported.notes[:_MAX_NOTES]:
        print(printable(note))
    if len(imported.notes) > _MAX_NOTES:
        print(f"And {counted(len(imported.notes) - _MAX_NOTES, 'more note')}.")
    if imported.agreeing:
        print(f"The import agrees with {counted(imported.agreeing, 'score')} of the harness's own.")
    report = ["trialyard", "report", run_id]
    if store:
        report += ["--store", store]
    print(f"Imported {counted(imported.trials, 'trial')}. Next: {shlex.join(report)}")


def _pairs(option: str, given: list[str] | None) -> dict[str, str]:
    for pair in given or ():
        if "=" not in pair:
            raise InputError(f"{option} {pair}: write it as NAME=VALUE, such as --column passed=reward")
    return {name.strip(): value.strip() for name, _, value in (pair.partition("=") for pair in given or ())}
