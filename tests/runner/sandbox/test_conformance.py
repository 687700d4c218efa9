"""What every kind of sandbox must do alike. The other tests that take `where` belong to this suite too."""

from support.attempts import attempt, planned, run_all, shell


def test_a_command_gets_the_tasks_variables_a_home_and_no_input_and_its_status_is_kept(tmp_path, where):
    task = {"environment": {"env": {"WORD": "it's $(here)"}}}
    script = shell('echo "$WORD"; cat; touch ~/own && ls -A', "echo out; echo err >&2; exit 3", "cd /", "touch done")
    tried = attempt(tmp_path, task, script, **where)
    first, second, *_ = tried.evidence.calls
    assert (first.result, first.error) == ("it's $(here)\n", None)
    assert second.result.startswith("out\nerr\n") and second.error == "failed"
    assert tried.outcome[0] == "pass"


def test_files_databases_and_hidden_commands_are_observed_before_and_after(tmp_path, where):
    count = "SELECT count(*) FROM notes"
    task = {
        "setup": {"sqlite": "a.db", "from": "seed.sql"},
        "initial": [{"sql": count, "equals": 0}, {"command": 'test -e "$CHECKS/expected"'}],
        "outcome": [
            {"sql": count, "equals": 1},
            {"file": "한글/a b.txt", "equals": "new"},
            {"command": 'cmp "한글/a b.txt" "$CHECKS/expected"'},
            {"file": "absent"},
            {"command": "exit 1"},
        ],
    }
    files = {"seed.sql": "CREATE TABLE notes (text);", "checks/expected": "new\n", "state/한글/a b.txt": "old"}
    insert = "import sqlite3; sqlite3.connect('a.db').executescript('INSERT INTO notes VALUES (1)')"
    script = shell(f'python3 -c "{insert}"; echo new > "한글/a b.txt"', "echo [$CHECKS]; find .. -name expected")
    tried = attempt(tmp_path, task, script, files=files, **where)
    assert [check.verdict for check in tried.grade.checks] == ["pass"] * 5 + ["fail"] * 2
    assert tried.results[1] == "[]\n"


def test_the_agents_processes_end_and_protected_files_return_before_the_checks(tmp_path, where):
    task = {"protected": "given", "outcome": {"command": "! kill -0 $(cat pid) && grep -q real given"}}
    script = shell("echo forged > given; setsid sleep 600 >/dev/null 2>&1 & echo $! > pid; kill -0 $!")
    tried = attempt(tmp_path, task, script, files={"state/given": "real"}, **where)
    assert (tried.evidence.calls[0].error, tried.outcome[0]) == (None, "pass")


def test_each_trial_starts_afresh(tmp_path, where):
    script = shell("ls -A . ~ ${TMPDIR:-/tmp} | grep -c mark; touch done mark ~/mark ${TMPDIR:-/tmp}/mark")
    tried = run_all(planned(tmp_path, script=script, trials=2, **where), at_once=1)
    assert [(each.results, each.outcome[0]) for each in tried] == [(["0\n"], "pass")] * 2


def test_an_agent_that_deletes_its_workspace_is_graded_on_that(tmp_path, where):
    tried = attempt(tmp_path, script=shell("rm -r ../workspace"), files={"state/done": ""}, **where)
    assert tried.outcome == ("fail", "finished", "agent")
    assert [(change.path, change.change) for change in tried.evidence.changes] == [("done", "deleted")]
