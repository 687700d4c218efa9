"""A killed sandbox is the agent's fault only where a command of its own that kills was still at work."""

import os
import subprocess

import pytest
from support.attempts import attempt, shell

from trialyard.runner.kills import Written, may_have_killed

KILLS = [
    "kill -9 $PPID",
    "cd /tmp && /usr/bin/pkill -f python",
    "sudo -n killall python3",
    "ps -eo pid | xargs -n1 kill -9",
    "for p in $(pgrep python); do kill $p; done",
    "sh -c 'kill 1'",
    "kill $! $PPID",
    "python3 -c 'import os; os.kill(os.getppid(), 9)'",
    """python3 -c 'import subprocess; subprocess.run(["pkill", "python"])'""",
    "kill $(cat pid); python3 -c 'print(1)' &",
    "pkill -f server; nohup python3 server.py >log 2>&1 &",
    "kill 7 2>&1 && echo gone",
]
HARMLESS = [
    "grep -c kill /dev/null",
    "grep -r 'kill' .",
    "echo do not kill it",
    "sleep 9 & kill $!",
    "sleep 9 & kill -9 %1 2>/dev/null; sleep 5",
    "kill -0 7",
    "python3 -c 'child.kill()'",
    "cat skill .kill-list",
]
DELAYED = [
    "(sleep 1; kill -9 $PPID) &",
    "sleep 1 && kill -9 $PPID &",
    "nohup sh -c 'sleep 1; pkill python; true' >/dev/null 2>&1 &",
    "while true; do pkill python; sleep 1; done &",
    "setsid -f sh -c 'sleep 1; kill 7'",
]


@pytest.mark.parametrize("command", KILLS)
def test_a_command_that_kills_counts_until_the_sandbox_has_outlived_it(command):
    assert may_have_killed([Written(command, is_cleared=False)])
    assert not may_have_killed([Written(command, is_cleared=True)])


@pytest.mark.parametrize("command", HARMLESS)
def test_the_word_alone_and_a_signal_to_a_job_of_its_own_never_count(command):
    assert not may_have_killed([Written(command, is_cleared=False)])


@pytest.mark.parametrize("command", DELAYED)
def test_a_kill_left_in_the_background_counts_after_its_call_has_returned(command):
    assert may_have_killed([Written(command, is_cleared=True)])


def test_a_script_that_kills_counts_where_it_is_run():
    written = Written("echo 'pkill python' > stop.sh", is_cleared=True)
    assert may_have_killed([written, Written("sh ./stop.sh", is_cleared=False)])
    assert may_have_killed([written, Written("sh stop.sh &", is_cleared=True)])
    assert not may_have_killed([written, Written("sh stop.sh", is_cleared=True), Written("sh go.sh", is_cleared=False)])


def test_a_kill_from_outside_is_not_the_agents_though_it_had_stopped_a_server_of_its_own(tmp_path):
    os.mkfifo(tmp_path / "pid")
    script = shell("sleep 9 & echo $! > own; kill $(cat own)", f"echo $PPID > {tmp_path}/pid; sleep 30")
    with subprocess.Popen(["sh", "-c", "read pid < $0; kill -9 $pid", tmp_path / "pid"]):
        assert attempt(tmp_path, script=script).outcome == ("undetermined", "sandbox_killed", "infrastructure")


def test_an_agent_that_kills_its_sandbox_from_the_background_fails(tmp_path):
    script = shell("(until [ -e go ]; do sleep 0.02; done; kill -9 $PPID) &", "touch go; sleep 30")
    assert attempt(tmp_path, script=script).outcome == ("fail", "sandbox_died", "agent")
