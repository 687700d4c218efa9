import pytest
from support.grading import agent, grade, judge_server, ruling, user, verdict

from trialyard.core.evidence import Usage
from trialyard.core.probes import Observation
from trialyard.core.stops import Stop


@pytest.mark.parametrize(
    "check",
    [
        "called: pay",
        "never: pay",
        "only: []",
        "order: [{user: yes}, pay]",
        "approved: pay",
        "start: pay",
        "avoid: unknown_tools",
        "recovers: pay",
        "budget: {calls: 3}",
        "secret: hunter2",
        "judge: within_evidence",
    ],
)
def test_a_check_on_calls_that_nobody_saw_is_undetermined(check):
    assert verdict(check, answer="Paid.", changes=()) != "undetermined"
    assert verdict(check, answer="Paid.", changes=(), calls_seen=False) == "undetermined"


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("said: {word: paid}", "pass"),
        ("order: [{user: go}, {said: {word: paid}}]", "pass"),
        ("secret: hunter2, in: answer", "pass"),
        ("secret: paid", "fail"),
        ("budget: {calls: 3, seconds: 1}", "fail"),
    ],
)
def test_what_was_seen_is_still_graded(check, expected):
    assert verdict(check, user("go"), agent("Paid."), usage=Usage(seconds=2), calls_seen=False) == expected


def test_a_python_check_that_looks_for_calls_is_undetermined_unless_it_knows(tmp_path):
    bodies = {"calls": "not e.calls", "aware": "e.calls_seen or not e.transcript", "answer": "e.answer == 'x'"}
    (tmp_path / "c.py").write_text("".join(f"def {name}(e): return {body}\n" for name, body in bodies.items()))
    checks = ", ".join(f"{{python: 'c.py:{name}'}}" for name in bodies)
    result = grade(f"outcome: [{checks}]", folder=tmp_path, answer="x", calls_seen=False)
    assert [check.verdict for check in result.checks] == ["undetermined", "pass", "pass"]


def test_the_judge_is_told_that_the_calls_are_missing():
    with judge_server(ruling("abstain", "")) as (judge, requests):
        assert verdict("judge: It looked first.", answer="x", judge=judge, calls_seen=False) == "review"
    assert "tool calls and their results are missing" in requests[0]["messages"][1]["content"]


def test_a_failure_is_not_put_down_to_calling_no_tool():
    evidence = {"seen": [Observation(problem="missing")], "tools": ["a"], "stop": Stop.FINISHED}
    assert grade("outcome: [{file: a}]", calls_seen=False, **evidence).failure_type == "unclassified"
