"""Reads one row of promptfoo's output: how it ended, and what it spent."""

import re

from trialyard.adapters.files import count_of
from trialyard.adapters.model_errors import model_failure
from trialyard.adapters.trial import Ending
from trialyard.core.evidence import Usage
from trialyard.core.json import Json, listed, mapping, number, text
from trialyard.core.stops import Blame, Stop

_ERROR = 2
"""The `failureReason` of a row that could not be run."""
_GRADER_FAILED = re.compile(
    r"API (call )?error|Could not extract JSON from|Error parsing output|\S+ produced malformed"
)


def is_unfinished(row: Json) -> bool:
    """Whether the whole evaluation's time ran out before this row was run."""
    return text(row.get("error")).startswith("Evaluation exceeded max duration")


def row_ending(row: Json) -> Ending:
    """How the row ended. promptfoo keeps errors apart from failed assertions, but counts a judge's outage as one."""
    error, grading = text(row.get("error")), mapping(row.get("gradingResult"))
    if row.get("success"):
        return Ending()
    if row.get("failureReason") == _ERROR or ("failureReason" not in row and error and not grading):
        cause = error.partition("\n")[0]  # A stack trace follows, which names promptfoo's own rate limiter.
        stop = Stop.TIME_LIMIT if error.startswith("Evaluation timed out") else model_failure(cause)
        return Ending.of(stop, cause) if stop else Ending.void(cause, blame=None)
    results = [mapping(result) for result in listed(grading.get("componentResults"))] or [grading]
    failed = [result for result in results if result.get("pass") is False and not result.get("componentResults")]
    cause = error or text(grading.get("reason"))
    if failed and all(map(_is_graders_error, failed)):
        return Ending.void(cause, Blame.GRADER)
    return Ending(cause=cause)


def _is_graders_error(result: Json) -> bool:
    is_marked = mapping(result.get("metadata")).get("graderError") is True
    return is_marked or bool(_GRADER_FAILED.match(text(result.get("reason"))))


def row_usage(row: Json) -> Usage:
    """What the row spent."""
    tokens = mapping(mapping(row.get("response")).get("tokenUsage"))
    milliseconds = number(row.get("latencyMs"))
    return Usage(
        seconds=None if milliseconds is None else milliseconds / 1000,
        input_tokens=count_of(tokens.get("prompt")),
        output_tokens=count_of(tokens.get("completion")),
        cost=number(row.get("cost")) or None,
        model_calls=count_of(tokens.get("numRequests")),
    )
