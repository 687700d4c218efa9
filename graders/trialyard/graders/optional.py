"""Old import path, until its last importers have moved."""

from trialyard.core.check import Check


def is_left_out(check: Check, *, has_judge: bool) -> bool:
    return check.is_left_out(has_judge=has_judge)
