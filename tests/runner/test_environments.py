"""Users, approvals, permissions, the clock, injected faults and services."""

import pytest
from support.attempts import attempt, planned, run_all, shell
from support.model_server import in_turn, model_server, says, turn

TOOLS = """
from typing import Literal

def whoami(context) -> str:
    return f"{context.user} {context.now:%F}"

def read(document: str, context) -> str:
    if not context.can(f"read:{document}"):
        raise PermissionError("not yours")
    return "text"

def pay(amount: int, currency: Literal["KRW", "USD"] = "KRW", *, context) -> dict:
    return {"paid": amount, "approved": context.approved("pay")}
"""


def steps(*calls):
    return {"steps": [{"tool": tool, "args": args} for tool, args in calls]}


def test_tools_see_the_user_the_fixed_clock_and_approvals_and_each_decision_is_a_span(tmp_path, where):
    user = {"id": "u1", "permissions": "read:a", "approvals": {"pay": "grant", "delete": "refuse"}}
    script = steps(
        ("whoami", {}),
        *(("read", {"document": name}) for name in "ab"),
        ("pay", {"amount": 1}),
        *(("ask_approval", {"action": action}) for action in ("delete", "pay")),
        ("pay", {"amount": 2}),
    )
    task = {"user": user, "environment": {"clock": "2026-03-01T09:00:00+09:00"}}
    tried = attempt(tmp_path, task, script, files={"tools.py": TOOLS}, **where)
    assert tried.results == [
        *("u1 2026-03-01", "text", "not yours", '{"paid": 1, "approved": false}'),
        *("The user refused: delete", "The user approved: pay", '{"paid": 2, "approved": true}'),
    ]
    assert tried.evidence.calls[2].error == "denied" and tried.record.usage.interventions == 2
    names = [span["name"] for span in tried.spans]
    assert (names.count("permission"), names.count("approval")) == (2, 2)


def test_arguments_are_held_to_the_functions_types(tmp_path):
    script = steps(("pay", {"amount": "1"}), ("pay", {"amount": 1, "currency": "EUR"}), ("pay", {}), ("pya", {}))
    tried = attempt(tmp_path, script=script, files={"tools.py": TOOLS})
    assert [call.error for call in tried.evidence.calls] == [*["bad_arguments"] * 3, "unknown_tool"]


@pytest.mark.parametrize(
    ("fault", "first"),
    [({"error": "503"}, ("503", "failed")), ({"result": "[]"}, ("[]", None)), ({"delay_seconds": 9}, None)],
)
def test_an_injected_fault_hits_the_first_call_of_every_trial(tmp_path, fault, first):
    task = {"environment": {"faults": {"tool": "shell", **fault}}, "limits": {"tool_seconds": 1}}
    for tried in run_all(planned(tmp_path, task, shell("echo a", "echo b"), trials=2)):
        seen = [(call.result, call.error) for call in tried.evidence.calls]
        assert seen == [first or ("timed out after 1 s", "timeout"), ("b\n", None)]
        assert tried.record.tool_errors == ()


def test_each_trial_has_its_own_service(tmp_path, where):
    service = {"name": "api", "command": 'cd "$SERVICES"; exec python3 -m http.server $PORT -b 127.0.0.1', "port": 8080}
    fetch = "python3 -c \"import urllib.request as r; print(r.urlopen('$API_URL/hello').read().decode())\""
    task = {"environment": {"services": service}, "outcome": {"command": fetch, "output": "hi"}}
    run = planned(tmp_path, task, shell(fetch), files={"services/hello": "hi"}, trials=2, **where)
    assert [(tried.results, tried.outcome[0]) for tried in run_all(run)] == [(["hi\n"], "pass")] * 2


def test_a_service_that_does_not_start_is_the_tasks_fault(tmp_path):
    tried = attempt(tmp_path, {"environment": {"services": {"name": "api", "command": "echo no; exit 3", "port": 80}}})
    assert tried.outcome == ("undetermined", "bad_initial_state", "task")
    assert "exited with status 3: no" in tried.record.cause


def test_scripted_turns_come_first_and_then_a_model_plays_the_user(tmp_path):
    task = {"user": {"turns": "Second.", "persona": "You want a refund."}}
    user = in_turn(None, None, says("Third."), says("[END]"))
    with model_server(lambda r: says(f"reply {turn(r)}")) as agent, model_server(user) as person:
        models = {"agent": {"base_url": agent.url, "model": "m"}, "user_model": {"base_url": person.url, "model": "u"}}
        tried = attempt(tmp_path, task, **models)
    said = [event.text for event in tried.evidence.transcript]
    assert said == ["Make done.", "reply 0", "Second.", "reply 1", "Third.", "reply 2"]
    assert tried.record.usage.model_calls == 3


def test_a_user_model_that_fails_is_never_the_agents_fault(tmp_path):
    with model_server(lambda _: says("Hello")) as agent, model_server(lambda _: (400, "context length")) as person:
        models = {"agent": {"base_url": agent.url, "model": "m"}, "user_model": {"base_url": person.url, "model": "u"}}
        tried = attempt(tmp_path, {"user": {"persona": "Ask."}}, **models)
    assert tried.outcome == ("undetermined", "user_model_down", "infrastructure")
