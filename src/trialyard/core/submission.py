"""What `submit` and the Job that it makes leave for each other in the store."""

import time
from typing import Literal

from pydantic import Field, JsonValue

from trialyard.core.base import StoredModel
from trialyard.core.progress import Cancellation
from trialyard.core.settings import Settings
from trialyard.core.stored import Stored


class Submission(StoredModel):
    """The latest order to drive a run inside a cluster."""

    format: Literal[1] = 1
    time: float
    release: str
    """NAMESPACE/NAME."""
    secrets: tuple[str, ...] = ()
    """The names of Secrets, never their content."""
    asked: dict[str, JsonValue] = {}
    """The settings that the user chose, which a resume puts over the release's as they then are."""
    settings: Stored[Settings]
    cancellation: Cancellation | None = None
    """The one that was there already. Any other is meant for this submission, even if no driver was up to see it."""


class SubmissionEnd(StoredModel):
    """A submission's Job has done all that it can."""

    format: Literal[1] = 1
    submitted: float
    time: float = Field(default_factory=time.time)
    note: str = ""
    bad_input: bool = False
