"""The command tree, and the options and exit statuses that commands share."""

from enum import IntEnum
from typing import Annotated

import typer

app = typer.Typer(
    name="trialyard",
    help="Does this agent do this job every time, and when it does not, whose fault is that?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

RUNNING = "Run agents"
READING = "Read results"
DECIDING = "Compare and decide"
IMPROVING = "Go from a production failure to an approved fix"
AUTHORING = "Write tasks and check graders"
OPERATING = "Operate a cluster"
PANELS = (RUNNING, READING, DECIDING, AUTHORING, IMPROVING, OPERATING)


class Exit(IntEnum):
    """0 means done, whatever the agent scored."""

    FAILED = 1
    BAD_INPUT = 2
    UNFINISHED = 3
    CRASH = 4


RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id; `trialyard runs` lists them.")]
Store = Annotated[
    str | None,
    typer.Option(metavar="DIR|s3://BUCKET/PREFIX", help="Where runs are kept. Default: $TRIALYARD_STORE or .trialyard"),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Unmasked = Annotated[bool, typer.Option("--unmasked", help="Show secrets and personal data as they were.")]
