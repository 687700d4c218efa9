"""Reads tau2's results: one JSON file, or a results.json beside a folder of simulations."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from trialyard.adapters.agents import ForeignAgent, flat_settings
from trialyard.adapters.files import count_of, id_of, read_object, rows_of
from trialyard.adapters.model_errors import model_failure
from trialyard.adapters.pending import pending_trials
from trialyard.adapters.tau.tau_bench_results import reward_of
from trialyard.adapters.trial import Ending, Entry, ForeignTrial, Scoring, StatedScore
from trialyard.core.evidence import Evidence, Usage
from trialyard.core.json import Json, listed, mapping, moment, number, text
from trialyard.core.stops import Stop
from trialyard.traces.tau import read_tau

_STOPS = {
    "max_steps": Stop.STEP_LIMIT,
    "timeout": Stop.TIME_LIMIT,
    "too_many_errors": Stop.AGENT_ERROR,
    "agent_error": Stop.AGENT_ERROR,
    "context_window_exceeded": Stop.CONTEXT_OVERFLOW,
    "user_error": Stop.USER_MODEL_DOWN,
}
_NOT_SETTINGS = ("git_commit", "num_trials", "agent_info", "user_info", "environment_info")


def read_tau2(files: Iterable[Path], scoring: Scoring) -> Iterator[Entry]:
    """The entries of result files. A task is named by its domain and its id, as in `airline-7`."""
    for file in files:
        scoring.refuse_name(file)
        results = read_object(file)
        info = mapping(results.get("info"))
        domain = text(mapping(info.get("environment_info")).get("domain_name")) or "task"
        agent = _agent(file, info, domain)
        done = Counter[str]()
        for simulation in _simulations(file, results):
            trial = _trial(file, f"{domain}-{id_of(simulation['task_id'])}", agent, simulation)
            done[trial.task] += 1
            yield trial
        tasks = [f"{domain}-{id_of(mapping(task).get('id'))}" for task in listed(results.get("tasks"))]
        yield from pending_trials(str(file), agent, done, tasks=tasks, repeats=count_of(info.get("num_trials")) or 1)
        yield StatedScore(str(file), "average reward")


def _simulations(file: Path, results: Json) -> Iterator[Json]:
    if "simulations" in results:
        yield from rows_of(file, results["simulations"] or [], "task_id")
        return
    for own in sorted(file.parent.glob("simulations/*.json")):
        yield from rows_of(own, read_object(own), "task_id")


def _agent(file: Path, info: Json, domain: str) -> ForeignAgent:
    described, user = mapping(info.get("agent_info")), mapping(info.get("user_info"))
    settings = described | {key: value for key, value in info.items() if key not in _NOT_SETTINGS}
    settings |= {f"user_{key}": user.get(key) for key in ("implementation", "llm", "llm_args")}
    return ForeignAgent(
        name=text(described.get("llm") or described.get("implementation")) or file.stem,
        settings=flat_settings(file, settings),
        benchmark=domain,
        benchmark_settings=flat_settings(file, {"policy": mapping(info.get("environment_info")).get("policy")}),
    )


def _trial(file: Path, task: str, agent: ForeignAgent, simulation: Json) -> ForeignTrial:
    where, index = f"{file}, task {text(simulation['task_id'])}", count_of(simulation.get("trial"))
    reward = reward_of(where, mapping(simulation.get("reward_info")))
    usage = Usage(seconds=number(simulation.get("duration")), cost=number(simulation.get("agent_cost")))
    is_left_out = simulation.get("termination_reason") == "infrastructure_error"
    return ForeignTrial(
        where=where,
        task=task,
        agent=agent,
        evidence=Evidence(usage=usage),
        ending=_ending(simulation),
        score=reward,
        number=None if index is None else index + 1,
        started=moment(simulation.get("start_time")),
        identity=text(simulation.get("id")),
        summary=str(file),
        plan=str(file),
        counted_as=None if is_left_out else reward,
    ).with_conversation(read_tau(simulation))


def _ending(simulation: Json) -> Ending:
    reason, error = text(simulation.get("termination_reason")), text(mapping(simulation.get("info")).get("error"))
    cause = f"{reason}: {error}" if error else reason
    if reason in ("", "user_stop", "agent_stop"):
        return Ending()
    if reason == "infrastructure_error":
        return Ending.of(Stop.MODEL_DOWN if model_failure(error) is Stop.MODEL_DOWN else Stop.SERVICE_DOWN, cause)
    return Ending.of(_STOPS[reason], cause) if reason in _STOPS else Ending.void(cause, blame=None)
