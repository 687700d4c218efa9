import json

import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from support.attempts import attempt
from support.model_server import in_turn, message, model_server

THOUGHT = {"type": "thinking", "thinking": "Touch it.", "signature": "signed"}


def agent(server, **fields):
    return {"kind": "anthropic", "base_url": server.url, "model": "m", **fields}


def test_it_speaks_the_messages_api_and_replays_signed_thinking(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "a-long-secret-key")
    with model_server(
        in_turn(message(THOUGHT, ("shell", {"command": "touch done; echo hi"})), message("Done."))
    ) as server:
        tried = attempt(tmp_path, agent=agent(server, system="Be brief.", api_key_env="KEY"))
    last = server.requests[-1]
    headers = last.pop("headers")
    assert (server.paths, headers["x-api-key"], "Authorization" in headers) == (
        {"/v1/messages"},
        "a-long-secret-key",
        False,
    )
    assert MessageCreateParamsNonStreaming.__annotations__.keys() >= last.keys() >= {"max_tokens", "system", "tools"}
    assert last["messages"][1]["content"][0] == THOUGHT
    assert last["messages"][2]["content"] == [{"type": "tool_result", "tool_use_id": "t1", "content": "hi\n"}]
    assert (tried.outcome[0], tried.evidence.answer, tried.record.usage.tokens) == ("pass", "Done.", 30)


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ((529, "overloaded_error"), ("undetermined", "model_down", "infrastructure")),
        ((400, "prompt is too long: 210000 tokens > 200000 maximum"), ("fail", "context_overflow", "agent")),
    ],
)
def test_its_errors_are_blamed_rightly(tmp_path, reply, outcome):
    with model_server(lambda _: reply) as server:
        assert attempt(tmp_path, agent=agent(server, retries=0)).outcome == outcome


def test_it_can_be_the_judge(tmp_path):
    ruling = json.dumps({"quote": "Make done.", "reason": "It is rude.", "verdict": "fail"})
    with model_server(lambda _: message(ruling)) as server:
        tried = attempt(tmp_path, {"outcome": [{"judge": "It is polite."}]}, judge=agent(server))
    assert tried.outcome[0] == "fail" and "It is rude." in tried.record.reason
    assert server.requests[0]["output_config"]["format"]["schema"]["required"] == ["quote", "reason", "verdict"]
