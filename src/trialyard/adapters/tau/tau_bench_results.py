"""Reads tau-bench's result files: a list of rows, each a trial with its reward and its conversation."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from trialyard.adapters.agents import ForeignAgent, flat_settings
from trialyard.adapters.files import count_of, id_of, read_document, rows_of, score_of
from trialyard.adapters.model_errors import model_failure
from trialyard.adapters.pending import pending_trials
from trialyard.adapters.trial import Ending, Entry, ForeignTrial, Note, Scoring, StatedScore
from trialyard.core.json import Json, listed, mapping, text
from trialyard.core.stops import Stop
from trialyard.traces.tau import read_tau

# The rows do not say who ran or what was planned. The name that tau-bench gives the file does.
_FILE_NAME = re.compile(
    r"(?P<strategy>tool-calling|act|react|few-shot)-(?P<model>.+)-(?P<temperature>[\d.]+)"
    r"_range_(?P<start>\d{1,9})-(?P<end>-1|\d{1,9})_user-(?P<user>.+?)(_\d{10})?"
)
_DOMAIN = re.compile(r"airline|retail")
_TEST_TASKS = {"airline": 50, "retail": 115}
_MOST_TASKS = 500
"""In any split. A range may reach past the last task."""
_TOLERANCE = 1e-6


def read_tau_bench(files: Iterable[Path], scoring: Scoring) -> Iterator[Entry]:
    """The entries of result files. A task is named by its domain and its number, as in `airline-7`."""
    for file in files:
        scoring.refuse_name(file)
        rows = rows_of(file, read_document(file), "task_id", "reward")
        agent, domain = _agent(file), _domain(file, rows)
        done = Counter[str]()
        for row in rows:
            trial = _trial(file, f"{domain}-{id_of(row['task_id'])}", agent, row)
            done[trial.task] += 1
            yield trial
        yield from _pending(file, agent, domain, rows, done)
        yield StatedScore(str(file), "average reward")


def _pending(file: Path, agent: ForeignAgent, domain: str, rows: list[Json], done: Counter[str]) -> Iterator[Entry]:
    """Every task was to have each trial that any has. A range in the file's name plans the tasks."""
    size = _TEST_TASKS.get(domain)
    trials = {count_of(row.get("trial")) or 0 for row in rows}
    repeats = max(trials) - min(trials) + 1
    numbers = _planned_tasks(file, size, {count_of(row["task_id"]) for row in rows}, repeats)
    yield from pending_trials(str(file), agent, done, tasks=[f"{domain}-{n}" for n in numbers], repeats=repeats)
    if not numbers and size and len(done) < size:
        yield Note(f"{file} has {len(done)} of the {size} {domain} tasks, and does not say how many it planned.")


def _planned_tasks(file: Path, size: int | None, seen: set[int | None], repeats: int) -> range:
    """The range in the file's name, unless the rows show that `--task-ids` overrode it."""
    named = _FILE_NAME.fullmatch(file.stem)
    if not named:
        return range(0)
    start, end = int(named["start"]), int(named["end"])
    if end == -1:
        # It means all tasks, and is also what `--task-ids` leaves. A run takes every task once before any twice.
        may_be_cut_short = start in seen and repeats == 1
        end = size if size and may_be_cut_short else 0
    numbers = range(start, min(end, size or _MOST_TASKS))
    return numbers if all(number in numbers for number in seen) else range(0)


def _agent(file: Path) -> ForeignAgent:
    if named := _FILE_NAME.fullmatch(file.stem):
        settings: Json = {key: named[key] for key in ("strategy", "temperature", "user")}
        return ForeignAgent(named["model"], flat_settings(file, settings))
    return ForeignAgent(re.sub(r"[-_](airline|retail)$", "", file.stem))


def _domain(file: Path, rows: list[Json]) -> str:
    """The title of the policy, which opens each conversation, names the domain."""
    openings = (text(mapping(message).get("content")) for row in rows for message in listed(row.get("traj"))[:1])
    titles = (opening.lstrip().partition("\n")[0] for opening in openings if opening.lstrip().startswith("#"))
    for source in (*titles, file.stem):
        if found := _DOMAIN.search(source.lower()):
            return found[0]
    return "task"


def reward_of(where: str, holder: Json) -> float | None:
    """The `reward` of a row. Both tau-bench and tau2 take one within a millionth of 1 for a success."""
    reward = score_of(where, holder.get("reward"))
    if reward is not None and abs(reward - 1) <= _TOLERANCE:
        return 1
    return reward


def _trial(file: Path, task: str, agent: ForeignAgent, row: Json) -> ForeignTrial:
    index = count_of(row.get("trial"))
    where = f"{file}, task {text(row['task_id'])}"
    reward = reward_of(where, row)
    return ForeignTrial(
        where=where,
        task=task,
        agent=agent,
        ending=_ending(mapping(row.get("info"))),
        score=reward,
        number=None if index is None else index + 1,
        summary=str(file),
        counted_as=reward,
    ).with_conversation(read_tau(row))


def _ending(info: Json) -> Ending:
    """Any exception gives the reward 0, so its text and its traceback must tell whose it was."""
    if "error" not in info:
        ran_out = "reward_info" in info and info["reward_info"] is None
        return Ending(Stop.STEP_LIMIT, "it ran out of steps") if ran_out else Ending()
    cause, traceback = text(info["error"]), text(info.get("traceback")).replace("\\", "/")
    stop = model_failure(cause) or model_failure(traceback.strip().rpartition("\n")[2])
    if "envs/user.py" in traceback:
        return Ending.of(Stop.USER_MODEL_DOWN, cause)
    if stop:
        return Ending.of(stop, cause)
    in_agents_code = "agents/" in traceback and "tau_bench/envs/" not in traceback and "litellm" not in traceback
    return Ending.of(Stop.AGENT_ERROR, cause) if in_agents_code else Ending.void(cause, blame=None)
