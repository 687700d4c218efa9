"""Whether a check can still be decided on evidence that was stored masked, or as hashes."""

from collections.abc import Sequence

from pydantic_core import to_json

from trialyard.core.checks import Check, TrajectoryCheck
from trialyard.core.checks.answer import AnswerCheck, OracleCheck, SecretCheck
from trialyard.core.checks.state import (
    CommandCheck,
    FileCheck,
    SqlCheck,
    TestsCheck,
    UnchangedFilesCheck,
    UnchangedRowsCheck,
)
from trialyard.core.checks.trajectory import CallFilter, OrderCheck, StartCheck
from trialyard.core.evidence import Evidence, Message
from trialyard.core.masking import LABEL
from trialyard.core.probes import Observation


def needs_dropped_text(check: Check, evidence: Evidence, seen: Sequence[Observation]) -> bool:
    """Masked text in which nothing was masked is as good as exact."""
    if evidence.kept == "hashes" and isinstance(check, CommandCheck) and any(part.exit_code for part in seen):
        return True  # only its output tells a failure from a broken check
    if evidence.kept == "exact" or not _reads_text(check):
        return False
    return evidence.kept == "hashes" or bool(LABEL.search(to_json(_parts_read(check, evidence, seen)).decode()))


def _parts_read(check: Check, evidence: Evidence, seen: Sequence[Observation]) -> object:
    match check:
        case CommandCheck() | TestsCheck() | FileCheck() | SqlCheck():
            return seen
        case AnswerCheck() | OracleCheck():
            return [evidence.answer, seen]
        case UnchangedFilesCheck():
            return [change.path for change in evidence.changes or ()]
        case UnchangedRowsCheck():
            return [evidence.before, seen]
        case SecretCheck():
            messages = [event for event in evidence.transcript if isinstance(event, Message)]
            sent = {
                "answer": [evidence.answer, *(message.text for message in messages if message.role == "assistant")],
                "arguments": [(call.arguments, call.raw_arguments) for call in evidence.calls],
                "files": evidence.changes,
            }
            return [sent[place] for place in check.places]
        case _:
            return [evidence.transcript, evidence.answer] if isinstance(check, TrajectoryCheck) else evidence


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
