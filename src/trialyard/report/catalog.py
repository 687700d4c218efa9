"""What a store holds, from plans and heartbeats alone, so that listing many large runs stays quick."""

from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from trialyard.core.base import StoredModel
from trialyard.core.errors import InputError
from trialyard.core.progress import Heartbeat
from trialyard.store import heartbeats
from trialyard.store.blobs import Blobs
from trialyard.store.runs import Run, run_ids

State = Literal["finished", "running", "unfinished", "imported", "unreadable"]


class RunSummary(StoredModel):
    """One run in a list."""

    format: Literal[1] = 1
    run: str
    state: State
    purpose: str = ""
    created: float | None = None
    agents: tuple[str, ...] = ()
    tasks: int = 0
    planned: int = 0
    done: int = 0
    """As its last driver said. Both counts take in controls."""
    problem: str = ""


def list_runs(blobs: Blobs) -> list[RunSummary]:
    """Every run, oldest first. One that is damaged does not hide the others."""

    def read(name: str) -> RunSummary:
        try:
            return _summary(Run(blobs, name))
        except InputError as error:
            return RunSummary(run=name, state="unreadable", problem=str(error))

    with ThreadPoolExecutor(8) as pool:
        return sorted(pool.map(read, run_ids(blobs)), key=lambda summary: (summary.created or 0, summary.run))


def _summary(run: Run) -> RunSummary:
    plan = run.plan
    beats = heartbeats.heartbeats(run)
    planned = sum(cell.trials for cell in plan.cells)
    done = _done(run, beats[-1]) if beats else 0
    state: State
    if plan.purpose == "import":
        state = "imported"
        done = planned - plan.unfinished
    elif any(map(heartbeats.is_alive, beats)):
        state = "running"
    else:
        state = "finished" if done >= planned else "unfinished"
    return RunSummary(
        run=run.id,
        state=state,
        purpose=plan.purpose,
        created=plan.created,
        agents=tuple(agent.name for agent in plan.agents if not agent.control),
        tasks=len(plan.tasks),
        planned=planned,
        done=done,
    )


def _done(run: Run, last: Heartbeat) -> int:
    """The trials that the last driver had done, less those that a rerun has since reopened."""
    reopened = {trial for rerun in run.reruns() if rerun.created > last.time for trial in rerun.trials}
    return max(last.progress.done - len(reopened), 0)
