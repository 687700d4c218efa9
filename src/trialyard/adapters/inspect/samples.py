"""Reads one sample of an Inspect log as a trial."""

from trialyard.adapters.agents import ForeignAgent
from trialyard.adapters.files import count_of
from trialyard.adapters.model_errors import model_failure
from trialyard.adapters.trial import Ending, ForeignTrial
from trialyard.core.base import nearest
from trialyard.core.errors import InputError
from trialyard.core.evidence import Evidence, Usage
from trialyard.core.json import Json, listed, mapping, moment, number, text
from trialyard.core.stops import Blame, Stop
from trialyard.traces.inspect_samples import read_inspect_sample

_VALUES = {"c": 1, "p": 0.5, "i": 0, "n": 0, "yes": 1, "true": 1, "no": 0, "false": 0}
_LIMITS = {
    "time": Stop.TIME_LIMIT,
    "working": Stop.TIME_LIMIT,
    "token": Stop.TOKEN_LIMIT,
    "cost": Stop.COST_LIMIT,
    "context": Stop.CONTEXT_OVERFLOW,
}


def is_unfinished(sample: Json) -> bool:
    """Whether it was cut off, unscored, when its evaluation stopped."""
    error = text(mapping(sample.get("error")).get("message"))
    return error.startswith(("CancelledError", "Cancelled(")) and not sample.get("scores")


def read_sample(where: str, task: str, agent: ForeignAgent, sample: Json, score: str | None) -> ForeignTrial:
    """A sample as a trial. `score` names the scorer, or `SCORER.KEY` for one with several values."""
    value = _score(where, scores_of(sample), score, has_error=bool(sample.get("error")))
    return ForeignTrial(
        where=where,
        task=task,
        agent=agent,
        evidence=Evidence(usage=_usage(sample)),
        ending=_ending(sample),
        score=value,
        number=count_of(sample.get("epoch")) or 1,
        started=moment(sample.get("started_at")),
        counted_as=value,
    ).with_conversation(read_inspect_sample(sample))


def _ending(sample: Json) -> Ending:
    """An error blames nobody unless it shows its cause: a tool's, a sandbox's and the agent's end it alike."""
    if error := mapping(sample.get("error")):
        cause = text(error.get("message"))
        was_scoring = any(mapping(event).get("type") == "scorers" for event in listed(sample.get("events")))
        if was_scoring and "/solver/" not in text(error.get("traceback")):
            return Ending(cause=cause, blame=Blame.GRADER)
        stop = model_failure(cause)
        return Ending.of(stop, cause) if stop else Ending(cause=cause, blame=None)
    if limit := mapping(sample.get("limit")):
        kind = text(limit.get("type"))
        return Ending(_LIMITS.get(kind, Stop.STEP_LIMIT), f"it met its {kind} limit")
    return Ending()


def _usage(sample: Json) -> Usage:
    used = [mapping(each) for each in mapping(sample.get("model_usage")).values()]

    def total(*keys: str) -> float | None:
        stated = (number(each.get(key)) for each in used for key in keys)
        counts = [count for count in stated if count is not None]
        return sum(counts) if counts else None

    return Usage(
        seconds=number(sample.get("working_time")),
        input_tokens=count_of(total("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")),
        output_tokens=count_of(total("output_tokens")),
        cost=total("total_cost"),
    )


def scores_of(sample: Json) -> Json:
    """The sample's scores, by the names that `--score` takes."""
    values: Json = {}
    for scorer, score in mapping(sample.get("scores")).items():
        value = mapping(score).get("value")
        if isinstance(value, dict):
            values |= {f"{scorer}.{key}": each for key, each in value.items()}
        else:
            values[scorer] = value
    return values


def _score(where: str, values: Json, name: str | None, *, has_error: bool) -> float | None:
    if not values or (name and name not in values and has_error):
        return None
    if name not in values and (name or len(values) > 1):
        raise InputError(f"{where}: name one of its scores with --score; {nearest(name or '', values)}")
    value = values[name or next(iter(values))]
    try:
        return None if value is None else float(_VALUES.get(text(value).lower(), text(value)))
    except ValueError:
        raise InputError(f"{where}: the score {text(value)[:50]!r} is not a number, C, P, I or N") from None
