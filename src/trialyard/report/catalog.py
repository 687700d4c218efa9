"""What a store holds, from plans and heartbeats alone, so that listing many large runs stays quick."""

from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from trialyard.core.base import Format, StoredModel
from trialyard.core.errors import InputError
from trialyard.store import heartbeats as drivers
from trialyard.store.blobs import Blobs
from trialyard.store.runs import Run, run_ids

State = Literal["finished", "running", "unfinished", "imported", "unreadable"]


class RunSummary(StoredModel):
    """One run in a list."""

    format: Format = 1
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
    plan, beats = run.plan, drivers.heartbeats(run)
    planned = sum(cell.trials for cell in plan.cells)
    heard, done = (beats[-1].time, beats[-1].progress.done) if beats else (0, 0)
    done -= len({trial for rerun in run.reruns() if rerun.created > heard for trial in rerun.trials})
    state: State = "running" if any(map(drivers.is_alive, beats)) else "finished" if done >= planned else "unfinished"
    if plan.purpose == "import":
        state, done = "imported", planned - plan.unfinished
    return RunSummary(
        run=run.id,
        state=state,
        purpose=plan.purpose,
        created=plan.created,
        agents=tuple(agent.name for agent in plan.agents if not agent.control),
        tasks=len(plan.tasks),
        planned=planned,
        done=max(done, 0),
    )
