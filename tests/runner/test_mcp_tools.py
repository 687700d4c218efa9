import subprocess
import sys

import pytest
from support.attempts import attempt, shell, write
from support.drills import free_port, wait_until
from support.model_server import model_server

from trialyard.core.errors import InputError
from trialyard.runner.guest.services import listens

OFFICIAL = """
import os, pathlib, sys
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
server = MCPServer("notes", version="1.2")
@server.tool()
def note(name: str) -> str:
    pathlib.Path(name).touch(exist_ok=False)
    return "noted"
@server.tool()
def refuse() -> str:
    raise ToolError("not today")
@server.tool()
def crash() -> str:
    os._exit(9)
server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
"""
# The test image has no SDK, so this one speaks the protocol itself.
PLAIN = """
import json, os, sys
open("pid", "w").write(str(os.getpid()))
print("starting", flush=True)
for request in filter(lambda message: "id" in message, map(json.loads, sys.stdin)):
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "p", "version": "3"}},
        "tools/list": {"tools": [{"name": "note", "inputSchema": {
            "$schema": "http://json-schema.org/draft-07/schema#", "type": "object",
            "properties": {"name": {"items": [{"type": "string"}]}}}}]},
        "tools/call": {"content": [{"type": "text", "text": "noted"}]},
    }.get(request["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""
NOTE = {"tool": "note", "args": {"name": "done"}}
STDIO = {"environment": {"mcp": {"name": "notes", "command": "exec python3 $SERVICES/s.py"}}}


def test_a_stdio_server_works_in_the_sandbox_and_its_version_is_recorded(tmp_path):
    steps = {"steps": [NOTE, NOTE, {"tool": "note", "args": {"name": 1}}]}
    tried = attempt(tmp_path, STDIO, steps, files={"services/s.py": OFFICIAL})
    assert (tried.outcome[0], tried.record.place.versions) == ("pass", ("notes: notes 1.2",))
    assert [call.error for call in tried.evidence.calls] == [None, "failed", "bad_arguments"]
    assert [call.crashed for call in tried.evidence.calls] == [False, True, False]


def test_a_refusal_is_the_agents_to_handle_and_a_server_that_dies_is_the_tasks_fault(tmp_path):
    steps = {"steps": [{"tool": "refuse"}, {"tool": "crash"}, NOTE]}
    tried = attempt(tmp_path, STDIO, steps, files={"services/s.py": OFFICIAL})
    assert tried.outcome == ("undetermined", "finished", "task")
    assert [(call.error, call.crashed) for call in tried.evidence.calls] == [("failed", False), *[("failed", True)] * 2]


def test_a_stdio_server_that_the_agent_kills_is_the_agents_fault(tmp_path, where):
    steps = {"steps": [NOTE, *shell("kill -9 $(cat pid)")["steps"], NOTE]}
    tried = attempt(tmp_path, STDIO, steps, files={"services/s.py": PLAIN}, **where)
    assert (tried.results[0], tried.outcome) == ("noted", ("fail", "sandbox_died", "agent"))


def test_a_stdio_server_that_does_not_start_is_the_tasks_fault(tmp_path):
    tried = attempt(tmp_path, STDIO, files={"services/s.py": "import absent"})
    assert tried.outcome == ("undetermined", "tool_bug", "task") and "absent" in tried.record.cause


def test_a_shared_servers_outage_is_infrastructure(tmp_path):
    port = free_port()
    task = {
        "environment": {"mcp": {"name": "wiki", "url": f"http://127.0.0.1:{port}/mcp"}},
        "outcome": [{"called": "note"}],
    }
    with subprocess.Popen([sys.executable, "s.py", str(port)], cwd=write(tmp_path, {"s.py": OFFICIAL})) as server:
        try:
            wait_until(lambda: listens(port))
            up, falling, down = (attempt(tmp_path, task, {"steps": [step]}) for step in (NOTE, {"tool": "crash"}, NOTE))
        finally:
            server.kill()
    assert (up.outcome[0], up.results, up.record.place.versions) == ("pass", ["noted"], ("wiki: notes 1.2",))
    assert falling.outcome == down.outcome == ("undetermined", "service_down", "infrastructure")
    assert down.record.place.services == ("wiki",)


def test_a_service_of_the_task_is_called_from_the_sandbox_and_its_death_is_not_infrastructure(tmp_path):
    port = free_port()
    environment = {
        "services": {
            "name": "notes",
            "command": f"exec python3 $SERVICES/s.py {port}",
            "ready": f": < /dev/tcp/127.0.0.1/{port}",
        },
        "mcp": {"name": "notes", "url": f"http://127.0.0.1:{port}/mcp", "from_sandbox": True},
    }
    steps = {"steps": [{"tool": "note", "args": {"name": "other"}}, {"tool": "crash"}]}
    tried = attempt(tmp_path, {"environment": environment}, steps, files={"services/s.py": OFFICIAL})
    assert (tried.results[0], tried.outcome) == ("noted", ("undetermined", "finished", "task"))
    assert tried.record.place.services == ()


def test_two_tools_of_one_name_are_refused(tmp_path):
    with pytest.raises(InputError, match="two tools named 'note'"):
        attempt(tmp_path, STDIO, files={"services/s.py": PLAIN, "tools.py": "def note(): pass"})


def test_a_stdio_server_alone_is_given_its_secrets_and_they_are_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("WIKI_TOKEN", "FAKEvalue0123")
    task = {"environment": {"mcp": STDIO["environment"]["mcp"] | {"secrets": "WIKI_TOKEN"}}}
    steps = {"steps": [NOTE, *shell("echo [$WIKI_TOKEN]")["steps"]]}
    echoes_it = PLAIN.replace('"noted"', 'os.environ["WIKI_TOKEN"]')
    assert attempt(tmp_path, task, steps, files={"services/s.py": echoes_it}).results == ["[credential]", "[]\n"]


def test_a_variable_in_a_shared_servers_address_is_sent_and_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("WIKI_KEY", "FAKE/value0123")
    with model_server(lambda _: (401, "no")) as server:
        tried = attempt(tmp_path, {"environment": {"mcp": {"name": "wiki", "url": server.url + "?key=${WIKI_KEY}"}}})
    assert server.paths == {"/v1?key=FAKE%2Fvalue0123"}
    assert "FAKE" not in tried.run.plan.model_dump_json() + tried.record.model_dump_json()
