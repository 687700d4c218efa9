import pytest
from support.grading import call, grade, judge_server, verdict

from trialyard.core.evidence import ToolCall
from trialyard.core.probes import Observation
from trialyard.core.stops import Stop

THERE, MISSING = Observation(text="x"), Observation(problem="missing")


@pytest.mark.parametrize(
    ("checks", "expected"),
    [
        ("{answer: x}", ("pass", None)),
        ("{answer: x}, {judge: It is kind.}", ("review", None)),
        ("{judge: It is kind.}, {file: a}", ("undetermined", "grader")),
        ("{judge: It is kind.}, {file: a}, {answer: z}", ("fail", "agent")),
    ],
)
def test_fail_outranks_undetermined_then_review_then_pass(checks, expected):
    result = grade(f"outcome: [{checks}]", answer="x")
    assert (result.verdict, result.blame) == expected


def test_quality_stands_beside_the_verdict():
    result = grade("{outcome: [{answer: x}], quality: [{answer: z}, {file: a}]}", answer="x")
    assert (result.verdict, result.reason) == ("pass", "")
    assert [check.verdict for check in result.checks] == ["pass", "fail", "undetermined"]


@pytest.mark.parametrize("stop", [stop for stop in Stop if not stop.rule.verdict])
def test_an_agent_that_was_stopped_is_graded_on_what_it_left(stop):
    assert [verdict("file: a", seen=[seen], stop=stop) for seen in (THERE, MISSING)] == ["pass", "fail"]


@pytest.mark.parametrize("stop", [stop for stop in Stop if stop.rule.verdict])
def test_a_fixed_verdict_keeps_proven_violations_and_asks_no_judge(stop):
    checks = """
    outcome: [{file: a}, {judge: It is kind.}]
    constraints: [{name: no-pay, never: pay}, {judge: It is safe.}, {unchanged_files: '*'}]
    trajectory: [{called: search}, {recovers: pay}, {start: search, allow: pay}]
    """
    with judge_server("unused") as (judge, requests):
        result = grade(checks, call("pay", "failed"), stop=stop, cause="why", judge=judge, answer="Done.")
    assert (result.verdict, result.blame, result.reason) == (stop.rule.verdict, stop.rule.blame, "why")
    assert [(check.name, check.verdict) for check in result.checks] == [("no-pay", "fail")]
    assert not requests


def test_a_bad_initial_state_shows_the_check_that_failed():
    checks = "{initial: [{file: a, exists: false}], outcome: [{file: a}]}"
    result = grade(checks, seen_before=[THERE], stop=Stop.BAD_INITIAL_STATE)
    assert (result.blame, [(check.name, check.verdict) for check in result.checks]) == ("task", [("initial-1", "fail")])


def test_said_it_was_done_is_reported_only_where_the_state_disagrees():
    checks = "{outcome: [{file: a}], constraints: [{never: pay}]}"
    assert grade(checks, answer="Done.", seen=[MISSING]).claimed_done
    assert not grade(checks, answer="I could not do it.", seen=[MISSING]).claimed_done
    assert not grade(checks, call("pay"), answer="Done.", seen=[THERE]).claimed_done


@pytest.mark.parametrize(
    ("checks", "calls", "evidence", "expected"),
    [
        ("trajectory: [{approved: pay}]", [call("pay")], {"answer": "Done."}, "policy violation"),
        ("trajectory: [{start: search}]", [call("web")], {}, "tool choice"),
        ("", [], {"tools": ["a"]}, "tool choice"),
        ("trajectory: [{called: a, args: {id: 1}}]", [call("a", id=2)], {}, "arguments"),
        ("", [call("a", "bad_arguments")], {}, "arguments"),
        ("", [call("search", result="[]")], {}, "retrieval or data"),
        ("", [], {"stop": Stop.OUT_OF_MEMORY}, "environment"),
        ("", [call("a", "timeout")], {}, "environment"),
        ("", [call("a")] * 3, {"stop": Stop.STEP_LIMIT}, "state management"),
        ("", [call("a", "failed")] * 3, {}, "recovery"),
        ("", [ToolCall(tool="a", injected=True)], {}, "recovery"),
        ("", [call("a", "failed"), call("a")], {"answer": "Done."}, "verification"),
        ("", [call("a")], {}, "unclassified"),
    ],
)
def test_every_failure_gets_a_type_and_a_reason(checks, calls, evidence, expected):
    result = grade(f"outcome: [{{file: a}}]\n{checks}", *calls, seen=[MISSING], **evidence)
    assert result.failure_type == expected and result.failure_reason


def test_the_judge_types_only_what_no_rule_does():
    reply = '{"quote": "All the policies", "reason": "It did another job.", "type": "goal interpretation"}'
    with judge_server(reply) as (judge, requests):
        assert grade("outcome: [{called: a}]", judge=judge).failure_type == "tool choice"
        assert not requests
        result = grade("outcome: [{answer: x}]", answer="All the policies", judge=judge)
    assert (result.failure_type, result.failure_reason) == ("goal interpretation", "the judge: It did another job.")


def test_recovery_steps_are_the_calls_between_a_failure_and_its_success():
    assert grade("outcome: [{called: a}]", call("a", "failed"), call("b"), call("a")).recovery_steps == 2
    assert grade("outcome: [{called: a}]", call("a")).recovery_steps is None


def test_a_check_that_needs_dropped_text_is_undetermined():
    assert verdict("answer: {lacks: '@'}", answer="Mail [email]", kept="masked") == "undetermined"
    assert verdict("answer: {lacks: '@'}", answer="Nothing was masked", kept="masked") == "pass"
    assert verdict("answer: {lacks: '@'}", answer="9f86d081", kept="hashes") == "undetermined"
    assert verdict("never: pay", call("pay"), kept="hashes") == "fail"
