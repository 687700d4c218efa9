import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.grading import judge_server, ruling, stored_run
from typer.testing import CliRunner

import trialyard.cli.commands.tasks  # noqa: F401
from trialyard.cli.app import app
from trialyard.core.errors import InputError
from trialyard.core.reviews import Review
from trialyard.core.stops import Stop
from trialyard.report.calibration import kappa
from trialyard.store.attempts import RunAttempts
from trialyard.workflows.review import ReviewQueue, calibrate

JUDGED = "outcome: [{name: kind, judge: It is kind.}]"


def by_word(prompt):
    """A scripted judge that does what the answer's first word says."""
    word = next(word for word in ("pass", "fail", "abstain", "garble") if f"\n{word} " in prompt)
    return ruling(word, "Do it.") if word != "garble" and "Criterion:" in prompt else "?"


def judged_run(folder, answers):
    with judge_server(by_word) as (judge, _):
        return stored_run(folder, JUDGED, answers, judge=judge)


def cli(folder, *words, typed=None):
    result = CliRunner().invoke(app, [*words, "--store", str(folder / "store")], input=typed, catch_exceptions=False)
    return result.stdout


def test_the_queue_holds_every_review_and_a_sample_of_passes_and_fails(tmp_path):
    run = stored_run(tmp_path, "outcome: [{answer: {lacks: bad}}]", ["good"] * 12 + ["bad"] * 12)
    small, large = (list(ReviewQueue("r", sample=n, store=tmp_path / "store")) for n in (3, 6))
    verdicts = {str(record.id): record.verdict for record in RunAttempts(run).results()}
    assert Counter(verdicts[trial] for trial in small) == {"pass": 3, "fail": 3}
    assert set(small) < set(large)
    assert [verdicts[trial] for trial in large] != sorted(verdicts[trial] for trial in large)


def test_the_latest_decision_is_the_verdict_and_every_one_is_kept(tmp_path):
    run = stored_run(tmp_path, JUDGED, ["a", "b"])
    queue = ReviewQueue("r", sample=0, store=tmp_path / "store")
    queue.decide("t:noop:1", "fail", why="Rude.", by="first")
    queue.decide("t:noop:1", "pass", why="Ask kim@example.com", by="second")
    assert list(queue) == list(ReviewQueue("r", store=tmp_path / "store")) == ["t:noop:2"]
    assert [(r.by, r.verdict, r.why, r.automatic) for r in run.each("reviews", Review)] == [
        ("first", "fail", "Rude.", "review"),
        ("second", "pass", "Ask [email]", "review"),
    ]
    assert {record.trial: record.verdict for record in RunAttempts(run).results()} == {1: "pass", 2: "review"}
    assert {record.verdict for record in RunAttempts(run).automatic().results()} == {"review"}
    assert calibrate("r", store=tmp_path / "store").groups[0].cleared == 1


def test_failures_end_in_four_groups(tmp_path):
    lost = {"stop": Stop.SANDBOX_NOT_STARTED}
    hashed = {"answer": "9f86", "kept": "hashes"}
    answers = ["fail a", "fail b", "abstain a", "abstain b", "garble a", hashed, "pass a", lost]
    with judge_server(by_word) as (judge, _):
        stored_run(tmp_path, JUDGED, answers, judge=judge, attempts=1)
    queue = ReviewQueue("r", store=tmp_path / "store")
    for trial, label in ((2, "pass"), (3, "fail"), (7, "fail")):
        queue.decide(f"t:noop:{trial}", label, why="Read it.", by="test")
    assert calibrate("r", store=tmp_path / "store").groups[0].model_dump(exclude={"agent"}) == {
        "agent_violation": 2,
        "grader_error": 2,
        "missing_evidence": 2,
        "to_review": 1,
        "cleared": 0,
        "false_passes": 1,
        "reviewed": 3,
        "changed": 3,
    }


def test_a_judge_is_calibrated_only_by_enough_labels_that_agree(tmp_path):
    judged_run(tmp_path, ["pass it"] * 10 + ["fail it"] * 10)
    queue = ReviewQueue("r", store=tmp_path / "store")

    def after(labels):
        for trial, label in labels.items():
            queue.decide(f"t:noop:{trial}", label, why="Read it.", by="test")
        return calibrate("r", store=tmp_path / "store").criteria[0]

    assert after({n: "pass" if n <= 10 else "fail" for n in range(1, 20)}).shortfall == "19 of the 20 labels needed"
    good = after({1: "fail", 2: "fail", 20: "pass"})
    assert (good.calibrated, good.kappa, good.false_passes, good.false_fails) == (True, pytest.approx(0.7), 2, 1)
    assert {d.trial for d in good.disagreements} == {"t:noop:1", "t:noop:2", "t:noop:20"}
    assert after({3: "fail", 4: "fail"}).shortfall == "kappa is below 0.6"
    printed = cli(tmp_path, "calibrate", "r")
    assert "NOT CALIBRATED" in printed and "kappa 0.50" in printed and "t:noop:20: judge fail, test pass" in printed
    assert json.loads(cli(tmp_path, "calibrate", "r", "--json"))["criteria"][0]["false_passes"] == 4


@given(st.lists(st.tuples(*[st.sampled_from(["pass", "fail"])] * 2), min_size=1))
def test_kappa_is_agreement_beyond_chance(pairs):
    observed = sum(a == b for a, b in pairs) / len(pairs)
    chance = sum(a == b for a, _ in pairs for _, b in pairs) / len(pairs) ** 2
    assert kappa(Counter(pairs)) == (None if chance == 1 else pytest.approx((observed - chance) / (1 - chance)))


def test_the_walk_hides_the_verdict_until_the_person_has_decided(tmp_path):
    run = judged_run(tmp_path, ["fail \x1b[2J kim@example.com"])
    before, after = cli(tmp_path, "review", "r", "--by", "test", typed="what\np\nf\n\nIt was fine.\n").split("Why?", 1)
    assert "\\x1b[2J [email]" in before and "Because." not in before and "verdict" not in before
    assert "the automatic verdict is fail" in after and "Still waiting: 0" in after
    (review,) = run.each("reviews", Review)
    assert (review.verdict, review.criteria, review.why) == ("pass", {"It is kind.": "fail"}, "It was fine.")


@pytest.mark.parametrize("ending", ["q\n", "", "p\n"])
def test_leaving_the_walk_keeps_what_was_decided(tmp_path, ending):
    run = stored_run(tmp_path, JUDGED, ["a", "b", "c"])
    assert "stored: 1. Still waiting: 2" in cli(tmp_path, "review", "r", typed=f"s\nf\ns\nRude.\n{ending}")
    assert [review.criteria for review in run.each("reviews", Review)] == [{}]
    assert len(cli(tmp_path, "review", "r", "--list").split()) == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("t:noop:1 --verdict pass", "--why"),
        ("t:noop:1 --verdict maybe --why x", "pass or fail, not 'maybe'"),
        ("t:noop:9 --verdict pass --why x", "no result for 't:noop:9'"),
        ("t:noop:1 --verdict PASS --why x --check kin=pass", "did you mean 'kind'"),
    ],
)
def test_a_wrong_decision_is_refused_and_nothing_is_stored(tmp_path, words, message):
    run = stored_run(tmp_path, JUDGED, ["a"])
    with pytest.raises(InputError, match=message):
        cli(tmp_path, "review", "r", *words.split())
    assert not run.each("reviews", Review)
