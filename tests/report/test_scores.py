import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.histories import check, repeats, spoiled, stored

from trialyard.core.evidence import Usage
from trialyard.core.plan import PlannedAgent
from trialyard.core.progress import Avoided, Heartbeat, Progress
from trialyard.core.record import Place, Record
from trialyard.core.stops import Stop
from trialyard.report.models import Report
from trialyard.store import heartbeats
from trialyard.store.attempts import RunAttempts
from trialyard.store.folder import Folder
from trialyard.workflows.results import report

TAU_BENCH = Path(__file__).parents[3] / "shared/data/taubench_airline_gpt4o.csv"


@pytest.mark.skipif(not TAU_BENCH.exists(), reason="tau-bench's results are not in ../shared/data")
def test_tau_bench_s_published_figures_are_reproduced(trialyard):
    trialyard("import", "results", TAU_BENCH, "--run-id", "tau")
    status, printed = trialyard("report", "tau", "--json")
    (entry,) = json.loads(printed)["agents"]
    assert (status, [round(value, 3) for value in entry["pass_hat_k"].values()]) == (0, [0.420, 0.273, 0.220, 0.200])


def test_the_json_holds_the_public_fields_and_reads_back(store, trialyard):
    stored(store, repeats("x", "PPPF") + repeats("y", "PPPP") + repeats("z", "FFFF"))
    _, printed = trialyard("report", "r", "--json")
    found = json.loads(printed)
    assert found.items() >= {"format": 1, "run": "r", "complete": True, "incidents": []}.items()
    counts = {"planned": 12, "passed": 7, "failed": 5, "undetermined": 0, "review": 0, "pending": 0}
    (entry,) = found["agents"]
    assert entry.items() >= ({"agent": "a", "kind": "regression", "scores_stand": True} | counts).items()
    assert (entry["pass_hat_k"]["2"], entry["pass_at_k"]["2"], entry["tasks_at_k"]["4"]) == pytest.approx(
        (0.5, 2 / 3, 3)
    )
    assert [(t["task"], t["status"]) for t in entry["tasks"]] == [("x", "flaky"), ("y", "reliable"), ("z", "failing")]
    assert Report.model_validate_json(printed) == report("r")


def test_one_surviving_trial_is_not_a_perfect_score(store, trialyard):
    lost = {"cause": "no such volume", "place": Place(node="n1")}
    records = [spoiled(f"t{t}", n, Stop.SANDBOX_NOT_STARTED, **lost) for t in range(10) for n in range(1, 5)]
    stored(store, records[1:] + repeats("t0", "P"), attempts=1)
    (entry,) = report("r").agents
    assert (entry.scores_stand, entry.undetermined, entry.bounds) == (False, 39, (0.025, 1))
    assert (entry.pass_hat_k[2], entry.tasks_at_k[2], entry.tasks[0].status) == (None, 0, "unknown")
    status, printed = trialyard("report", "r")
    assert status == 3
    for said in ("do not stand: 1 of 40", "from 2.5% to 100%", "no such volume", "n1 (39)", "rerun r --undetermined"):
        assert said in printed


def test_trials_that_never_ran_are_pending(store, trialyard):
    stored(store, repeats("x", "P" * 20) + repeats("y", "P" * 19), planned=20)
    status, printed = trialyard("report", "r")
    assert (status, report("r").agents[0].pending) == (3, 1)
    assert "1 trial to go: trialyard resume r" in printed


def test_the_floor_is_met_exactly_and_can_be_moved(store, trialyard):
    stored(store, repeats("x", "PPPPPPPPPU"))
    assert [trialyard("report", "r", "--min-coverage", floor)[0] for floor in (0.9, 0.95, 90)] == [0, 3, 2]


def test_kinds_stay_apart_tags_slice_and_controls_are_not_scored(store):
    records = repeats("x", "PP") + repeats("y", "FF") + repeats("z", "PF") + repeats("y", "PP", "control")
    labels = {"x": {"tags": ["pay"]}, "y": {"kind": "capability"}}
    stored(store, records, tasks=labels, agents=[PlannedAgent(name="control", control=True)])
    found = report("r")
    assert [(e.agent, e.kind, e.pass_hat_k[1]) for e in found.agents] == [
        ("a", "regression", 0.75),
        ("a", "capability", 0),
    ]
    assert [(s.by, s.value, s.pass_hat_k[1]) for s in found.agents[0].slices] == [("tag", "pay", 1)]
    assert (found.controls.planned, found.controls.passed) == (2, 2)


def test_efficiency_is_over_passes_and_a_record_stored_twice_counts_once(store):
    records = [
        Record(task="x", agent="a", trial=n, verdict=verdict, usage=Usage(seconds=seconds, cost=2))
        for n, (verdict, seconds) in enumerate([("pass", 10), ("pass", 30), ("fail", 1)], 1)
    ]
    stored(store, records).add_batches("index", records[:1])
    (entry,) = report("r").agents
    assert (entry.passed, entry.efficiency.passing["seconds"].median) == (2, 20)
    assert (entry.efficiency.total_cost, entry.efficiency.cost_per_success) == (6, 3)


def test_a_violation_in_a_superseded_attempt_is_reported(store, trialyard):
    first = spoiled("x", 1, Stop.NODE_LOST, started=1, checks=[check("consent-first", section="trajectory")])
    stored(store, [first, *repeats("x", "P", attempt=2, started=2)])
    found = report("r")
    assert (found.agents[0].passed, found.retries) == (1, 1)
    assert "consent-first in 1 trial, 1 of them in a superseded attempt" in trialyard("report", "r")[1]


def test_places_left_out_and_dead_drivers_are_told(store, trialyard):
    run = stored(store, repeats("x", "PP"))
    heartbeats.add_avoided(run, Avoided(dimension="node", value="n2", since=0, faults=3, cause="disk full"))
    heartbeats.add_heartbeat(run, Heartbeat(driver="d", time=0, progress=Progress(planned=2), cause="the driver died"))
    _, printed = trialyard("report", "r")
    assert "n2 was left out after 3 faults: disk full" in printed
    assert "interrupted: the driver died" in printed


def test_names_cannot_steer_the_terminal(store, trialyard):
    stored(store, repeats("[red]x\x1b[2J", "PF", "a\nb", reason="\x1b]0;title\x07"))
    _, printed = trialyard("report", "r", "--all")
    assert "[red]x\\x1b[2J" in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize("worker_is_first", [True, False])
def test_the_first_record_of_an_attempt_stands_whoever_writes_it(store, worker_is_first):
    (by_worker,) = repeats("x", "P", trace_id="0" * 32)
    lost = spoiled("x", 1, Stop.WORKER_DIED)
    first, second = (by_worker, lost) if worker_is_first else (lost, by_worker)
    run = stored(store, repeats("x", "PP")[1:], planned=2)
    run.add_record(first)
    run.add_record(second)
    assert [attempt.record for attempt in RunAttempts(run).of(first.id)] == [first]


def test_store_reads_do_not_grow_with_trials(store, monkeypatch):
    reads, get = [], Folder.get
    monkeypatch.setattr(Folder, "get", lambda self, key: reads.append(key) or get(self, key))
    run = stored(store, repeats("x", "P"), planned=300)
    for record in repeats("x", "PF" * 150)[1:]:
        run.add_record(record)
    report("r")  # which indexes them
    reads.clear()
    assert report("r").complete
    assert len(reads) <= 3


@settings(max_examples=25)
@given(st.lists(st.text("PFUR", min_size=1, max_size=6), min_size=1, max_size=5))
def test_counts_add_up_and_the_rate_lies_within_its_bounds(tasks):
    with tempfile.TemporaryDirectory() as store:
        stored(store, [record for n, letters in enumerate(tasks) for record in repeats(f"t{n}", letters)], planned=6)
        (entry,) = report("r", store=store).agents
    letters = "".join(tasks)
    assert [entry.passed, entry.failed, entry.undetermined, entry.review] == [letters.count(c) for c in "PFUR"]
    assert entry.pending == 6 * len(tasks) - len(letters)
    assert list(entry.pass_hat_k) == list(range(1, 7))
    if (rate := entry.pass_hat_k[1]) is not None:
        assert entry.bounds[0] - 1e-9 <= rate <= entry.bounds[1] + 1e-9 or entry.tasks_at_k[1] < len(tasks)
        assert all(entry.pass_hat_k[k] <= entry.pass_at_k[k] + 1e-9 for k, n in entry.tasks_at_k.items() if n)
