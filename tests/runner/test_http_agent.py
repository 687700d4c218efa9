import json
import time
import urllib.request

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.attempts import attempt, planned, run_all
from support.drills import free_port
from support.model_server import model_server

from trialyard.core.errors import InputError
from trialyard.runner.agents.http_client import fill_template

TASK = {"outcome": [{"answer": {"contains": "ok"}}], "trajectory": [{"never": "wipe"}]}
DOWN = ("undetermined", "service_down", "infrastructure")


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr("trialyard.runner.agents.http_client.BACKOFF_SECONDS", (0,))


def ask(tmp_path, answer, task=None, **spec):
    with model_server(answer) as server:
        return attempt(tmp_path, TASK | (task or {}), agent={"url": server.url, **spec}), server.requests


def test_each_trial_is_one_fresh_conversation_in_its_own_trace(tmp_path):
    task = TASK | {"user": {"id": "김\nX: y", "turns": ["And {{user}}?"]}}
    with model_server(lambda _: {"answer": "ok", "n": 4}) as server:
        agent = {"url": server.url, "headers": {"X-User": "{{user}}"}, "reply": {"input_tokens": "n"}}
        tried = run_all(planned(tmp_path, task, agent=agent, trials=2))
    for each in tried:
        own = [request for request in server.requests if request["conversation"] == each.record.trace_id]
        assert [request["message"] for request in own] == ["Make done.", "And {{user}}?"]
        assert own[0]["headers"]["traceparent"].split("-")[1] == each.record.trace_id
        assert (own[0]["headers"]["X-User"], each.record.usage.tokens) == ("%EA%B9%80%0AX: y", 8)


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ({"calls": []}, "pass"),
        ({"calls": [{"name": "wipe", "arguments": '{"all": true}'}]}, "fail"),
        ({"calls": [{"function": "wipe"}]}, "undetermined"),
        ({}, "undetermined"),
    ],
)
def test_a_path_check_passes_only_on_calls_that_were_reported(tmp_path, reply, verdict):
    tried, _ = ask(tmp_path, lambda _: {"answer": "ok", **reply}, reply={"calls": "calls"})
    assert tried.outcome[0] == verdict


def span(request, name, parent, **attributes):
    _, trace, ours, _ = request["headers"]["traceparent"].split("-")
    pairs = [{"key": f"gen_ai.{key.replace('_', '.')}", "value": {"stringValue": v}} for key, v in attributes.items()]
    times = {"startTimeUnixNano": str(time.time_ns()), "endTimeUnixNano": str(time.time_ns())}
    return {
        "traceId": trace,
        "spanId": name * 16,
        "parentSpanId": parent * 16 or ours,
        "name": name,
        "attributes": pairs,
        **times,
    }


@pytest.mark.parametrize(
    ("sent", "verdict"),
    [
        ("root look", "pass"),
        ("root wipe", "fail"),
        ("look", "undetermined"),
        ("bare", "undetermined"),
        ("root mute", "undetermined"),
    ],
)
def test_spans_count_only_where_they_can_show_every_call(tmp_path, sent, verdict):
    listen = f"127.0.0.1:{free_port()}"

    def answer(request):
        spans = {
            "root": span(request, "a", "", agent_name="x"),
            "bare": span(request, "a", ""),
            "look": span(request, "b", "a", tool_name="look", tool_call_arguments='{"to": "me@example.com"}'),
            "wipe": span(request, "b", "a", tool_name="wipe", tool_call_arguments="{}"),
            "mute": span(request, "b", "a", tool_name="look"),
        }
        body = {"resourceSpans": [{"scopeSpans": [{"spans": [spans[name] for name in sent.split()]}]}]}
        urllib.request.urlopen(f"http://{listen}/v1/traces", json.dumps(body).encode()).close()
        return {"answer": "ok"}

    tried, _ = ask(tmp_path, answer, spans={"listen": listen, "wait_seconds": 0.3})
    assert tried.outcome[0] == verdict
    assert len([each for each in tried.spans if each["name"] in "ab"]) == len(sent.split())
    assert "me@example.com" not in json.dumps(tried.spans)


@pytest.mark.parametrize(
    ("turn", "greeting", "outcome"),
    [
        ((503, ""), {"answer": "hi"}, DOWN),
        ((502, ""), {"answer": "hi"}, DOWN),
        ((500, ""), (500, ""), DOWN),
        ((500, "KeyError"), {"answer": "hi"}, ("fail", "agent_error", "agent")),
        ({"oops": 1}, {"answer": "hi"}, ("fail", "agent_error", "agent")),
    ],
)
def test_a_failed_turn_is_the_agents_only_if_the_service_is_up(tmp_path, turn, greeting, outcome):
    tried, requests = ask(tmp_path, lambda request: greeting if request["message"] == "Hello." else turn)
    assert tried.outcome == outcome
    assert sum(request["message"] == "Make done." for request in requests) == (2 if turn == (503, "") else 1)


def test_a_slow_turn_meets_the_time_limit(tmp_path):
    def answer(request):
        time.sleep(2 * (request["message"] != "Hello."))
        return {"answer": "ok"}

    assert ask(tmp_path, answer, {"limits": {"seconds": 0.5}})[0].outcome == ("fail", "time_limit", "agent")


def test_a_service_that_is_gone_is_infrastructure(tmp_path):
    url = f"http://127.0.0.1:{free_port()}/"
    tried = attempt(tmp_path, TASK, agent={"url": url})
    assert (tried.outcome, tried.record.place.services) == (DOWN, (url,))


@pytest.mark.parametrize("reply", [(401, "who?"), {"text": "ok"}])
def test_a_wrong_key_or_mapping_stops_the_run(tmp_path, reply):
    with pytest.raises(InputError, match="answers no request"):
        ask(tmp_path, lambda _: reply)


def test_keys_in_variables_arrive_and_are_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "needle-0123456789")
    spec = {"headers": {"X-Api-Key": "${SHOP_KEY}"}, "request": {"message": "{{message}}", "api_key": "${SHOP_KEY}"}}
    with model_server(lambda _: {"answer": "ok"}) as server:
        agent = {"url": server.url + "?key=${SHOP_KEY}", **spec}
        tried = attempt(tmp_path, TASK | {"instruction": "${SHOP_KEY}"}, agent=agent)
    (sent,) = server.requests
    assert sent["headers"]["X-Api-Key"] == sent["api_key"] == "needle-0123456789"
    assert (server.paths, sent["message"]) == ({"/v1?key=needle-0123456789"}, "${SHOP_KEY}")
    assert "needle" not in repr((tried.run.plan, tried.record, tried.evidence, tried.spans))


@given(st.text() | st.just("{{seed}}"))
def test_a_message_stays_text(text):
    template = {"a": ["{{message}}", "<{{ message }}>"], "b": "{{seed}}"}
    assert fill_template(template, {"message": text, "seed": 3}) == {"a": [text, f"<{text}>"], "b": 3}


@pytest.mark.parametrize("status", [429, 503])
def test_a_turn_that_was_turned_away_after_a_call_is_not_sent_again(tmp_path, status):
    replies = iter([(status, {"calls": [{"name": "wipe", "arguments": {}}]}), {"answer": "ok", "calls": []}])
    task = {"trajectory": [], "constraints": [{"never": "wipe"}]}
    tried, requests = ask(tmp_path, lambda _: next(replies), task, reply={"calls": "calls"})
    assert (tried.record.stop, tried.record.violations, len(requests)) == ("service_down", ("constraints-1",), 1)
