"""`format-1/` is a store that release 0.1.0 wrote, and `format-1-read/` is what that release read from it.

Neither is ever regenerated. Its agents and models were scripted, and its imported results are invented. `suite/`
has the tasks and agents of the runs `checks`, `masked`, `hashes` and `agents`.
"""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from trialyard import api

HERE = Path(__file__).parent
RUNS = sorted(run.name for run in (HERE / "format-1/runs").iterdir())
SECTIONS = ("outcome", "constraints", "trajectory", "quality")


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(HERE / "format-1", tmp_path / "store")


def read_then(name):
    return json.loads((HERE / f"format-1-read/{name}.json").read_text())


def assert_holds(now, then, path=""):
    """`now` has all that `then` has. A later release may add keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{path}.{key} is gone"
            assert_holds(now[key], value, f"{path}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for number, (item, value) in enumerate(zip(now, then, strict=True)):
            assert_holds(item, value, f"{path}.{number}")
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=1e-9), path
    else:
        assert now == then, path


def shown(run, trial, store):
    return api.show(run, trial, unmasked=True, store=store).model_dump(mode="json")


def check_verdicts(run, store):
    """The verdicts of each trial's checks, in the task's order."""
    trials = [f"{row.task}:{row.agent}:{row.trial}" for row in api.export(run, store=store)]
    return {trial: [check["verdict"] for check in shown(run, trial, store)["grade"]["checks"]] for trial in trials}


@pytest.mark.parametrize("run", RUNS)
def test_a_run_gives_the_same_report_export_and_evidence(store, run):
    then = read_then(run)
    now = {
        "report": api.report(run, store=store).model_dump(mode="json"),
        "export": [row._asdict() for row in api.export(run, all_attempts=True, store=store)],
        "show": {trial: shown(run, trial, store) for trial in then["show"]},
    }
    assert_holds(now, then)


def test_the_runs_are_listed_and_compared_as_before(store):
    assert_holds([run.model_dump(mode="json") for run in api.runs(store=store)], read_then("runs"))
    compared = api.compare("from-csv:old", "from-csv:new", store=store)
    assert_holds(compared.model_dump(mode="json"), read_then("compare"))


def test_the_first_grading_of_a_regraded_run_still_opens(store):
    assert [api.report("repaired", grading=number, store=store).agents[0].passed for number in (0, 1)] == [2, 3]


@pytest.mark.parametrize("command", ["findings", "verification", "calibrate reviewed"])
def test_audits_verifications_and_reviews_read_as_before(store, trialyard, command):
    words = command.split()
    assert_holds(trialyard.json(*words, "--store", store), read_then(words[0]))


def test_the_decision_on_a_verification_is_kept(store, trialyard):
    assert "The loan is calculated first." in trialyard("verification", "fix", "--store", store)


@pytest.mark.parametrize(
    ("run", "suite"), [("checks", "checks"), ("masked", "checks"), ("hashes", "checks"), ("agents", "talk")]
)
def test_a_regrade_by_the_same_tasks_moves_nothing(store, run, suite):
    before = check_verdicts(run, store)
    regrade = api.regrade(run, [HERE / "suite" / suite], store=store)
    assert (regrade.moved, regrade.trials > 0) == ((), True)
    assert check_verdicts(run, store) == before


def test_every_check_judged_anew_on_the_stored_evidence_gives_its_old_verdict(store, tmp_path):
    """An unchanged check keeps its verdict unseen, so each is given another name."""
    file = shutil.copytree(HERE / "suite/checks", tmp_path / "checks") / "refund/task.yaml"
    task = yaml.safe_load(file.read_text())
    for check in (check for section in SECTIONS for check in task[section]):
        check["name"] += "-again"
    file.write_text(yaml.safe_dump(task))
    before = check_verdicts("checks", store)
    assert api.regrade("checks", [file.parent], store=store).moved == ()
    assert check_verdicts("checks", store) == before
    assert shown("checks", "refund:reference:1", store)["grade"]["checks"][-1]["name"] == "budget-again"
