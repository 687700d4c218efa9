"""Whether a check can still be decided on evidence that was stored masked, or as hashes."""

import re
from collections.abc import Sequence

from ..contracts.checks import Check
from ..contracts.checks.state import CommandCheck, FileCheck
from ..contracts.checks.trajectory import CallFilter, OrderCheck, StartCheck
from ..contracts.evidence import Evidence
from ..contracts.probes import Observation

_MASKED = re.compile(r"\[(?:masked|secret|key|token|email|resident|card|phone)\]")


def needs_dropped_text(check: Check, evidence: Evidence, seen: Sequence[Observation]) -> bool:
    """Masked text in which nothing was masked is as good as exact."""
    if evidence.kept == "hashes" and isinstance(check, CommandCheck) and any(part.exit_code for part in seen):
        return True  # only its output tells a failure from a broken check
    if evidence.kept == "exact" or not _reads_text(check):
        return False
    read = seen if check.kind in ("command", "tests", "file", "sql") else [evidence]
    return evidence.kept == "hashes" or any(_MASKED.search(part.model_dump_json()) for part in read)


def _reads_text(check: Check) -> bool:
    match check:
        case CommandCheck():
            return check.output is not None
        case FileCheck():
            return check.reads_content
        case OrderCheck(order=moments) | StartCheck(start=moments):
            return any(moment.args or moment.result or not moment.tool for moment in moments)
        case CallFilter():
            return bool(check.args or check.result) or check.kind == "approved"
        case _:
            return check.kind not in ("only", "recovers", "budget", "reward")
