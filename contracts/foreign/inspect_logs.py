"""Reads Inspect's logs, as .eval or .json. Each sample is a task, and each epoch a trial."""

import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from ..errors import InputError
from ..evidence import Usage
from ..model import nearest
from ..policy import Stop
from ..traces.messages import read_parts
from ..traces.transcript import Transcript
from ..traces.values import Json, listed, mapping, moment, number, text
from .trial import ForeignTrial, files_in, parse_object, read_object

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_VALUES = {"c": 1, "p": 0.5, "i": 0, "n": 0, "yes": 1, "true": 1, "no": 0, "false": 0}
_LIMITS = {
    "time": Stop.TIME_LIMIT,
    "working": Stop.TIME_LIMIT,
    "token": Stop.TOKEN_LIMIT,
    "cost": Stop.COST_LIMIT,
    "context": Stop.CONTEXT_OVERFLOW,
}
_MODEL_DOWN = re.compile(r"RateLimit|APIConnection|APITimeout|InternalServer|Overloaded|ServiceUnavailable|RetryError")
_INDEXES = ("logs.json", "listing.json", "eval-set.json")


def read_inspect_logs(paths: Iterable[Path], score: str | None) -> Iterator[ForeignTrial]:
    """`score` names the scorer, or `SCORER.KEY` for one with several values."""
    for file in files_in(paths, lambda path: path.suffix.lower() in (".eval", ".json") and path.name not in _INDEXES):
        try:
            documents = _zipped(file) if zipfile.is_zipfile(file) else _plain(file)
            if not (header := mapping(next(documents).get("eval"))):
                raise InputError(f"{file}: is not an Inspect log")
            yield from (_trial(file, header, sample, score) for sample in documents)
        except (zipfile.BadZipFile, ZstdError, zlib.error, OSError, EOFError) as error:
            raise InputError(f"{file}: is damaged: {error}") from None


def _plain(file: Path) -> Iterator[Json]:
    yield (log := read_object(file))
    yield from map(mapping, listed(log.get("samples")))


def _zipped(file: Path) -> Iterator[Json]:
    with zipfile.ZipFile(file) as archive:
        members = {member.filename: member for member in archive.infolist()}  # a later copy replaces an earlier one
        head = next((name for name in ("header.json", "_journal/start.json") if name in members), None)
        if not head:
            raise InputError(f"{file}: is not an Inspect log")
        for name in (head, *(name for name in members if name.startswith("samples/") and name.endswith(".json"))):
            yield parse_object(f"{file}/{name}", members[name].file_size, partial(archive.read, members[name]))


def _trial(file: Path, header: Json, sample: Json, score: str | None) -> ForeignTrial:
    where = f"{file}, sample {text(sample.get('id'))}"
    transcript = Transcript()
    transcript.add(read_parts([_message(mapping(message)) for message in listed(sample.get("messages"))]))
    used = [mapping(each) for each in mapping(sample.get("model_usage")).values()]

    def total(*keys: str) -> float | None:
        counts = [count for each in used for key in keys if (count := number(each.get(key))) is not None]
        return sum(counts) if counts else None

    sent, received = (
        total("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write"),
        total("output_tokens"),
    )
    usage = Usage(
        seconds=number(sample.get("working_time")),
        input_tokens=None if sent is None else int(sent),
        output_tokens=None if received is None else int(received),
        cost=total("total_cost"),
    )
    stop, cause = Stop.FINISHED, ""
    if limit := mapping(sample.get("limit")):
        stop, cause = _LIMITS.get(text(limit.get("type")), Stop.STEP_LIMIT), f"it met its {limit.get('type')} limit"
    if error := mapping(sample.get("error")):
        cause = text(error.get("message"))
        stop = Stop.MODEL_DOWN if _MODEL_DOWN.search(cause) else Stop.AGENT_ERROR
    return ForeignTrial(
        where=where,
        task=f"{text(header.get('task'))}/{text(sample.get('id'))}",
        agent=text(header.get("model")),
        evidence=transcript.conversation(usage).evidence.model_copy(update={"stop": stop, "cause": cause}),
        number=int(number(sample.get("epoch")) or 1),
        started=moment(sample.get("started_at")),
        score=_score(where, mapping(sample.get("scores")), score),
    )


def _message(message: Json) -> Json:
    """As OpenAI spells it."""
    calls: JsonValue = [
        {**call, "function": None, "name": call.get("function")}
        for call in map(mapping, listed(message.get("tool_calls")))
    ]
    error = mapping(message.get("error"))
    failed: Json = {"is_error": True, "content": message.get("content") or error.get("message")} if error else {}
    return {**message, "tool_calls": calls, **failed}


def _score(where: str, scores: Json, name: str | None) -> float | None:
    values: Json = {}
    for scorer, value in ((scorer, mapping(score).get("value")) for scorer, score in scores.items()):
        values |= (
            {f"{scorer}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {scorer: value}
        )
    if not values:
        return None
    if name not in values and (name or len(values) > 1):
        raise InputError(f"{where}: name one of its scores with --score; {nearest(name or '', values)}")
    value = values[name or next(iter(values))]
    try:
        return None if value is None else float(_VALUES.get(text(value).lower(), text(value)))
    except ValueError:
        raise InputError(f"{where}: the score {text(value)[:50]!r} is not a number, C, P, I or N") from None
