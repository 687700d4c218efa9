"""A regrade: changed checks applied to a stored run, as a new version of its verdicts."""

from typing import Literal

from trialyard.core.agent import Endpoint
from trialyard.core.base import StoredModel
from trialyard.core.plan import PlannedTask
from trialyard.core.stops import Verdict
from trialyard.core.stored import Stored


class Move(StoredModel):
    """A trial whose verdict changed."""

    task: str
    agent: str
    trial: int
    before: Verdict
    after: Verdict
    reason: str
    """Why it does not pass now or, where it does, why it did not before."""


class Regrade(StoredModel):
    """Marks a regrade as finished, and holds the checks that it used."""

    format: Literal[1] = 1
    run: str
    number: int
    created: float
    version: str
    tasks: tuple[PlannedTask, ...]
    judge: Stored[Endpoint | None] = None
    trials: int
    """How many were graded again."""
    moved: tuple[Move, ...]
    notes: tuple[str, ...] = ()
