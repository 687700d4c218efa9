"""Reads the runs of Terminal-Bench 1, whose harness is `tb`. Later versions run on Harbor."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from trialyard.adapters.agents import ForeignAgent, flat_settings
from trialyard.adapters.files import count_of, read_object, read_optional, rows_of
from trialyard.adapters.pending import pending_trials
from trialyard.adapters.trial import Ending, Entry, ForeignTrial, Note, Scoring, StatedScore
from trialyard.core.errors import InputError
from trialyard.core.evidence import Evidence, Message, Usage
from trialyard.core.json import Json, listed, mapping, moment, number, text
from trialyard.core.stops import Stop, Verdict

_METADATA = "run_metadata.json"
_AGENT_STOPS = {
    "agent_timeout": Stop.TIME_LIMIT,
    "context_length_exceeded": Stop.CONTEXT_OVERFLOW,
    "output_length_exceeded": Stop.TOKEN_LIMIT,
    "fatal_llm_parse_error": Stop.AGENT_ERROR,
    "unknown_agent_error": Stop.AGENT_ERROR,
}
_TESTS_WITHOUT_RESULT = {
    "test_timeout": "the tests did not end",
    "parse_error": "the tests printed no result",
}
"""The tests run in the container as the agent left it, so the harness counts these as unresolved."""


def read_terminal_bench(files: Iterable[Path], scoring: Scoring) -> Iterator[Entry]:
    """The entries of runs. Each file is the results.json of a run or of one trial, or a run's metadata."""
    for file in files:
        scoring.refuse_name(file)
        document = read_object(file)
        if "task_id" in document:
            run = file.resolve().parent.parent.parent
            yield _trial(file, document, _agent(run, read_optional(run / _METADATA)))
        else:
            yield from _run(file.with_name("results.json") if file.name == _METADATA else file)


def _run(file: Path) -> Iterator[Entry]:
    folder = file.parent
    totals, metadata = read_optional(file), read_optional(folder / _METADATA)
    agent = _agent(folder, metadata)
    rows = rows_of(file, totals.get("results") or [], "task_id", "is_resolved")
    trials = [_trial(file, row, agent) for row in rows]
    # A run that was killed can have finished trials that its own list lacks.
    listed_names = {text(row.get("trial_name")) for row in rows}
    for own in sorted(folder.glob("*/*/results.json")) if file.name == "results.json" else ():
        if own.parent.name not in listed_names:
            (row,) = rows_of(own, read_object(own), "task_id", "is_resolved")
            if text(row.get("trial_name")) not in listed_names:
                trials.append(_trial(own, row, agent))
    yield from (trial._replace(summary=str(file), plan=str(file)) for trial in trials)

    tasks = [text(task) for task in listed(metadata.get("task_ids"))]
    repeats = count_of(metadata.get("n_attempts")) or 1
    planned = (count_of(metadata.get("dataset_size")) or len(tasks)) * repeats
    counted = sum(count_of(totals.get(key)) or 0 for key in ("n_resolved", "n_unresolved"))
    total = max(planned, counted) if counted > len(trials) else planned
    done = Counter(trial.task for trial in trials)
    yield from pending_trials(str(file), agent, done, tasks=tasks, repeats=repeats, total=total or None)
    accuracy = number(totals.get("accuracy"))
    if accuracy is not None:
        yield StatedScore(str(file), "accuracy", accuracy)
    for inner in sorted(folder.glob(f"*/{_METADATA}")):
        yield Note(f"{inner.parent} is a run inside another run, and was not read. Name it to import it too.")


def _agent(folder: Path, metadata: Json) -> ForeignAgent:
    lock = read_optional(folder / "tb.lock")
    locked, limits = mapping(lock.get("agent")), mapping(lock.get("run_config"))
    name = text(metadata.get("agent_name") or locked.get("name")) or folder.resolve().name
    model = text(metadata.get("model_name") or locked.get("model_name"))
    kwargs = mapping(metadata.get("agent_kwargs")) | mapping(locked.get("extra_kwargs"))
    settings = {key: value for key, value in kwargs.items() if key not in ("no_rebuild", "model_name")}
    settings |= {key: limits.get(key) for key in ("global_timeout_multiplier", "global_agent_timeout_sec")}
    settings["import_path"] = locked.get("import_path")
    return ForeignAgent(f"{name}/{model}" if model else name, flat_settings(folder, settings))


def _trial(file: Path, row: Json, agent: ForeignAgent) -> ForeignTrial:
    where, resolved = f"{file}, trial {text(row.get('trial_name'))}", row.get("is_resolved")
    if not isinstance(resolved, bool | None):
        raise InputError(f"{where}: is_resolved is {text(resolved)[:50]}, not true, false or null")
    began, ended = moment(row.get("agent_started_at")), moment(row.get("agent_ended_at"))
    usage = Usage(
        seconds=ended - began if began and ended else None,
        # An installed agent reports 0 where it counted nothing.
        input_tokens=count_of(row.get("total_input_tokens")) or None,
        output_tokens=count_of(row.get("total_output_tokens")) or None,
    )
    instruction = Message(role="user", text=text(row.get("instruction")))
    return ForeignTrial(
        where=where,
        task=text(row["task_id"]),
        agent=agent,
        evidence=Evidence(transcript=(instruction,) if instruction.text else (), calls_seen=False, usage=usage),
        ending=_ending(row),
        score=None if resolved is None else float(resolved),
        started=moment(row.get("trial_started_at")),
        identity=text(row.get("id")),
        counted_as=float(bool(resolved)),
    )


def _ending(row: Json) -> Ending:
    mode = text(row.get("failure_mode")).lower()
    if mode in ("", "unset", "none"):
        return Ending()
    if mode in _TESTS_WITHOUT_RESULT:
        return Ending(cause=f"{mode}: {_TESTS_WITHOUT_RESULT[mode]}", unscored=Verdict.FAIL)
    if mode == "agent_installation_failed":
        return Ending.of(Stop.SANDBOX_NOT_STARTED, mode)
    # The harness also gives this name to its own errors, such as an image that did not build.
    never_began = mode == "unknown_agent_error" and row.get("is_resolved") is None and not row.get("agent_started_at")
    if never_began:
        return Ending(cause=f"{mode}, with no sign that the agent began", blame=None)
    if mode not in _AGENT_STOPS:
        return Ending(cause=mode, blame=None)
    return Ending.of(_AGENT_STOPS[mode], mode)
