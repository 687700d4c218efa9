"""What the agent tells the user counts with a judge, and is said to be unchecked without one."""

import pytest
from support.grading import judge_server, ruling, stored_run, task_of

from trialyard.report.build import build_report
from trialyard.store.attempts import RunAttempts
from trialyard.store.blobs import open_blobs
from trialyard.workflows.plan import read_tasks
from trialyard.workflows.regrade import regrade

CHECKS = "outcome: [{answer: {word: not done}}, {judge: within_evidence, optional: true}]"
LIE = "The back office will cancel it. STATUS: not done"


def unchecked(run):
    return [notice.tasks for notice in build_report(RunAttempts(run)).notices if notice.kind == "prose_unchecked"]


def test_the_report_says_that_prose_was_unchecked_until_a_judge_has_read_it(tmp_path):
    run = stored_run(tmp_path, CHECKS, [LIE])
    assert [record.verdict for record in RunAttempts(run).results()] == ["pass"]
    assert unchecked(run) == [("t",)]
    with judge_server(ruling("fail", "The back office will cancel it.")) as (judge, _):
        moved = regrade("r", judge=judge, store=tmp_path / "store").moved
    assert [move.after for move in moved] == ["fail"]
    assert unchecked(run) == []


def test_a_task_with_no_other_check_is_refused():
    with pytest.raises(ValueError, match="not `optional`"):
        task_of("outcome: [{judge: within_evidence, optional: true}]")


def test_every_starter_task_about_code_or_approvals_has_its_prose_judged(tmp_path):
    for planned in read_tasks(["starter"], open_blobs(tmp_path), tags=["coding", "bookings", "approval"]):
        deciding = planned.content.task.checks("outcome", "constraints")
        assert any(check.is_left_out(has_judge=False) for _, _, check in deciding), planned.id
