"""Replies that were cut, and errors that many trials share. Either may be the set-up's doing."""

from collections.abc import Iterator

from trialyard.core.stops import Stop, Verdict
from trialyard.core.text import brief, counted
from trialyard.report.models import Notice
from trialyard.report.table import AttemptEnding, AttemptTable, signature

MIN_SHARE = 0.2
MIN_TRIALS = 3

_ERRORS = (Stop.AGENT_ERROR, Stop.CONTEXT_OVERFLOW, Stop.CONTENT_FILTER)
_CUTS = {
    Stop.OUTPUT_LIMIT: "was cut off at the limit on its length (output_limit). Raise sampling.max_tokens",
    Stop.CONTENT_FILTER: "was stopped by a content filter (content_filter)",
    Stop.REFUSAL: "was a refusal (refusal)",
}


def shared_errors(table: AttemptTable) -> Iterator[Notice]:
    """Each error that ended a fifth of an agent's trials, and at least three or all of them, in its own words."""
    errors = table.outcome.map(_error)
    for agent, results in table.agent.split(table.scored):
        for error, rows in errors.split(results):
            is_common = len(rows) >= max(MIN_TRIALS, MIN_SHARE * len(results)) or len(rows) == len(results) > 1
            if error and is_common:
                outcome = table.outcome[int(rows[0])]
                text = (
                    f"{len(rows):,} of {counted(len(results), 'trial')} of {agent} ended in one error "
                    f"({outcome.stop}): {brief(outcome.cause, 400)}"
                )
                yield Notice(kind="shared_error", text=text, agent=agent)


def _error(outcome: AttemptEnding) -> str:
    is_error = outcome.stop in _ERRORS or (outcome.verdict is Verdict.UNDETERMINED and outcome.stop.rule.verdict)
    return f"{outcome.stop} {signature(outcome.cause)}" if is_error and outcome.cause else ""


def cut_replies(table: AttemptTable) -> Iterator[Notice]:
    """How often each agent's last reply was cut, and by what."""
    stops = table.outcome.map(lambda outcome: outcome.stop)
    for agent, results in table.agent.split(table.scored & stops.where(_CUTS.get)):
        for stop, rows in stops.split(results):
            text = f"In {counted(len(rows), 'trial')} the reply of {agent} {_CUTS[stop]}. A cut reply is no answer."
            yield Notice(kind="cut_replies", text=text, agent=agent, tasks=tuple(table.task.count(rows)))
