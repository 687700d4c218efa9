"""Old import path, until its last importers have moved."""

from typing import Any

ApprovedCheck = Any
