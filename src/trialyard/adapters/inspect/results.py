"""Reads Inspect's logs, as .eval or .json. Each sample is a task, and each epoch a trial."""

import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from trialyard.adapters.agents import ForeignAgent, flat_settings
from trialyard.adapters.files import (
    count_of,
    files_in,
    id_of,
    parse_document,
    read_document,
    rows_of,
    stated_score,
    wrong_format,
)
from trialyard.adapters.inspect.samples import is_unfinished, read_sample, scores_of
from trialyard.adapters.pending import pending_trials
from trialyard.adapters.trial import Entry, Note, Scoring, StatedScore
from trialyard.core.errors import InputError
from trialyard.core.json import Json, listed, mapping, moment, text

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

INDEXES = ("logs.json", "listing.json", "eval-set.json")
"""The files of a log folder that are not logs."""
_LIMITS = ("message_limit", "token_limit", "turn_limit", "time_limit", "working_limit", "cost_limit")
_TRANSPORT = ("max_retries", "timeout", "attempt_timeout", "max_connections", "adaptive_connections", "batch")


class _Log(NamedTuple):
    """A log without its samples."""

    file: Path
    header: Json
    agent: ForeignAgent

    @property
    def spec(self) -> Json:
        return mapping(self.header.get("eval"))

    def task(self, sample_id: JsonValue) -> str:
        return f"{text(self.spec.get('task'))}/{id_of(sample_id)}"


def read_inspect_logs(paths: Iterable[Path], scoring: Scoring) -> Iterator[Entry]:
    """The entries of logs. A log and its retries are one evaluation. Other logs of one task are further repeats."""
    evaluations: defaultdict[tuple[str, ForeignAgent], list[_Log]] = defaultdict(list)
    for file in files_in(paths, lambda path: path.suffix.lower() in (".eval", ".json") and path.name not in INDEXES):
        header = next(_documents(file))
        log = _Log(file, header, _agent(file, header))
        evaluations[text(log.spec.get("task_id")) or str(file), log.agent].append(log)
    for logs in evaluations.values():
        yield from _evaluation(sorted(logs, key=_recency, reverse=True), scoring.score)


def _recency(log: _Log) -> tuple[float, bool, str]:
    return moment(log.spec.get("created")) or 0, log.header.get("status") == "success", log.file.name


def _evaluation(logs: list[_Log], score: str | None) -> Iterator[Entry]:
    """Each sample is taken from the newest log that finished it."""
    latest = logs[0]
    taken: set[tuple[str, int]] = set()
    invalidated: set[tuple[str, int]] = set()
    score_names: set[str] = set()
    for log in logs:
        documents = _documents(log.file)
        next(documents)
        for sample in documents:
            task = log.task(sample.get("id"))
            key = (task, count_of(sample.get("epoch")) or 1)
            if sample.get("invalidation"):
                invalidated.add(key)
            if key in taken or key in invalidated or is_unfinished(sample):
                continue
            taken.add(key)
            score_names.update(scores_of(sample))
            trial = read_sample(f"{log.file}, sample {text(sample.get('id'))}", task, latest.agent, sample, score)
            yield trial._replace(summary=str(latest.file))
    if not taken and mapping(latest.spec.get("config")).get("log_samples") is False:
        raise InputError(f"{latest.file}: was written without its samples; run it again without --no-log-samples")
    for log in logs[1:]:
        yield Note(f"{log.file} and {latest.file.name} are one evaluation. The later one's samples are taken first.")
    yield from _pending(latest, Counter(task for task, _ in taken))
    yield from _stated_score(latest, score or min(score_names, default=""))


def _pending(log: _Log, done: Counter[str]) -> Iterator[Entry]:
    config, dataset = mapping(log.spec.get("config")), mapping(log.spec.get("dataset"))
    results = mapping(log.header.get("results"))
    skipped = listed(mapping(results.get("early_stopping")).get("early_stops"))
    if skipped:
        yield Note(f"{log.file} stopped early on purpose. The {len(skipped):,} trials that it skipped are left out.")
    done = done + Counter(log.task(mapping(stop).get("id")) for stop in skipped)
    epochs, ids = count_of(config.get("epochs")) or 1, listed(dataset.get("sample_ids"))
    total = count_of(results.get("total_samples")) or _chosen_samples(config, dataset) * epochs
    yield from pending_trials(
        str(log.file), log.agent, done, tasks=map(log.task, ids), repeats=epochs, total=total or None
    )
    if not total and log.header.get("status", "success") != "success":
        yield Note(f"{log.file} did not finish, and does not say how many samples it planned.")


def _chosen_samples(config: Json, dataset: Json) -> int:
    """How many samples were to run. `dataset.samples` is the size before `--limit` and `--sample-id`."""
    size = len(listed(dataset.get("sample_ids")))
    if size:
        return size
    size = len(listed(config.get("sample_id"))) or count_of(dataset.get("samples")) or 0
    bounds = [count_of(bound) or 0 for bound in listed(config.get("limit"))]  # an end, or a start and an end
    if not bounds:
        return size
    start = bounds[0] if len(bounds) > 1 else 0
    return max(min(bounds[-1], size) - start, 0)


def _stated_score(log: _Log, name: str) -> Iterator[StatedScore]:
    for entry in map(mapping, listed(mapping(log.header.get("results")).get("scores"))):
        if name not in (entry.get("name"), f"{entry.get('scorer')}.{entry.get('name')}"):
            continue
        # A metric's key may have its package before it.
        metrics = {key.rpartition("/")[2]: mapping(each) for key, each in mapping(entry.get("metrics")).items()}
        for metric in ("accuracy", "mean"):
            value = stated_score(metrics.get(metric, {}).get("value"))
            if value is not None:
                reducer = text(entry.get("reducer"))
                label = metric if reducer in ("", "mean") else f"{metric} (epochs reduced by {reducer})"
                yield StatedScore(str(log.file), label, value)
                return


def _agent(file: Path, header: Json) -> ForeignAgent:
    spec, plan = mapping(header.get("eval")), mapping(header.get("plan"))

    def generation(config: JsonValue) -> Json:
        return {key: value for key, value in mapping(config).items() if key not in _TRANSPORT}

    own = generation(spec.get("model_generate_config"))
    own |= {key: spec.get(key) for key in ("model_base_url", "model_args", "solver", "solver_args")}
    steps: list[JsonValue] = [
        {"solver": step.get("solver"), "params": step.get("params")} for step in map(mapping, listed(plan.get("steps")))
    ]
    of_benchmark = generation(plan.get("config"))
    of_benchmark["steps"] = steps
    of_benchmark |= {key: spec.get(key) for key in ("task_args", "task_version", "model_roles")}
    of_benchmark |= {key: mapping(spec.get("config")).get(key) for key in (*_LIMITS, "approval")}
    return ForeignAgent(
        name=text(spec.get("model")),
        settings=flat_settings(file, own),
        benchmark=text(spec.get("task")),
        benchmark_settings=flat_settings(file, of_benchmark),
    )


def _documents(file: Path) -> Iterator[Json]:
    """The log's header, then its samples."""
    try:
        is_archive = file.suffix.lower() == ".eval" or zipfile.is_zipfile(file)
        yield from _zipped(file) if is_archive else _plain(file)
    except FileNotFoundError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except (zipfile.BadZipFile, ZstdError, zlib.error, OSError, EOFError) as error:
        raise InputError(f"{file}: is damaged: {error}") from None


def _plain(file: Path) -> Iterator[Json]:
    log = read_document(file)
    if not isinstance(log, dict) or not mapping(log.get("eval")):
        raise wrong_format(file, log, "an Inspect log")
    yield {key: value for key, value in log.items() if key not in ("samples", "reductions")}
    samples = rows_of(file, log.get("samples") or [], "id")
    yield from {(text(sample["id"]), text(sample.get("epoch"))): sample for sample in samples}.values()


def _zipped(file: Path) -> Iterator[Json]:
    with zipfile.ZipFile(file) as archive:
        members = {member.filename: member for member in archive.infolist()}  # a later copy replaces an earlier one
        head = next((name for name in ("header.json", "_journal/start.json") if name in members), None)
        if not head:
            raise wrong_format(file, None, "an Inspect log")
        for name in (head, *(name for name in members if name.startswith("samples/") and name.endswith(".json"))):
            where = f"{file}/{name}"
            document = parse_document(where, members[name].file_size, partial(archive.read, members[name]))
            yield from rows_of(where, [document], "eval" if name == head else "id")
