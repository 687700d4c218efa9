import pytest
from support.grading import call, grade

from trialyard.core.probes import Observation
from trialyard.graders.checks import python


def graded(tmp_path, body, options="", **evidence):
    (tmp_path / "mine.py").write_text(f"import os, time\ndef check(evidence, **given):\n    {body}\n")
    return grade(f"outcome: [{{python: 'mine.py:check', {options}}}]", call("a"), folder=tmp_path, **evidence)


def test_it_gets_the_evidence_its_files_its_options_and_its_neighbours(tmp_path):
    (tmp_path / "near.py").write_text("TOOL = 'a'")
    body = "import near; print('noise'); "
    body += "return (evidence.calls[0].tool, given) == (near.TOOL, {'files': {'f': 'x'}, 'n': 1})"
    assert graded(tmp_path, body, "files: f, with: {n: 1}", seen=[Observation(text="x")]).verdict == "pass"


@pytest.mark.parametrize(
    ("body", "verdict", "blame", "reason"),
    [
        ("return False, 'too low'", "fail", "agent", "too low"),
        ("while True: pass", "fail", "agent", "used up its 0.2 s"),
        ("return 1 / 0", "undetermined", "grader", "mine.py:3 raised ZeroDivisionError"),
        ("return 'false'", "undetermined", "grader", "it returned 'false'"),
        ("os._exit(0)", "undetermined", "grader", "no result"),
    ],
)
def test_only_true_passes(tmp_path, body, verdict, blame, reason):
    result = graded(tmp_path, body, "seconds: 0.2")
    assert (result.verdict, result.blame) == (verdict, blame) and reason in result.reason


def test_a_check_that_waits_for_ever_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(python, "START_SECONDS", 0)
    assert "still waiting" in graded(tmp_path, "time.sleep(600)", "seconds: 0.1").reason


def test_a_missing_file_fails_before_the_check_can_raise_on_it(tmp_path):
    assert graded(tmp_path, "return 1 / 0", "files: f", seen=[Observation(problem="missing")]).verdict == "fail"
