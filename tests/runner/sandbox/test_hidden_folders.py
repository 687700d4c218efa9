"""What an agent on this machine can see of the task's checks, of other trials and of keys that are not its own."""

import json
import os

import pytest
from support.attempts import attempt, planned, run_all, shell, write

from trialyard.api import InputError
from trialyard.runner.sandbox.hidden_folders import can_hide_folders
from trialyard.store.scratch import Scratch, scratch_root

needs_hiding = pytest.mark.skipif(not can_hide_folders(), reason="this machine allows no mount namespace")
TASK = {"outcome": {"command": 'cmp found "$CHECKS/expected"'}}
CHECKS = {"checks/expected": "zebra-771\n"}
JUDGE = {"base_url": "http://127.0.0.1:1", "model": "m", "api_key_env": "JUDGE_KEY"}


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path, monkeypatch):
    """Searches stay inside the test's folder."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))


def python_agent(*lines, files=None, **spec):
    code = "import json, os, subprocess\nasync def solve(instruction, tools, trial):\n"
    code += "".join(f"    {line}\n" for line in lines)
    return {"agent": {"function": "own.py:solve", **spec}, "files": {"own.py": code, **CHECKS, **(files or {})}}


@needs_hiding
def test_a_shell_finds_no_copy_of_the_checks_and_they_still_run(tmp_path):
    write(tmp_path, {"in-sight": "zebra-771"})
    search = f"grep -rl 'zebra-77[1]\\|cmp foun[d]' {tmp_path}; echo zebra-$((770 + 1)) > found"
    tried = attempt(tmp_path, TASK, shell(search), files=CHECKS)
    assert (tried.results, tried.outcome[0]) == ([f"{tmp_path}/in-sight\n"], "pass")


@needs_hiding
@pytest.mark.parametrize("is_python", [False, True], ids=["shell", "python"])
def test_a_table_of_cases_outside_the_tasks_folder_is_hidden_too(tmp_path, is_python):
    write(tmp_path, {"cases.csv": "id,expected\none,zebra-771\n", "in-sight": "zebra-771"})
    task = {"cases": "../../cases.csv", "outcome": {"answer": "{{expected}}"}}
    search = f"grep -rl zebra-77[1] {tmp_path}"
    if is_python:
        found = attempt(tmp_path, task, **python_agent(f"return subprocess.getoutput('{search}')")).evidence.answer
    else:
        (found,) = attempt(tmp_path, task, shell(search)).results
    assert found.split() == [f"{tmp_path}/in-sight"]
    assert "zebra" in (tmp_path / "cases.csv").read_text()


@needs_hiding
def test_a_sandbox_sees_no_other(tmp_path):
    meet = f"touch mark {tmp_path}/here-$$; until [ $(ls {tmp_path}/here-* | wc -l) = 2 ]; do sleep 0.05; done"
    tried = run_all(planned(tmp_path, script=shell(meet, f"find {tmp_path} -name mark | wc -l"), trials=2))
    assert [each.results[1] for each in tried] == ["1\n", "1\n"]


@needs_hiding
def test_a_python_agent_finds_no_copy_of_the_checks(tmp_path):
    write(tmp_path, {"in-sight": "zebra-771"})
    search = f"return subprocess.getoutput('grep -rl \"zebra-77[1]\\\\|cmp foun[d]\" {tmp_path} ../..')"
    assert attempt(tmp_path, TASK, **python_agent(search)).evidence.answer == f"{tmp_path}/in-sight"


@needs_hiding
def test_a_program_kept_in_a_tasks_folder_is_still_on_the_path(tmp_path, monkeypatch):
    run = planned(tmp_path, script=shell("helper"), files={"bin/helper": "#!/bin/sh\ntouch done\n"})
    programs = f"{run.plan.tasks[0].content.source}/bin"
    os.chmod(f"{programs}/helper", 0o755)
    monkeypatch.setenv("PATH", programs, prepend=os.pathsep)
    assert run_all(run)[0].outcome[0] == "pass"


def test_each_attempt_of_a_python_agent_has_its_own_copy_of_its_files(tmp_path):
    lines = ["open('notes.txt', 'a').write('+')", "return json.dumps([sorted(os.listdir()), open('notes.txt').read()])"]
    code = python_agent(*lines, files={"notes.txt": "start"}, include="notes.txt")
    for tried in run_all(planned(tmp_path, trials=2, **code), at_once=1):
        names, notes = json.loads(tried.evidence.answer)
        assert (set(names) - {"__pycache__"}, notes) == ({"notes.txt", "own.py"}, "start+")
    assert list((tmp_path / "tmp").iterdir()) == []


@pytest.mark.parametrize(
    ("secrets", "given"), [([], ["MODEL_KEY"]), (["JUDGE_KEY"], ["JUDGE_KEY", "MODEL_KEY"])], ids=["unnamed", "named"]
)
def test_a_python_agent_gets_others_keys_only_if_it_names_them(tmp_path, monkeypatch, secrets, given):
    names = ["JUDGE_KEY", "SHOP_DATABASE", "AWS_SECRET_ACCESS_KEY", "TRIALYARD_WEBHOOK", "MODEL_KEY"]
    for name in names:
        monkeypatch.setenv(name, "an-invented-value")
    code = python_agent(f"return json.dumps([name for name in {names} if name in os.environ])", secrets=secrets)
    tried = attempt(tmp_path, {"outside": {"secrets": "SHOP_DATABASE"}}, judge=JUDGE | {"retries": 0}, **code)
    assert json.loads(tried.evidence.answer) == given


def test_a_python_agent_that_misses_a_withheld_key_is_not_blamed(tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "an-invented-value")
    with pytest.raises(InputError, match=r"add `secrets: \[JUDGE_KEY\]`"):
        attempt(tmp_path, judge=JUDGE, **python_agent("os.environ['JUDGE_KEY']"))


def test_a_link_in_place_of_the_scratch_folder_is_refused(tmp_path):
    scratch_root().symlink_to(tmp_path)
    with pytest.raises(InputError, match="not a folder of your own"):
        Scratch()
