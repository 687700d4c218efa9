"""Plans and records for testing what schedules and counts trials, with no sandbox behind them."""

from trialyard.core.plan import Cell, Plan, PlannedAgent, PlannedTask, TaskContent
from trialyard.core.record import Place, Record
from trialyard.core.settings import Settings
from trialyard.core.stops import Stop, Verdict
from trialyard.core.task import Task
from trialyard.runner.agents.model import ModelAgent
from trialyard.runner.agents.scripted import ScriptedAgent


def plan_of(tasks=1, trials=1, replicas=(), environment=None, **settings):
    """Tasks t0, t1... for one agent, `a`, which is a model where it has `replicas`."""
    task = Task.model_validate(
        {"instruction": "Do it.", "outcome": [{"command": "true"}], "environment": environment or {}}
    )
    spec = ModelAgent(base_url=replicas, model="m") if replicas else ScriptedAgent(kind="scripted")
    ids = [f"t{number}" for number in range(tasks)]
    return Plan(
        run="r",
        created=0,
        version="0",
        settings=Settings(trials=trials, **settings),
        tasks=tuple(PlannedTask(id=name, kind="regression", content=TaskContent(task=task)) for name in ids),
        agents=(PlannedAgent(name="a", spec=spec),),
        cells=tuple(Cell(name, "a", trials) for name in ids),
    )


def record_of(ticket, stop=Stop.FINISHED, started=0, node=None, verdict=Verdict.PASS, **fields):
    """What a worker would store for `ticket`. The attempt takes one second."""
    verdict = stop.rule.verdict or verdict
    blame = None if verdict is Verdict.PASS else stop.rule.blame
    place = Place(node=node, endpoint=ticket.replica)
    known = {"verdict": verdict, "blame": blame, "place": place, "seconds": 1, "cause": stop.value}
    return Record.of(ticket, stop, started).model_copy(update=known | fields)
