"""Made-up runs, stored as real ones are, for tests of what reads them."""

import random

from trialyard.core.grade import CheckVerdict
from trialyard.core.plan import Cell, Plan, PlannedAgent, PlannedTask
from trialyard.core.record import Place, Record
from trialyard.core.stops import Verdict
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run

START = 1_767_225_600.0
_VERDICTS = {"P": Verdict.PASS, "F": Verdict.FAIL, "U": Verdict.UNDETERMINED, "R": Verdict.REVIEW}


def repeats(task, letters, agent="a", **fields):
    """One record for each of P(ass), F(ail), U(ndetermined) and R(eview)."""
    return [
        Record(task=task, agent=agent, trial=number, verdict=_VERDICTS[letter], **fields)
        for number, letter in enumerate(letters, 1)
    ]


def spoiled(task, trial, stop, agent="a", **fields):
    """An attempt that `stop` left with no verdict."""
    blame = stop.rule.blame
    return Record(task=task, agent=agent, trial=trial, stop=stop, verdict=Verdict.UNDETERMINED, blame=blame, **fields)


def check(name, verdict="fail", section="outcome", kind="command"):
    return CheckVerdict(name=name, section=section, kind=kind, verdict=verdict)


def simulated(*, tasks=40, trials=10, agent="a", lost=lambda place, started: 0.0, seed=0):
    """An interleaved run on 5 nodes and 2 replicas, a trial a second. `lost` is the share of passes lost there."""
    draw = random.Random(seed)
    rates = [draw.choice([1, 1, 1, 0.9, 0.5, 0]) for _ in range(tasks)]
    records = []
    for trial in range(1, trials + 1):
        for task in draw.sample(range(tasks), tasks):
            place = Place(node=f"node-{(task + trial) % 5}", endpoint=f"http://llm-{draw.randrange(2)}:8000/v1")
            started = START + len(records)
            verdict = Verdict.PASS if draw.random() < rates[task] * (1 - lost(place, started)) else Verdict.FAIL
            where = {"place": place, "started": started, "seconds": 1}
            records.append(Record(task=f"t{task}", agent=agent, trial=trial, verdict=verdict, **where))
    return records


def stored(store, records, *, run="r", tasks=None, agents=(), planned=None, **settings):
    """The run whose plan fits `records`. `tasks` gives some tasks' labels, and `planned` every cell's trials."""
    cells = {}
    for record in records:
        cells[record.task, record.agent] = max(cells.get((record.task, record.agent), 0), planned or record.trial)
    labels = {task: {"kind": "regression"} | (tasks or {}).get(task, {}) for task, _ in cells}
    named = {agent: PlannedAgent(name=agent) for _, agent in cells} | {agent.name: agent for agent in agents}
    plan = Plan(
        run=run,
        created=START,
        version="0.1.0",
        settings=settings,
        tasks=[PlannedTask(id=task, **fields) for task, fields in labels.items()],
        agents=list(named.values()),
        cells=[Cell(*cell, trials) for cell, trials in cells.items()],
    )
    created = Run.create(open_blobs(store), plan)
    created.add_batches("index", records)
    return created
