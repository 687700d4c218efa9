"""The public contract, through the real command line on a private Ray."""

import json

import pytest
from support.attempts import shell, write
from support.command import Command

TASK = """\
instruction: Write the number of lines in data.txt to count.txt.
kind: regression
risk: high
tags: [files]
tools: [shell]
limits: {seconds: 300, steps: 30, tool_seconds: 60}
environment:
  cpu: {request: 50m, limit: 1}
  memory: {request: 64Mi, limit: 256Mi}
initial:
  - command: test ! -e count.txt
outcome:
  - command: test "$(cat count.txt)" = 3
"""
FILES = {"task.yaml": TASK, "state/data.txt": "a\nb\nc\n", "reference.yaml": shell("wc -l < data.txt > count.txt")}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    command = Command(folder := tmp_path_factory.mktemp("contract"))
    write(folder / "suite/count-lines", FILES)
    agents = ["--agent", "reference", "--agent", "noop"]
    command.printed = command.json("run", "suite", *agents, "--trials", 2, "--run-id", "r", "--fact", "gpu=H100")
    return command


def test_run_resume_and_report_print_the_same_json(ran):
    report = ran.printed
    assert report == ran.json("report", "r") == ran.json("resume", "r")
    assert (report["format"], report["run"], report["complete"], report["incidents"]) == (1, "r", True, [])
    counts = {"passed": 2, "failed": 0, "undetermined": 0, "review": 0}
    expected = {"agent": "reference", "kind": "regression", "scores_stand": True, "planned": 2, "pending": 0, **counts}
    expected |= {"pass_at_k": {"1": 1, "2": 1}, "pass_hat_k": {"1": 1, "2": 1}, "tasks_at_k": {"1": 1, "2": 1}}
    reference, noop = report["agents"]
    assert expected.items() <= reference.items() and noop["failed"] == 2
    assert ({"task": "count-lines"} | counts).items() <= reference["tasks"][0].items()
    assert "H100" in report["conditions"].values()


def test_export_has_a_line_a_trial(ran):
    rows = [json.loads(line) for line in ran("export", "r", "--format", "jsonl").splitlines()]
    fields = ("task", "agent", "trial", "verdict", "stop", "blame", "attempts")
    assert sorted(tuple(row[field] for field in fields) for row in rows) == [
        *(("count-lines", "noop", n, "fail", "finished", "agent", 1) for n in (1, 2)),
        *(("count-lines", "reference", n, "pass", "finished", None, 1) for n in (1, 2)),
    ]
    assert len({row["trace_id"] for row in rows}) == 4 and all(row["node"] for row in rows)


def test_show_runs_and_shell_lead_to_the_evidence(ran):
    shown = ran("show", "r", "count-lines:reference:2")
    assert all(words in shown for words in ("wc -l < data.txt", "outcome-1", "count.txt", "private/runs/r/evidence"))
    assert "finished" in ran("runs")
    assert ran("shell", "r", "count-lines:reference:1", "-c", "cat count.txt") == "3\n"
    assert ran("shell", "suite/count-lines", text="ls\n") == "data.txt\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run suite --agent noop --run-id r", "already exists"),
        ("run suite --agent noop --task count-line", "did you mean 'count-lines'"),
        ("run suite --agent absent.yaml", "is not an agent"),
        ("run suite --agent noop --trials 0", "--trials"),
        ("run absent --agent noop", "not a folder"),
        ("report absent", "there is no run"),
        ("show r count-lines:noop:3", "1..2"),
        ("rerun r", "--incident"),
    ],
)
def test_bad_input_exits_with_2_and_says_what_to_do(ran, arguments, words):
    assert ran(*arguments.split(), status=2) == ""
    assert words in ran.errors


def test_a_dry_run_stores_nothing(trialyard):
    assert "Would run 2 tasks, 1 agent, 6 trials" in trialyard(
        "run", "starter", "-a", "noop", "--tag", "approval", "--task", "booking-*", "--task", "flight-*",
        "--trials", 3, "--dry-run",
    )  # fmt: skip
    assert list(trialyard.folder.iterdir()) == []
