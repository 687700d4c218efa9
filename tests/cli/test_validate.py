import subprocess

import pytest
from support.attempts import in_pods, run_all, shell, write

from trialyard.core.settings import Settings
from trialyard.workflows.drift import differences
from trialyard.workflows.validate import plan_validation, validation

GOOD = {"instruction": "Make done.", "tools": "shell", "outcome": {"name": "made", "command": "test -e done"}}


def test_init_writes_a_task_that_is_valid(trialyard):
    trialyard("init")
    assert "Valid: 1 of 1" in trialyard("validate", "tasks")
    trialyard("init", status=2)


def test_each_way_for_a_task_to_mislead_is_caught(trialyard):
    def task(name, files=None, **changes):
        content = {"task.yaml": GOOD | changes, "reference.yaml": shell("touch done")}
        return write(
            trialyard.folder / "suite" / name, content | {"counterexamples/a.yaml": shell(":")} | (files or {})
        )

    task("good")
    task("no-grader", outcome={"command": "absent-grader"})
    task("quality-raises", {"checks/q.py": "def tidy(evidence): 1 / 0"}, quality={"python": "q.py:tidy"})
    task("passes-idle", outcome={"command": "true"})
    task("passes-wrong", {"counterexamples/a.yaml": shell("echo wrong > done")})
    task("other-check", {"counterexamples/a.yaml": shell(":") | {"fails": "b"}}, trajectory={"name": "b", "never": "x"})
    toggle = trialyard.folder / "toggle"
    task("sometimes", {"reference.yaml": shell(f"mkdir {toggle} && touch done")})
    subprocess.run(["git", "init", "-q", task("history") / "state"], check=True)
    task("answer-left", {"state/solution.py": "print(42)"})
    found = {t["task"]: t for t in trialyard.json("validate", "suite", "--run-id", "v", status=1)["tasks"]}
    said = {name: " ".join(problem["message"] for problem in each["problems"]) for name, each in found.items()}
    assert said.pop("good") == "" and {name for name, each in found.items() if each["valid"]} == {"good", "history"}
    expected = {
        "no-grader": "the check is broken: the sandbox has no program",
        "quality-raises": "the quality check quality-1 gives no result: q.py:1 raised ZeroDivisionError",
        "passes-idle": "an agent that does nothing passes",
        "passes-wrong": "counterexamples/a passes",
        "other-check": "must fail b, but fails only by made",
        "sometimes": "passes only sometimes (1 of 3)",
        "history": "git history",
        "answer-left": "solution.py is named like an answer",
    }
    assert not {name: text for name, text in said.items() if expected[name] not in text}
    assert "absent-grader" in trialyard("show", "v", "no-grader:reference")


def test_a_tool_that_crashes_on_an_extreme_argument_is_named_with_its_line(tmp_path):
    tools = """
def share(total: int, people: list[int]):
    return total // people[0]
def sound(name: str):
    raise ValueError("no")
"""
    files = {"task.yaml": GOOD | {"limits": {"steps": 1}}, "reference.yaml": shell("touch done"), "tools.py": tools}
    run_all(plan_validation([write(tmp_path / "t", files)], run_id="v", store=tmp_path, settings=Settings(trials=1)))
    (task,) = validation("v", store=tmp_path).tasks
    said = [problem.message.partition(". Refuse")[0] for problem in task.problems if problem.trial]
    assert task.valid and said == [
        "share(total=1, people=[]) crashes: tools.py:3: IndexError: list index out of range",
        "share(total=1, people=[0]) crashes: tools.py:3: ZeroDivisionError: integer division or modulo by zero",
    ]


def test_a_rule_that_a_right_solution_breaks_for_a_moment_is_warned_of(tmp_path):
    def steps(*commands):
        return {"steps": [{"tool": "shell", "args": {"command": command}} for command in commands]}

    constraints = [
        {"name": "no-hold", "command": "test ! -e hold"},
        {"name": "seats-kept", "file": "seats"},
        {"name": "yet-to-do", "file": "done"},
        {"name": "always-kept", "unchanged_files": "fares"},
    ]
    files = {
        "task.yaml": GOOD | {"constraints": constraints},
        "state/seats": "1",
        "state/fares": "1",
        "reference.yaml": steps("true", "touch hold", "true", "mv hold done"),
        "alternatives/moves.yaml": steps("mv seats old", "mv old seats; touch done"),
    }
    run = plan_validation([write(tmp_path / "t", files)], run_id="v", store=tmp_path, settings=Settings(trials=1))
    run_all(run)
    (task,) = validation("v", store=tmp_path).tasks
    assert (task.valid, task.alternatives) == (True, 1)
    assert {problem.message.partition(",")[0]: problem.trial for problem in task.problems} == {
        "reference breaks no-hold after step 2": "t:interrupted/reference@2:1",
        "alternatives/moves breaks seats-kept after step 1": "t:interrupted/alternatives/moves@1:1",
    }
    assert differences(run.plan) == []


@pytest.mark.slow
def test_the_whole_starter_suite_is_valid(trialyard):
    found = trialyard.json("validate", "starter")["tasks"]
    assert len(found) >= 30 and not [task for task in found if task["problems"]]


@pytest.mark.slow
@pytest.mark.cluster
def test_the_starter_suite_runs_in_pods_from_s3(trialyard, s3_store):
    where = [f"--{name}={value}" for name, value in in_pods().items()] + ["--store", s3_store]
    trialyard("validate", "starter", "--task", "flight-booking", "--task", "api-*", "--task", "code-fix-slug", *where)
    report = trialyard.json("run", "starter", "--agent", "reference", "--trials", 1, *where)
    assert [entry["passed"] == entry["planned"] for entry in report["agents"]] == [True, True]
