"""Stores as earlier releases wrote them. They are never regenerated.

`format-1/` is the first release's, with one trial still to run. `evidence-2/` has the second format of evidence.
"""

import json
import shutil
from pathlib import Path

import pytest

from trialyard import api
from trialyard.loaders.snapshots import Packer
from trialyard.store.blobs import open_blobs


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "store")


def test_a_stored_run_opens_whole(store):
    assert [(row.agent, row.verdict) for row in api.export("old", store=store)] == [
        ("noop", "fail"),
        ("reference", "pass"),
    ]
    evidence = api.show("old", "refund:reference:1", store=store).evidence
    assert [call.tool for call in evidence.calls] == ["list_orders", "refund"]
    assert [change.path for change in evidence.changes] == ["orders.json"]
    assert (store / "archives" / f"{Packer(open_blobs(store), store).named('orders')}.tar").exists()


def break_todays_rules(store):
    """Makes the plan one that a release with laxer rules for typed input could have stored."""
    file = store / "runs/old/plan.json"
    plan = json.loads(file.read_text())
    plan["settings"]["attempts"] = 101
    task = plan["tasks"][0]["content"]["task"]
    task["visible"] = ["../elsewhere"]
    task["outcome"][0]["tolerance"] = 1.0
    file.write_text(json.dumps(plan))


def test_a_run_that_could_not_be_typed_today_is_still_reported_and_regraded(store):
    before = api.report("old", store=store).agents
    break_todays_rules(store)
    assert api.report("old", store=store).agents == before
    regrade = api.regrade("old", store=store)
    assert (regrade.trials, regrade.moved) == (2, ())
    assert [score.passed for score in api.report("old", store=store).agents] == [1, 0]


@pytest.mark.slow
@pytest.mark.parametrize("change", [lambda store: None, break_todays_rules], ids=["as stored", "laxer rules"])
def test_its_stored_task_still_runs(store, change):
    change(store)
    assert api.resume("old", store=store, stored=True).complete
    assert api.show("old", "refund:reference:2", store=store).record.verdict == "pass"


def test_a_newer_format_is_told_from_damage(store):
    plan = store / "runs/old/plan.json"
    plan.write_text(plan.read_text().replace('"format":1', '"format":2'))
    with pytest.raises(api.InputError, match="newer Trialyard"):
        api.report("old", store=store)


def test_evidence_of_the_second_format_keeps_a_crashed_tool_from_being_blamed_on_the_agent(tmp_path):
    store = shutil.copytree(Path(__file__).with_name("evidence-2"), tmp_path / "store")
    (call,) = api.show("crash", "t:noop:1", store=store).evidence.calls
    assert call.crashed
    assert api.regrade("crash", store=store).moved == ()
    assert [(row.verdict, row.blame) for row in api.export("crash", store=store)] == [("undetermined", "task")]
