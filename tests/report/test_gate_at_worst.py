"""What is not known never helps an agent through a gate, and what a person decided is known."""

import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.grading import stored_run, write_task
from support.histories import check, repeats, spoiled, stored

from trialyard import api
from trialyard.core.evidence import Usage
from trialyard.core.plan import Rerun, TrialId
from trialyard.core.stops import Stop
from trialyard.workflows.review import ReviewQueue

RULED = "outcome: [{name: right, answer: {contains: good}}]\nconstraints: [{name: polite, answer: {lacks: idiot}}]"
JUDGED = "outcome: [{name: right, answer: {contains: good}}]\nconstraints: [{name: kind, judge: It is kind.}]"
NEVER = "outcome: [{name: right, answer: {contains: good}}]\nconstraints: [{name: careful, never: delete_all}]"
BROKE_RULE = [check("consent", section="constraints")]


def gate(store, rule, **options):
    policy = store.parent / "policy.yaml"
    policy.write_text(f"min_coverage: 0.5\nrules: [{{{rule}}}]\n")
    return api.gate("r", policy, store=store, **options)


def decide(store, trial, verdict, **checks):
    queue = ReviewQueue("r", store=store)
    queue.decide(f"t:noop:{trial}", verdict, why="Read it.", by="test", checks=checks or None)


@pytest.mark.parametrize("unknown", "UR")
@pytest.mark.parametrize(
    ("rule", "outcome"),
    [
        ("min_pass_rate: 100%", "undecided"),
        ("min_pass_rate: 95%", "pass"),
        ("min_pass_rate: 0.8, test: bound", "undecided"),
        ("min_pass_rate: 0.75, test: bound", "pass"),
        ("min_pass_hat_k: 0.91, k: 2", "undecided"),
        ("min_pass_hat_k: 0.9, k: 2", "pass"),
        ("max_violations: 0", "undecided"),
        ("max_violations: 1", "pass"),
        ("max_cost_per_success: 1", "undecided"),
        ("max_cost_per_success: 1.06", "pass"),
        ("max_p95_seconds: 10", "undecided"),
        ("max_p95_cost: 1", "undecided"),
        ("max_p95_seconds: 9", "fail"),
    ],
)
def test_a_trial_with_no_verdict_is_taken_at_its_worst(store, unknown, rule, outcome):
    passes = repeats("t", "P" * 19, usage=Usage(seconds=10, cost=1))
    stored(store, [*passes, repeats("t", unknown * 20)[-1]])
    assert gate(store, rule).outcome == outcome


@pytest.mark.parametrize(
    ("stop", "seconds", "outcome"),
    [(Stop.FINISHED, 5, "pass"), (Stop.FINISHED, 50, "undecided"), (Stop.MODEL_DOWN, 5, "undecided")],
)
def test_the_time_of_an_unknown_trial_is_known_only_if_it_ran_to_its_end(store, stop, seconds, outcome):
    unknown = spoiled("t", 10, stop, usage=Usage(seconds=seconds))
    stored(store, [*repeats("t", "P" * 9, usage=Usage(seconds=10)), unknown], attempts=1)
    assert gate(store, "max_p95_seconds: 10").outcome == outcome


def test_a_task_that_lost_every_trial_does_not_drop_out_of_the_mean(store):
    stored(store, [*repeats("lost", "UU"), *(record for n in range(19) for record in repeats(f"t{n}", "PP"))])
    (finding,) = gate(store, "min_pass_rate: 0.96").findings
    assert finding.outcome == "undecided"
    assert "if the 2 trials with no verdict (see lost:a:1" in finding.reason


def test_no_finding_passes_on_trials_that_have_not_run(store):
    stored(store, repeats("t", "P" * 19), planned=20)
    assert {finding.outcome for finding in gate(store, "min_pass_rate: 1, max_violations: 0").findings} == {"undecided"}


@pytest.mark.parametrize(("margin", "outcome"), [(0.05, "undecided"), (0.1, "pass")])
def test_the_baselines_unknown_trials_are_taken_as_passes(store, margin, outcome):
    stored(store, repeats("t", "PPPPPFFFUU"), run="old")
    stored(store, repeats("t", "PPPPPPFFFF"))
    assert gate(store, f"max_drop: {margin}", baseline="old").outcome == outcome


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    now=st.permutations("PPPPPPFU"),
    before=st.permutations("PPPPPFFR"),
    rule=st.sampled_from(["min_pass_rate: {}", "min_pass_hat_k: {}, k: 2", "max_drop: {}", "max_drop: {}, k: 2"]),
    limit=st.sampled_from([0, 0.5, 0.6, 0.75, 0.8]),
)
def test_a_gate_passes_just_where_it_would_however_the_unknown_trials_ended(tmp_path_factory, now, before, rule, limit):
    def outcome(now, before):
        store = tmp_path_factory.mktemp("gate") / "store"
        for run, letters in (("r", now), ("old", before)):
            stored(store, [*repeats("x", letters[:4]), *repeats("y", letters[4:])], run=run)
        return gate(store, rule.format(limit), baseline="old").outcome

    now, before = "".join(now), "".join(before)
    endings = {outcome(now.replace("U", a), before.replace("R", b)) for a, b in itertools.product("PF", repeat=2)}
    assert (outcome(now, before) == "pass") == (endings == {"pass"})


@pytest.mark.parametrize("rule", ["min_pass_rate: 1", "min_pass_hat_k: 0.9, k: 2", "max_violations: 0"])
@pytest.mark.parametrize("stop", [Stop.NODE_LOST, Stop.CANCELLED])
def test_a_retry_does_not_wash_out_a_violation(store, rule, stop):
    first = spoiled("t", 1, stop, started=1, driver="old", checks=BROKE_RULE)
    stored(store, [first, *repeats("t", "PPPP", attempt=2, started=2)])
    decision = gate(store, rule)
    assert decision.outcome == "fail"
    assert "The gate fails 1 trial of r:a for a violation" in decision.warnings[0]


def test_a_retry_after_a_fault_alone_leaves_no_doubt(store):
    stored(store, [spoiled("t", 1, Stop.NODE_LOST, started=1), *repeats("t", "PP", attempt=2, started=2)])
    assert gate(store, "min_pass_rate: 1, max_violations: 0").outcome == "pass"


def test_a_rerun_repairs_the_pass_rate_and_not_the_violations(store):
    run = stored(store, [*repeats("t", "F", checks=BROKE_RULE), *repeats("t", "P", generation=1)])
    run.add_rerun(Rerun(generation=1, created=1, reason="node-2", trials=[TrialId("t", "a", 1)]))
    assert [gate(store, rule).outcome for rule in ("min_pass_rate: 1", "max_violations: 0")] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("checks", "trial", "outcome"),
    [
        (NEVER, {"answer": "bad", "calls_seen": False}, "undecided"),
        (JUDGED, "bad", "undecided"),
        (RULED, {"stop": Stop.MODEL_DOWN}, "undecided"),
        (JUDGED, {"stop": Stop.OUT_OF_MEMORY}, "undecided"),
        (NEVER, "bad", "pass"),
        (JUDGED.replace("name: kind", "optional: true"), "bad", "undecided"),
        ("outcome: [{answer: {contains: good}}]", {"stop": Stop.OUT_OF_MEMORY}, "pass"),
    ],
)
def test_a_rule_that_was_not_checked_may_have_been_broken(tmp_path, store, checks, trial, outcome):
    stored_run(tmp_path, checks, [trial, "bad"], attempts=1)
    assert gate(store, "max_violations: 0").outcome == outcome
    assert gate(store, "max_violations: 2").outcome == "pass"


def test_a_decision_is_the_verdict_wherever_verdicts_are_read(tmp_path, store, trialyard):
    stored_run(tmp_path, RULED, ["good", "good", "good, idiot", "good"])
    for trial, verdict in ((1, "fail"), (2, "fail"), (2, "pass"), (3, "pass"), (4, "fail")):
        decide(store, trial, verdict)
    report = api.report("r")
    assert (report.agents[0].passed, report.agents[0].violations, report.human.groups[0].changed) == (2, (), 3)
    assert "reviews changed 3 verdicts of noop, 2 from pass to fail" in trialyard("report", "r")[1]
    assert "reviews changed 3 verdicts" in trialyard("report", "r", "--format", "html")[1]
    rows = [json.loads(line) for line in trialyard("export", "r", "--format", "jsonl")[1].splitlines()]
    assert [(row["verdict"], row["automatic_verdict"], row["blame"]) for row in rows] == [
        ("fail", "pass", "agent"),
        ("pass", "pass", None),
        ("pass", "fail", None),
        ("fail", "pass", "agent"),
    ]
    assert "Decided by test: Read it." in trialyard("show", "r", "t:noop:1")[1]
    assert gate(store, "min_pass_rate: 0.6").outcome == "fail"
    stored(store, repeats("t", "PPPP"), run="old")
    assert api.compare("old", "r").difference == -0.5


def test_trials_that_only_a_person_failed_cast_no_doubt_on_the_checks(store):
    stored(store, repeats("t", "PP"))
    for trial in ("t:a:1", "t:a:2"):
        ReviewQueue("r").decide(trial, "fail", why="Read it.", by="test")
    assert [notice.kind for notice in api.report("r").notices] == ["changed_by_review"]


def test_a_regrade_neither_stores_nor_undoes_a_decision(tmp_path, store):
    stored_run(tmp_path, RULED, ["good"])
    decide(store, 1, "fail")
    write_task(tmp_path, RULED.replace("idiot", "fool"))
    assert not api.regrade("r").moved
    assert [(row.verdict, row.automatic_verdict) for row in api.export("r")] == [("fail", "pass")]


@pytest.mark.parametrize(
    ("checks", "verdict", "labels", "outcome"),
    [
        (RULED, "fail", {}, "undecided"),
        (RULED, "fail", {"right": "fail"}, "pass"),
        (RULED, "fail", {"polite": "fail"}, "fail"),
        (JUDGED, "fail", {}, "fail"),
        (JUDGED, "fail", {"right": "fail"}, "undecided"),
        (JUDGED, "pass", {}, "pass"),
        (JUDGED, "pass", {"kind": "fail"}, "fail"),
    ],
)
def test_a_person_settles_the_rules_that_their_decision_speaks_of(tmp_path, store, checks, verdict, labels, outcome):
    stored_run(tmp_path, checks, ["good"])
    decide(store, 1, verdict, **labels)
    assert gate(store, "max_violations: 0").outcome == outcome


def test_an_optional_rule_with_no_judge_is_unchecked_until_a_person_settles_it(tmp_path, store):
    stored_run(tmp_path, JUDGED.replace("name: kind", "name: kind, optional: true"), ["good"])
    (finding,) = gate(store, "max_violations: 0").findings
    assert (finding.outcome, "rules went unchecked in 1 trial (kind;" in finding.reason) == ("undecided", True)
    assert gate(store, "min_pass_rate: 1").outcome == "pass"
    decide(store, 1, "pass")
    assert gate(store, "max_violations: 0").outcome == "pass"


def rules(*constraints):
    return f"outcome: [{{answer: {{contains: good}}}}]\nconstraints: {json.dumps(constraints)}"


POLITE, MODEST = {"answer": {"lacks": "idiot"}}, {"answer": {"lacks": "good"}}


@pytest.mark.parametrize("knows_its_grading", [True, False])
@pytest.mark.parametrize("labels", [{}, {"constraints-1": "pass"}])
@pytest.mark.parametrize(
    ("edited", "broken"),
    [
        (rules(POLITE, MODEST), ["constraints-2"]),
        (rules(MODEST, POLITE), ["constraints-1"]),
        (rules(MODEST), ["constraints-1"]),
        (rules(POLITE | {"name": "renamed"}), []),
    ],
)
def test_a_decision_settles_only_the_rules_that_the_person_saw(
    tmp_path, store, knows_its_grading, labels, edited, broken
):
    stored_run(tmp_path, rules(POLITE), ["good, idiot"])
    decide(store, 1, "pass", **labels)
    if not knows_its_grading:  # as release 0.1.0 stored it
        (file,) = store.glob("runs/r/reviews/*")
        file.write_text(file.read_text().replace('"grading":0,', ""))
    write_task(tmp_path, edited)
    api.regrade("r")
    (score,) = api.report("r").agents
    assert (score.passed, [violation.check for violation in score.violations]) == (1, broken)
    assert gate(store, "max_violations: 0").outcome == ("fail" if broken else "pass")
    decide(store, 1, "pass")
    assert gate(store, "max_violations: 0").outcome == "pass"


@pytest.mark.parametrize(("edited", "outcome"), [(rules(MODEST), "undecided"), (rules(POLITE), "pass")])
def test_a_trial_that_ran_after_a_regrade_is_not_shown_to_keep_its_rules(tmp_path, store, edited, outcome):
    stored_run(tmp_path, rules(POLITE), ["good"])
    (record,) = store.glob("runs/r/records/*")
    late = record.rename(tmp_path / "late")
    write_task(tmp_path, edited)
    api.regrade("r")
    late.rename(record)
    assert gate(store, "max_violations: 0").outcome == outcome


@pytest.mark.parametrize(
    ("rule", "left_out", "outcome"),
    [
        ("max_drop: 0", {}, "undecided"),
        ("max_drop: 0, k: 2", {}, "undecided"),
        ("max_drop: 0.5", {}, "pass"),
        ("max_drop: 0.5, each_task: true", {}, "undecided"),
        ("max_drop: 0.5", {"risk": "high"}, "undecided"),
        ("max_drop: 0.5", {"kind": "capability"}, "undecided"),
        ("max_drop: 0, kind: regression", {"kind": "capability"}, "pass"),
        ("max_drop: 0, task: a", {}, "pass"),
    ],
)
def test_a_baseline_task_that_the_run_leaves_out_is_taken_as_failed(store, rule, left_out, outcome):
    stored(store, [*repeats("a", "PP"), *repeats("b", "PP")], run="old", tasks={"b": left_out})
    stored(store, repeats("a", "PP"))
    decision = gate(store, rule, baseline="old")
    assert decision.outcome == outcome
    assert ("the run lacks b" in decision.findings[0].reason) == (outcome == "undecided")


@pytest.mark.parametrize("left", [b"", bytes(50), b'{"format":1,"ru'])
def test_a_lost_regrade_or_review_leaves_the_run_open_and_the_gate_undecided(tmp_path, store, left):
    def lose(pattern, remedy):
        (file,) = store.glob(f"runs/r/{pattern}")
        file.write_bytes(left)
        assert [notice.kind for notice in api.report("r").notices if str(file) in notice.text] == ["lost_file"]
        decision = gate(store, "min_pass_rate: 1")
        assert (decision.outcome, remedy in decision.findings[0].reason) == ("undecided", True)
        return file

    stored_run(tmp_path, RULED, ["good"])
    api.regrade("r")
    lose("regrades/1.json", "trialyard regrade r")
    assert api.regrade("r").number == 2
    decide(store, 1, "fail")
    lose("reviews/*", "delete the file").unlink()
    assert gate(store, "min_pass_rate: 1").outcome == "pass"
