"""The commands that run agents: `run`, `resume`, `rerun` and `demo`."""

import json
import sys
from collections import Counter
from collections.abc import Callable
from typing import Annotated

import typer

from trialyard.cli.app import RUNNING, Json, RunId, Store, app
from trialyard.cli.model_options import Api, BaseUrl, KeyVariable, Models, model_agents
from trialyard.cli.output.layout import Page
from trialyard.cli.output.progress import live_progress
from trialyard.cli.output.report import finish
from trialyard.cli.run_options import (
    EVERY,
    PACE,
    SANDBOX,
    NewRunId,
    OptionalAgents,
    Secrets,
    Suites,
    TagFilter,
    TaskFilter,
    with_settings,
)
from trialyard.core.plan import Plan
from trialyard.core.settings import Settings
from trialyard.core.text import counted
from trialyard.loaders.suite import STARTER
from trialyard.report.models import Report
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run
from trialyard.workflows import results
from trialyard.workflows import run as running
from trialyard.workflows.preflight import check_models


@app.command(rich_help_panel=RUNNING)
@with_settings(*EVERY)
def run(
    suites: Suites,
    settings: Settings,
    agents: OptionalAgents = None,
    models: Models = None,
    base_url: BaseUrl = None,
    api: Api = None,
    api_key_env: KeyVariable = None,
    run_id: NewRunId = None,
    tasks: TaskFilter = None,
    tags: TagFilter = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would run, and store nothing.")] = False,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Run each agent on each task many times, and report."""
    blobs = None if dry_run else open_blobs(store)
    sources = [*(agents or ()), *model_agents(models or [], base_url or [], api, api_key_env)]
    plan = running.plan_run(
        suites, sources, blobs, settings=settings, run_id=run_id, tasks=tasks or (), tags=tags or ()
    )
    if not blobs:
        return _print_plan(plan, as_json=as_json)
    stored = Run.create(blobs, check_models(plan))
    print(f"Run {plan.run}: {_size(plan)}, stored in {blobs.url}", file=sys.stderr)
    return _follow(plan.run, store, lambda show: running.finish_run(stored, show), as_json=as_json)


@app.command(rich_help_panel=RUNNING)
@with_settings(*PACE, "pods")
def resume(
    run: RunId,
    settings: Settings,
    stored: Annotated[
        bool, typer.Option("--stored", help="Go on as planned, though task or agent files were edited.")
    ] = False,
    here: Annotated[bool, typer.Option("--here", help="Drive a submitted run from this machine.")] = False,
    secrets: Secrets = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Finish a run that was stopped."""

    def drive(show: running.OnProgress) -> Report:
        return running.resume(
            run, store=store, stored=stored, here=here, secrets=secrets or (), settings=settings, on_progress=show
        )

    _follow(run, store, drive, as_json=as_json)


@app.command(rich_help_panel=RUNNING)
def rerun(
    run: RunId,
    incident: Annotated[
        str | None, typer.Option(metavar="ID", help="All of this incident's trials, passes included.")
    ] = None,
    undetermined: Annotated[
        bool, typer.Option("--undetermined", help="The trials that infrastructure left without a verdict.")
    ] = False,
    anywhere: Annotated[
        bool, typer.Option("--anywhere", help="The faulty node or replica is fixed, and may be used.")
    ] = False,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Replace the trials that an incident spoiled. The originals are kept."""

    def drive(show: running.OnProgress) -> Report:
        return running.rerun(
            run, incident=incident, undetermined=undetermined, anywhere=anywhere, store=store, on_progress=show
        )

    _follow(run, store, drive, as_json=as_json)


@app.command(rich_help_panel=RUNNING)
@with_settings("trials", "concurrency", *SANDBOX)
def demo(settings: Settings, run_id: NewRunId = None, store: Store = None, as_json: Json = False) -> None:
    """Run the starter suite with two scripted agents. It needs no model, key or cluster."""
    blobs = open_blobs(store)
    agents = ["reference", STARTER.parent / "agents" / "careless.yaml"]
    settings = settings.model_copy(update={} if "trials" in settings.model_fields_set else {"trials": 4})
    stored = Run.create(blobs, plan := running.plan_run("starter", agents, blobs, settings=settings, run_id=run_id))
    print(f"Run {plan.run}: {_size(plan)}. Both agents are scripts, and one slips by chance.", file=sys.stderr)
    _follow(plan.run, store, lambda show: running.finish_run(stored, show), as_json=as_json)


def _follow(run: str, store: str | None, drive: Callable[[running.OnProgress], Report], *, as_json: bool) -> None:
    try:
        with live_progress() as show:
            report = drive(show)
    except KeyboardInterrupt:
        report = results.report(run, store=store)
    finish(report, as_json=as_json)


def _size(plan: Plan) -> str:
    trials = counted(sum(cell.trials for cell in plan.cells), "trial")
    return f"{counted(len(plan.tasks), 'task')}, {counted(len(plan.agents), 'agent')}, {trials}"


def _print_plan(plan: Plan, *, as_json: bool) -> None:
    if as_json:
        return print(json.dumps({"format": 1, "run": plan.run, "cells": [cell._asdict() for cell in plan.cells]}))
    trials: Counter[str] = Counter()
    for cell in plan.cells:
        trials[cell.task] += cell.trials
    page, settings = Page(), plan.settings
    page.line(
        (f"Would run {_size(plan)}", "bold"), f", {settings.concurrency} at a time, in {settings.sandbox} sandboxes"
    )
    page.line(f"Agents: {', '.join(plan.agent)}\n")
    rows = ([task.id, task.kind, task.risk or "", ", ".join(task.tags), f"{trials[task.id]:,}"] for task in plan.tasks)
    return page.columns(("task", "kind", "risk", "tags", ">trials"), rows, indent=0)
