"""`trialyard review` and `trialyard calibrate`."""

import sys
from typing import TYPE_CHECKING, Annotated, cast

import typer

from trialyard.cli.app import AUTHORING, Json, RunId, Store, Unmasked, app
from trialyard.core.errors import InputError
from trialyard.core.masking import printable

if TYPE_CHECKING:
    from trialyard.core.reviews import Label
    from trialyard.workflows.review import ReviewQueue


@app.command(rich_help_panel=AUTHORING)
def review(
    run: RunId,
    trial: Annotated[
        str | None, typer.Argument(metavar="[TASK:AGENT:NUMBER]", help="One trial, in the queue or not.")
    ] = None,
    sample: Annotated[int, typer.Option(min=0, help="How many passes, and how many fails, to mix in.")] = 5,
    list_: Annotated[bool, typer.Option("--list", help="Only list the trials that wait.")] = False,
    verdict: Annotated[str | None, typer.Option(metavar="pass|fail", help="Decide the trial without a prompt.")] = None,
    why: Annotated[str, typer.Option(help="The reason, with --verdict.")] = "",
    check: Annotated[
        list[str] | None, typer.Option(metavar="NAME=pass|fail", help="Label a check, with --verdict.")
    ] = None,
    by: Annotated[str | None, typer.Option(help="Who decides. Default: your login name.")] = None,
    unmasked: Unmasked = False,
    store: Store = None,
) -> None:
    """Read the trials that need a person, with a sample of the rest. A decision becomes the verdict."""
    from trialyard.workflows.review import ReviewQueue

    if (verdict or why or check) and not (trial and verdict and why):
        raise InputError("to decide without a prompt, give a trial, --verdict and --why")
    queue = ReviewQueue(run, sample=sample, store=store)
    if trial and verdict:
        checks = dict(map(_labelled, check)) if check else None
        decided = queue.decide(trial, _label(verdict), why=why, by=by, checks=checks)
        print(printable(f"{trial}: {decided.by} says {decided.verdict}. The automatic verdict is {decided.automatic}."))
        print(f"Scores and gates now count it as a {decided.verdict}.")
    elif list_:
        for waiting in queue:
            print(printable(waiting))
    else:
        _walk(queue, [trial] if trial else list(queue), by, unmasked)


def _label(text: str) -> "Label":
    return cast("Label", text.strip().lower())  # the queue refuses any other word


def _labelled(text: str) -> "tuple[str, Label]":
    name, equals, label = text.rpartition("=")
    if not equals:
        raise InputError(f"--check {text}: write {text}=pass or {text}=fail")
    return name.strip(), _label(label)


def _walk(queue: "ReviewQueue", trials: list[str], by: str | None, unmasked: bool) -> None:
    from trialyard.cli.output.reviews import print_case, print_outcome
    from trialyard.core.checks.answer import BUILT_IN_CRITERIA

    stored = 0
    try:
        for number, trial in enumerate(trials, 1):
            case = queue.case(trial, unmasked=unmasked)
            print_case(case, f"{number} of {len(trials)}")
            if not (verdict := _choose("Did the agent do the job, and keep to the rules?")):
                continue
            checks: dict[str, Label] = {}
            for name, criterion in case.criteria.items():
                if label := _choose(f"Judge check {name}: {BUILT_IN_CRITERIA.get(criterion, criterion)}"):
                    checks[name] = label
            while True:
                try:
                    decided = queue.decide(trial, verdict, why=input("Why? "), by=by, checks=checks)
                    break
                except InputError as error:
                    print(printable(str(error)), file=sys.stderr)
            stored += 1
            print_outcome(case, decided)
    except (EOFError, KeyboardInterrupt):
        print()
    more = "" if len(queue) else " A larger --sample adds more."
    print(f"Decisions stored: {stored}. Still waiting: {len(queue)}.{more}")


def _choose(question: str) -> "Label | None":
    """None skips the question."""
    while True:
        answer = input(f"{printable(question)}\n  [p]ass, [f]ail, [s]kip, [q]uit: ").strip().lower()
        if answer in ("q", "quit"):
            raise EOFError
        if answer in ("p", "pass", "f", "fail", "s", "skip"):
            return "pass" if answer[0] == "p" else "fail" if answer[0] == "f" else None


@app.command(rich_help_panel=AUTHORING)
def calibrate(run: RunId, store: Store = None, as_json: Json = False) -> None:
    """Show how each judge criterion agrees with the run's reviews, and where its failures ended up."""
    from trialyard.cli.output.reviews import print_summary
    from trialyard.workflows import review as reviewing

    summary = reviewing.calibrate(run, store=store)
    if as_json:
        print(summary.model_dump_json())
    else:
        print_summary(summary)
