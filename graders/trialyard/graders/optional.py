"""The checks that a run with no judge leaves out."""

from trialyard.core.checks import Check
from trialyard.core.checks.answer import JudgeCheck


def is_left_out(check: Check, *, has_judge: bool) -> bool:
    """Whether this is an optional judge check, and there is no judge to ask."""
    return not has_judge and isinstance(check, JudgeCheck) and check.optional
