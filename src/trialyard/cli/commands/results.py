"""The commands that read results: `export`, `import`, `report`, `runs`, `show` and `view`."""

import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from trialyard.cli.app import READING, Exit, app
from trialyard.cli.options import TRIAL_HELP, Everything, Json, MinCoverage, RunId, Store, Unmasked
from trialyard.cli.output.layout import Cell, Page
from trialyard.cli.output.report import print_and_exit
from trialyard.cli.output.trial import print_trial
from trialyard.core.errors import InputError
from trialyard.core.masking import printable
from trialyard.core.task import Kind
from trialyard.core.text import counted, join_some, moment
from trialyard.report.models import MIN_COVERAGE
from trialyard.workflows import results
from trialyard.workflows.results import Harness, Imported, RunSummary

_MAX_NOTES = 40
_STATE_STYLES = {"running": "green", "unfinished": "yellow", "unreadable": "red"}


@app.command(rich_help_panel=READING)
def report(
    run: RunId,
    everything: Everything = False,
    min_coverage: MinCoverage = MIN_COVERAGE,
    grading: Annotated[
        int | None, typer.Option(min=0, help="Which verdicts: 0 as first graded, or a regrade. Default: the latest.")
    ] = None,
    form: Annotated[
        Literal["text", "json", "html"],
        typer.Option("--format", case_sensitive=False, help="html is one file that needs no network."),
    ] = "text",
    as_json: Json = False,
    store: Store = None,
) -> None:
    """Show how consistent each agent is, what went wrong around it, and where to look first."""
    if form == "html":
        page, found = results.report_page(run, store=store, min_coverage=min_coverage, grading=grading)
        sys.stdout.buffer.write(page.encode())
        raise typer.Exit(0 if found.stands else Exit.UNFINISHED)
    found = results.report(run, store=store, min_coverage=min_coverage, grading=grading)
    print_and_exit(found, as_json=as_json or form == "json", everything=everything)


class Form(StrEnum):
    """What `export` can write."""

    JSONL = "jsonl"
    CSV = "csv"
    ATIF = "atif"


@app.command(rich_help_panel=READING)
def export(
    run: RunId,
    form: Annotated[Form, typer.Option("--format", case_sensitive=False)] = Form.JSONL,
    all_attempts: Annotated[
        bool, typer.Option("--all-attempts", help="Add controls, and attempts that were spoiled or replaced.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="For atif: the folder, with a file a trial.")] = None,
    unmasked: Unmasked = False,
    store: Store = None,
) -> None:
    """Print a line for each trial that has a result, as JSON Lines or spreadsheet-safe CSV, or write ATIF files."""
    is_atif = form is Form.ATIF
    fits_atif = out and not all_attempts
    fits_rows = not out and not unmasked
    if not (fits_atif if is_atif else fits_rows):
        raise InputError(
            "--format atif needs --out DIR and may take --unmasked; the other formats may take --all-attempts"
        )
    if out:
        print(f"Wrote {counted(results.export_atif(run, out, unmasked=unmasked, store=store), 'file')} in {out}")
        return
    results.write_export(
        run, sys.stdout, "csv" if form is Form.CSV else "jsonl", all_attempts=all_attempts, store=store
    )


imports = typer.Typer(help="Bring in results from another harness.", no_args_is_help=True)
app.add_typer(imports, name="import", rich_help_panel=READING)


@imports.command("results")
def import_results(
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
        typer.Option(metavar="OURS=YOURS", help=f"The file's name for one of: {', '.join(results.CSV_COLUMNS)}."),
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
    tables = [path for path in paths if results.is_table(path)]
    if not tables:
        if column or day_first is not None or encoding != "utf-8-sig":
            raise InputError(f"{paths[0]}: --column, --day-first, --month-first and --encoding are for CSV files")
        imported = results.import_files(
            None, paths, run_id=run_id, agent=agent, kind=kind, score=score, pass_at=pass_at, facts=facts, store=store
        )
        _print_imported(imported, run_id, store)
        return
    if len(paths) > 1:
        raise InputError(f"{tables[0]}: a CSV file is imported alone; join several end to end first")
    if score:
        raise InputError(f"{tables[0]}: for a CSV file, choose the score with --column passed={score}")
    count = results.import_results(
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
    _print_imported(Imported(count), run_id, store)


def _add_import_command(harness: Harness, what: str) -> None:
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
        imported = results.import_files(
            harness, paths, run_id=run_id, agent=agent, score=score, pass_at=pass_at, facts=facts, store=store
        )
        _print_imported(imported, run_id, store)


_add_import_command("harbor", "Harbor job folders")
_add_import_command("inspect", "Inspect logs (.eval or .json)")
_add_import_command("atif", "ATIF trajectories")
_add_import_command("terminal-bench", "Terminal-Bench 1 runs")
_add_import_command("tau-bench", "tau-bench result files")
_add_import_command("tau2", "tau2 result files")
_add_import_command("promptfoo", "promptfoo output (.json or .jsonl)")


def _print_imported(imported: Imported, run_id: str, store: str | None) -> None:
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
    pairs: dict[str, str] = {}
    for text in given or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{option} {text}: write it as NAME=VALUE, such as --column passed=reward")
        pairs[name.strip()] = value.strip()
    return pairs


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
    state = f"{summary.state} validation" if summary.purpose == "validate" else summary.state
    trials = f"{summary.done:,}/{summary.planned:,}" if summary.done < summary.planned else f"{summary.planned:,}"
    return [
        (summary.run, "bold"),
        moment(summary.created)[:16] if summary.created else "",
        (state, _STATE_STYLES.get(summary.state, "")),
        trials,
        f"{summary.tasks:,}",
        summary.problem or join_some(summary.agents),
    ]


@app.command(rich_help_panel=READING)
def show(
    run: RunId,
    trial: Annotated[str, typer.Argument(metavar="TRIAL", help=TRIAL_HELP)],
    attempt: Annotated[int | None, typer.Option(metavar="N", help="Default: the one that counts.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Cut nothing short, and show reasoning.")] = False,
    unmasked: Unmasked = False,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Show one trial: checks, transcript and changed files."""
    view = results.show(run, trial, attempt=attempt, unmasked=unmasked, store=store)
    if as_json:
        print(view.model_dump_json())
    else:
        print_trial(view, everything=everything)


@app.command(rich_help_panel=READING)
def view(
    host: Annotated[str, typer.Option(help="Any but loopback needs $TRIALYARD_VIEW_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8080,
    unmasked: Unmasked = False,
    store: Store = None,
) -> None:
    """Browse the store's runs, trials, comparisons and audits, and review trials."""

    def tell(store_url: str, address: str) -> None:
        print(f"Serving {store_url} at {address}", flush=True)

    results.serve_viewer(host, port, unmasked=unmasked, store=store, on_ready=tell)
