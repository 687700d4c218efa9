"""Old import path, until its last importers have moved."""

from typing import Any

from trialyard.graders.checks.calls import OnlyCheck as OnlyCheck

ApprovedCheck = Any
