"""ATIF trajectories, out and in. Ours carry their trial and verdict in `extra.trialyard`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import JsonValue, ValidationError

from ..errors import InputError
from ..evidence import Evidence, Message
from ..model import Format, Model
from ..policy import Stop, Verdict
from ..record import Record
from ..traces.atif import is_atif, read_atif
from ..traces.values import Json, mapping, text
from .trial import ForeignTrial, files_in, read_object


class _Ours(Model):
    format: Format = 1
    task: str
    trial: int
    verdict: Verdict
    stop: Stop
    cause: str = ""
    started: float | None = None
    calls_seen: bool = True


def trajectory(run: str, record: Record, evidence: Evidence, *, version: str, model: str | None) -> Json:
    """One attempt. Each call joins the step of what the agent said before it."""
    steps: list[Json] = []
    calls: list[JsonValue] = []
    results: list[JsonValue] = []
    for number, event in enumerate(evidence.transcript):
        if isinstance(event, Message):
            calls, results = [], []
            thought: Json = {"reasoning_content": event.reasoning} if event.reasoning else {}
            steps.append({"source": event.role.replace("assistant", "agent"), "message": event.text, **thought})
            continue
        if not steps or steps[-1]["source"] != "agent":
            steps.append({"source": "agent", "message": ""})
        asked: Json = {"tool_call_id": f"call-{number}", "function_name": event.tool, "arguments": event.arguments}
        calls.append(
            asked if event.raw_arguments is None else {**asked, "extra": {"raw_arguments": event.raw_arguments}}
        )
        extra: Json = {"error": event.error, "seconds": event.seconds}
        results.append({"source_call_id": f"call-{number}", "content": event.result, "extra": extra})
        steps[-1].update(tool_calls=calls, observation={"results": results})
    steps = steps or [{"source": "system", "message": f"The agent never began: {record.cause}"}]
    usage = record.usage
    ours = _Ours(
        **record.model_dump(include=_Ours.model_fields.keys() - {"calls_seen"}), calls_seen=evidence.calls_seen
    )
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": run,
        "trajectory_id": str(record.id),
        "agent": {"name": record.agent, "version": version, "model_name": model},
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "final_metrics": {
            "total_prompt_tokens": usage.input_tokens,
            "total_completion_tokens": usage.output_tokens,
            "total_cost_usd": usage.cost,
            "total_steps": len(steps),
        },
        "extra": {"trialyard": ours.model_dump(mode="json")},
    }


def read_trajectories(paths: Iterable[Path], _: str | None) -> Iterator[ForeignTrial]:
    """ATIF has no verdict of its own, so another program's is left to review, as a task named by its file."""
    for file in files_in(paths, lambda path: path.suffix.lower() == ".json"):
        if not is_atif(document := read_object(file)):
            raise InputError(f"{file}: is not an ATIF trajectory; for a Harbor job, use `import harbor`")
        read, agent = read_atif(document), text(mapping(document.get("agent")).get("name"))
        if not (given := mapping(document.get("extra")).get("trialyard")):
            task = (
                file.stem
                if file.stem != "trajectory"
                else file.resolve().parent.as_posix().removesuffix("/agent").rpartition("/")[2]
            )
            yield ForeignTrial(str(file), task, agent, read.evidence, started=read.started, verdict=Verdict.REVIEW)
            continue
        try:
            ours = _Ours.model_validate(given)
        except ValidationError as error:
            raise InputError(
                f"{file}: extra.trialyard is damaged, or from a newer Trialyard: {error.errors()[0]['msg']}"
            ) from None
        evidence = read.evidence.model_copy(update=ours.model_dump(include={"stop", "cause", "calls_seen"}))
        yield ForeignTrial(str(file), ours.task, agent, evidence, ours.trial, ours.started, verdict=ours.verdict)
