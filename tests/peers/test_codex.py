"""The real Codex CLI as a `command` agent, on a scripted model."""

import shutil
import socket
import subprocess
import sys

import pytest
import yaml
from support.attempts import run_all, write
from support.peers import EXAMPLES, peer
from support.strict import Call, Turn, in_turn, strict_server

from trialyard.core.settings import Settings
from trialyard.loaders.suite import STARTER
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run
from trialyard.workflows.run import plan_run

pytestmark = pytest.mark.slow

LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def reference_of(task):
    return yaml.safe_load((task / "reference.yaml").read_text())


def codex_tries(tmp_path, task, *turns, model="my-model"):
    """The attempt, and the requests that the model got."""
    with strict_server("openai-responses", in_turn(*turns)) as server:
        agent = (EXAMPLES / "codex/agent.yaml").read_text().replace("http://127.0.0.1:8000/v1", server.url)
        agent = agent.replace("my-model", model)
        (write(tmp_path, {"agent.yaml": agent}) / "harness").symlink_to(peer("codex"))
        blobs = open_blobs(tmp_path / "store")
        plan = plan_run(task, [tmp_path / "agent.yaml"], blobs, settings=Settings(trials=1, allow_host_shell=True))
        (tried,) = run_all(Run.create(blobs, plan))
    shutil.rmtree(tmp_path / "store/archives")
    assert server.refusals == []
    return tried, server.requests


def passes_with_no_route_out(request):
    """Where this process has a network, runs the test again in one that has only loopback. Says whether it did."""
    peer("codex")
    if [name for _, name in socket.if_nameindex()] == ["lo"]:
        return False
    if not shutil.which("unshare") or subprocess.run([*LOOPBACK_ONLY, "true"]).returncode:
        pytest.skip("needs `unshare` and `ip`, and the right to make a network namespace")
    command = [*LOOPBACK_ONLY, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", request.node.nodeid]
    done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout + done.stderr
    return True


def test_codex_finishes_a_shipped_task_and_its_commands_are_evidence(tmp_path, request):
    if passes_with_no_route_out(request):
        return
    task = STARTER / "coding/code-fix-slug"
    reference = reference_of(task)
    commands = [step["args"]["command"] for step in reference["steps"]]
    turns = [Turn(calls=[Call("exec_command", {"cmd": command})], reasoning="Next.") for command in commands]
    tried, requests = codex_tries(tmp_path, task, *turns, Turn(reference["answer"]))
    assert tried.outcome == ("pass", "finished", None), tried.record.cause or tried.record.reason
    assert [(call.tool, call.arguments["cmd"]) for call in tried.evidence.calls] == [("shell", c) for c in commands]
    assert tried.results == requests[-1].results
    assert "Process exited with code 0" in tried.results[-1]
    assert tried.evidence.answer == reference["answer"]
    assert tried.record.usage.model_calls == len(commands) + 1


def test_codex_uses_a_tasks_own_tools_over_two_turns(tmp_path, request):
    if passes_with_no_route_out(request):
        return
    task = STARTER / "bookings/booking-after-a-question"
    reference = reference_of(task)
    turns = [
        Turn(calls=[Call(step["tool"], step["args"], namespace="mcp__task")]) if "tool" in step else Turn(step["say"])
        for step in reference["steps"]
    ]
    tried, _ = codex_tries(tmp_path, task, *turns, Turn(reference["answer"]))
    assert tried.outcome == ("pass", "finished", None), tried.record.cause or tried.record.reason
    assert [call.tool for call in tried.evidence.calls] == [s["tool"] for s in reference["steps"] if "tool" in s]


def test_the_scripts_that_codex_takes_from_openais_own_models_are_evidence(tmp_path, request):
    if passes_with_no_route_out(request):
        return
    spec = {"instruction": "Make done.", "outcome": [{"command": "test -e done"}]}
    task = write(tmp_path / "task", {"task.yaml": spec})
    script = 'text(await tools.exec_command({cmd: "touch done; echo made"}))'
    turns = Turn(calls=[Call("exec", script, custom=True)], reasoning="First the file."), Turn("Done.")
    tried, requests = codex_tries(tmp_path, task, *turns, model="gpt-6-sol")
    assert tried.outcome == ("pass", "finished", None), tried.record.cause or tried.record.reason
    (call,) = tried.evidence.calls
    assert (call.tool, call.arguments, tried.evidence.calls_seen) == (
        "shell",
        {"input": script, "command": script},
        True,
    )
    assert "made" in call.result
    assert requests[0].headers["x-openai-internal-codex-responses-lite"] == "true"
