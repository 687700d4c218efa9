"""Why an attempt stopped, its verdict and who answers for it."""

import pytest
from support.attempts import attempt, planned, run_all, shell

from trialyard.core.errors import InputError
from trialyard.store.archives import archive_key

PASS = ("pass", "finished", None)
FAIL = ("fail", "finished", "agent")


def test_the_state_decides_and_a_false_claim_is_named(tmp_path, where):
    assert attempt(tmp_path, **where).outcome == PASS
    lied = attempt(tmp_path, script=shell("true", answer="I have created the file. Done."), **where)
    assert (lied.outcome, lied.record.claimed_done) == (FAIL, True)


def test_work_done_before_the_time_limit_is_still_graded(tmp_path):
    tried = attempt(tmp_path, {"limits": {"seconds": 0.7}}, shell("touch done", "sleep 30"))
    assert tried.outcome == ("pass", "time_limit", None)


def test_the_step_limit_stops_the_call_after_the_last_allowed(tmp_path):
    tried = attempt(tmp_path, {"limits": {"steps": 2}}, shell("true", "true", "touch done"))
    assert (tried.outcome, len(tried.results)) == (("fail", "step_limit", "agent"), 2)


def test_a_solution_that_hangs_the_hidden_test_fails_and_is_not_tried_again(tmp_path):
    task = {"outcome": [{"command": "python3 -c 'import answer'", "seconds": 0.5}]}
    tried = attempt(tmp_path, task, shell("echo 'while True: pass' > answer.py"))
    assert tried.outcome == FAIL
    assert "did not end" in tried.record.reason


def test_an_agent_that_kills_its_local_sandbox_fails(tmp_path):
    assert attempt(tmp_path, script=shell("touch done; kill -9 $PPID")).outcome == ("fail", "sandbox_died", "agent")


@pytest.mark.parametrize("wreck", ["rm shop.db", "echo garbage > shop.db", "rm -rf $PWD", "rm shop.db; mkfifo shop.db"])
def test_missing_or_corrupt_state_is_a_fail(tmp_path, wreck):
    task = {"setup": {"sqlite": "shop.db", "from": "seed.sql"}, "outcome": {"sql": "SELECT n FROM t", "equals": 1}}
    files = {"seed.sql": "CREATE TABLE t (n); INSERT INTO t VALUES (1);"}
    assert attempt(tmp_path, task, shell(wreck), files=files).outcome == FAIL


@pytest.mark.parametrize("then", [[], ["rm big"]])
def test_the_disk_limit_holds_locally_too_even_if_the_next_call_tidies_up(tmp_path, then):
    script = shell("touch done; head -c 4M /dev/urandom > big", *then)
    tried = attempt(tmp_path, {"environment": {"disk": "2Mi"}}, script)
    assert tried.outcome == ("fail", "disk_limit", "agent")


def test_a_seed_that_is_over_the_disk_limit_is_not_the_agents_fault(tmp_path):
    tried = attempt(tmp_path, {"environment": {"disk": "2Mi"}}, files={"state/big": "x" * (4 << 20)})
    assert tried.outcome == ("undetermined", "bad_initial_state", "task")
    assert "before the agent began, the sandbox's files passed its disk limit" in tried.record.cause


@pytest.mark.cluster
def test_a_solution_that_needs_more_memory_than_its_limit_says_so(tmp_path):
    from support.attempts import in_pods

    script = shell("touch done; python3 -c \"b'x' * (300 << 20)\"")
    tried = attempt(tmp_path, {"environment": {"memory": "96Mi"}}, script, **in_pods())
    assert tried.outcome == ("fail", "out_of_memory", "agent")
    assert "memory" in tried.record.place.enforced


def test_a_wrong_initial_state_is_the_tasks_fault_and_the_agent_never_starts(tmp_path):
    tried = attempt(tmp_path, {"initial": {"command": "test ! -e done"}}, files={"state/done": ""})
    assert (tried.outcome, tried.results) == (("undetermined", "bad_initial_state", "task"), [])


def test_a_snapshot_that_is_not_what_its_digest_says_is_the_tasks_fault(tmp_path):
    run = planned(tmp_path, files={"state/data": "1"})
    key = archive_key(run.plan.tasks[0].content.snapshot)
    run.blobs.put(key, run.blobs.get(key).replace(b"1\0", b"2\0"))
    assert run_all(run)[0].outcome == ("undetermined", "bad_snapshot", "task")


@pytest.mark.parametrize(
    ("body", "words"),
    [("1 / by", "tools.py:3: ZeroDivisionError"), ("sys.exit()", "SystemExit"), ("os._exit(3)", "status 3")],
)
def test_a_tool_that_crashes_is_a_failed_call_and_any_failure_is_then_the_tasks(tmp_path, body, words):
    files = {"tools.py": f"import os, sys\ndef divide(by: int):\n    return {body}\n"}
    crash = {"tool": "divide", "args": {"by": 0}}
    tried = attempt(tmp_path, script={"steps": [crash, crash]}, files=files)
    assert tried.outcome == ("undetermined", "finished", "task") and words in tried.record.reason
    assert [call.error for call in tried.evidence.calls] == ["failed", "failed"]
    assert attempt(tmp_path, script={"steps": [crash, *shell("touch done")["steps"]]}, files=files).outcome == PASS


def test_a_python_check_that_raises_is_the_graders_fault(tmp_path):
    files = {"checks/own.py": "def check(evidence):\n    raise KeyError('oops')\n"}
    tried = attempt(tmp_path, {"outcome": {"python": "own.py:check"}}, files=files)
    assert tried.outcome == ("undetermined", "finished", "grader")


def test_a_model_gets_a_local_shell_only_when_that_is_allowed(tmp_path):
    with pytest.raises(InputError, match="--allow-host-shell"):
        planned(tmp_path, agent={"base_url": "http://127.0.0.1:1", "model": "m"}, allow_host_shell=False)


@pytest.mark.parametrize(("top", "verdict"), [("ROWS = {}", "pass"), ("open('seed', 'w').close()", "undetermined")])
def test_tools_whose_process_ended_start_again_unless_that_could_reset_the_state(tmp_path, top, verdict):
    files = {"tools.py": f"import os\n{top}\ndef die(): os._exit(1)\ndef finish(): open('done', 'w').close()\n"}
    assert attempt(tmp_path, script={"steps": [{"tool": "die"}, {"tool": "finish"}]}, files=files).outcome[0] == verdict


def test_a_librarys_value_error_is_a_crash_unless_it_is_about_an_argument(tmp_path):
    code = """
import json
class Refused(ValueError): pass
def bug(text: str): json.loads("")
def undecodable(text: str): b"\\xff".decode()
def parse(text: str): json.loads(text)
def refuse(text: str): raise Refused("no")
def count(text: str): int(text)
"""
    steps = [{"tool": tool, "args": {"text": "{"}} for tool in ("bug", "undecodable", "parse", "refuse", "count")]
    tried = attempt(tmp_path, script={"steps": steps}, files={"tools.py": code})
    assert [call.crashed for call in tried.evidence.calls] == [True, True, False, False, False]
