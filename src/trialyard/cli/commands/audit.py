"""`trialyard audit`, `findings`, `reproduce` and `accept`."""

from pathlib import Path
from typing import Annotated

import typer

from trialyard.cli.app import IMPROVING, Json, Store, app
from trialyard.cli.output.layout import Page
from trialyard.core.errors import InputError


@app.command(rich_help_panel=IMPROVING)
def audit(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Files, folders or s3://BUCKET/PREFIX of traces and logs.")
    ],
    rules: Annotated[Path | None, typer.Option(metavar="FILE", help="Your internal tests, types and rules.")] = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="A model to analyse severe ones.")] = None,
    budget: Annotated[int, typer.Option(min=0, help="The most conversations that the model reads.")] = 20,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="Start no analysis past this many tokens.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Also audit what earlier audits saw.")] = False,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Find the worst conversations in production traces that are new since the last audit."""
    from trialyard.workflows import audit as auditing

    done = auditing.audit(
        *paths, rules=rules, model=model, budget=budget, max_tokens=max_tokens, everything=everything, store=store
    )
    _print(done.audit, store, as_json=as_json, each=False)
    if done.read_nothing:
        first = done.unreadable[0]
        raise InputError(f"no conversation could be read; {first.file}: {first.cause}")


@app.command(rich_help_panel=IMPROVING)
def findings(
    audit: Annotated[str | None, typer.Argument(help="An audit's id. Default: the newest.")] = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Print a stored audit, with a line for each conversation."""
    _print(audit, store, as_json=as_json, each=True)


def _print(audit: str | None, store: str | None, *, as_json: bool, each: bool) -> None:
    from trialyard.cli.output.audits import print_audit, print_audit_json
    from trialyard.workflows import audit as auditing

    summary, conversations = auditing.findings(audit, store=store)
    print_audit_json(summary, conversations) if as_json else print_audit(summary, conversations, each=each)


@app.command(rich_help_panel=IMPROVING)
def reproduce(
    finding: Annotated[str, typer.Argument(help="A finding's id, or a conversation's.")],
    folder: Annotated[Path, typer.Argument(help="The new task's folder.")],
    tools_from: Annotated[
        str | None, typer.Option(metavar="TASK", help="Take this task's tools and state. Default: replay the trace's.")
    ] = None,
    hide: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="Another name or id to replace.")] = None,
    store: Store = None,
) -> None:
    """Turn a finding into a de-identified draft task."""
    from trialyard.core.text import listed
    from trialyard.workflows import audit as auditing

    draft = auditing.reproduce(finding, folder, tools_from=tools_from, hide=hide or (), store=store)
    page = Page()
    page.line(f"Wrote {draft.folder}, a draft that no score includes.")
    for note in draft.notes:
        page.line(f"- {note}", indent=2)
    page.heading("Might still identify someone", "" if draft.leftovers else ": rules found nothing, but miss things")
    page.columns(["", ""], [(kind, listed(values, 8)) for kind, values in draft.leftovers.items()])
    page.heading(("Next: ", "dim"), f"read its files, then run: trialyard accept {draft.folder}")


@app.command(rich_help_panel=IMPROVING)
def accept(
    task: Annotated[Path, typer.Argument(help="A draft task's folder.")],
    by: Annotated[str | None, typer.Option(metavar="NAME", help="Who read it. Default: your login.")] = None,
) -> None:
    """Say that you have read a draft task, so that it counts in scores."""
    from trialyard.workflows import audit as auditing

    auditing.accept(task, by=by)
    Page().line(f"Accepted {task}.")
