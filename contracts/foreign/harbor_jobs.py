"""Reads Harbor's job folders: a result.json for each trial, and its ATIF trajectory where there is one."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import InputError
from ..evidence import Evidence, Usage
from ..model import nearest
from ..policy import Stop
from ..traces.atif import read_atif
from ..traces.values import Json, listed, mapping, moment, number, text
from .trial import ForeignTrial, files_in, read_object

_ERRORS = {
    Stop.TIME_LIMIT: "AgentTimeout",
    Stop.CONTEXT_OVERFLOW: "ContextWindowExceeded ContextLengthExceeded",
    Stop.TOKEN_LIMIT: "OutputTokenExceeded",
    Stop.MODEL_DOWN: "ApiRateLimit ApiUsageLimit ApiInternalServer ApiOverloaded ApiConnectionClosed "
    "ApiResponseStalled ApiProviderResourceNotFound AgentAuthentication ModelNotFound NetworkConnection RateLimit",
    Stop.SANDBOX_NOT_STARTED: "EnvironmentStartTimeout AgentSetupTimeout SandboxBuildFailed",
    Stop.BAD_INITIAL_STATE: "Healthcheck",
    Stop.WORKER_DIED: "Cancelled",
    Stop.FINISHED: "VerifierTimeout RewardFileNotFound RewardFileEmpty VerifierOutputParse AddTestsDir "
    "DownloadVerifierDir",
}
_STOPS = {f"{name}Error": stop for stop, names in _ERRORS.items() for name in names.split()}


def read_harbor_jobs(paths: Iterable[Path], score: str | None) -> Iterator[ForeignTrial]:
    """`score` names the reward, where it is not `reward` or the only one."""
    for file in files_in(paths, lambda path: path.name == "result.json"):
        if "task_name" in (result := read_object(file)):  # the job's own result.json only sums these up
            yield _trial(file, result, score)


def _trial(file: Path, result: Json, score: str | None) -> ForeignTrial:
    parts = [result, *map(mapping, listed(result.get("step_results")))]
    error = mapping(next(filter(None, (part.get("exception_info") for part in parts)), None))
    kind, ran = text(error.get("exception_type")), [mapping(part.get("agent_execution")) for part in parts]
    stop = _STOPS.get(kind, Stop.AGENT_ERROR if any(ran) else Stop.SANDBOX_NOT_STARTED) if error else Stop.FINISHED

    def spent(key: str) -> float | None:
        own, *steps = (number(mapping(part.get("agent_result")).get(key)) for part in parts)
        return own if own is not None or not any(steps) else sum(filter(None, steps))

    times = [(moment(each.get("started_at")), moment(each.get("finished_at"))) for each in ran]
    tokens = [None if count is None else int(count) for count in map(spent, ("n_input_tokens", "n_output_tokens"))]
    trajectory = file.parent / "agent/trajectory.json"
    evidence = read_atif(read_object(trajectory)).evidence if trajectory.is_file() else Evidence(calls_seen=False)
    usage = Usage(
        seconds=sum(end - start for start, end in times if start and end) or None,
        input_tokens=tokens[0],
        output_tokens=tokens[1],
        cost=spent("cost_usd"),
        tool_calls=evidence.usage.tool_calls,
    )
    cause = f"{kind}: {text(error.get('exception_message'))}" if error else ""
    agent = mapping(result.get("agent_info"))
    return ForeignTrial(
        where=str(file),
        task=text(result["task_name"]),
        agent="/".join(filter(None, (text(agent.get("name")), text(mapping(agent.get("model_info")).get("name"))))),
        evidence=evidence.model_copy(update={"stop": stop, "cause": cause, "usage": usage}),
        started=moment(result.get("started_at")),
        score=_reward(file, mapping(mapping(result.get("verifier_result")).get("rewards")), score),
    )


def _reward(file: Path, rewards: Json, name: str | None) -> float | None:
    if not rewards:
        return None
    name = name or (next(iter(rewards)) if len(rewards) == 1 else "reward")
    if name not in rewards:
        raise InputError(f"{file}: has no reward '{name}', so name one with --score; {nearest(name, rewards)}")
    return value if isinstance(value := rewards[name], int | float) else None
