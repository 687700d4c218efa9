"""The tool loop against a scripted model server."""

import json
import time

import pytest
from support.attempts import attempt, planned, run_all
from support.model_server import calls, in_turn, model_server, says, turn

from trialyard.core.errors import InputError
from trialyard.llm import client
from trialyard.workflows.preflight import check_models

TOUCH = calls("shell", {"command": "touch done"})
DOWN = ("undetermined", "model_down", "infrastructure")


@pytest.fixture(autouse=True)
def quick_backoff(monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.01)


def against(tmp_path, answer, task=None, *, healthy=True, files=None, **agent):
    with model_server(answer, healthy=healthy) as server:
        spec = {"base_url": server.url, "model": "m", **agent}
        return attempt(tmp_path, task, agent=spec, files=files), server.requests


def test_it_sends_its_settings_and_counts_tokens_and_cost(tmp_path, monkeypatch):
    monkeypatch.setenv("LLM_KEY", "key-123456")
    settings = {"system": "Be brief.", "skills": "skill.md", "sampling": {"temperature": 0.2}, "api_key_env": "LLM_KEY"}
    settings |= {"extra_body": {"top_k": 5}, "prices": {"input": 1e5, "output": 1e6}}
    tried, (first, second) = against(tmp_path, in_turn(TOUCH, says("Ok")), files={"skill.md": "Touch."}, **settings)
    assert tried.outcome == ("pass", "finished", None)
    assert first["messages"][0] == {"role": "system", "content": "Be brief.\n\nTouch."}
    assert (first["temperature"], first["top_k"], first["headers"]["Authorization"]) == (0.2, 5, "Bearer key-123456")
    assert second["messages"][-1] == {"role": "tool", "tool_call_id": "t1", "content": ""}
    usage = tried.record.usage
    assert (usage.input_tokens, usage.output_tokens, usage.cost, usage.model_calls) == (20, 10, 12, 2)


def test_a_context_overflow_is_graded_and_never_retried(tmp_path):
    overflow = (400, {"error": {"message": "This model's maximum context length is 4096 tokens"}})
    tried, requests = against(tmp_path, in_turn(TOUCH, TOUCH, overflow))
    assert (tried.outcome, len(requests)) == (("pass", "context_overflow", None), 3)


@pytest.mark.parametrize("failure", [(500, "boom"), (200, "<html>")])
def test_a_server_that_fails_a_probe_too_is_infrastructure(tmp_path, failure):
    assert against(tmp_path, lambda _: failure, healthy=False, retries=1)[0].outcome == DOWN


def test_a_probe_that_works_does_not_make_a_servers_error_the_agents(tmp_path):
    assert against(tmp_path, lambda _: (500, "boom"), retries=1)[0].outcome == DOWN


def test_failed_requests_are_off_the_agents_clock(tmp_path):
    failures = [(503, "busy")] * 3

    def answer(request):
        if failures:
            time.sleep(0.5)
            return failures.pop()
        return in_turn(TOUCH, says("Ok"))(request)

    assert against(tmp_path, answer, {"limits": {"seconds": 1}})[0].outcome == ("pass", "finished", None)


@pytest.mark.parametrize(("limit", "stop"), [({"tokens": 40}, "token_limit"), ({"cost": 2e-5}, "cost_limit")])
def test_a_limit_on_spending_stops_the_loop(tmp_path, limit, stop):
    tried, requests = against(tmp_path, lambda _: TOUCH, {"limits": limit}, prices={"input": 1})
    assert (tried.outcome, len(requests)) == (("pass", stop, None), 3)


def test_broken_arguments_do_not_poison_the_conversation(tmp_path):
    def answer(request):
        for message in request["messages"]:
            for call in message.get("tool_calls", ()):
                json.loads(call["function"]["arguments"])
        return in_turn(calls("shell", '{"command": "tou'), TOUCH, says("Ok"))(request)

    tried, requests = against(tmp_path, answer)
    assert tried.outcome[0] == "pass"
    assert tried.evidence.calls[0].raw_arguments == '{"command": "tou'
    assert "not a JSON object" in requests[1]["messages"][-1]["content"]


def test_arguments_may_come_as_an_object(tmp_path):
    as_object = says(None, tool_calls=[{"function": {"name": "shell", "arguments": {"command": "touch done"}}}])
    assert against(tmp_path, in_turn(as_object, says("Ok")))[0].outcome[0] == "pass"


def test_a_call_that_comes_as_text_is_flagged(tmp_path):
    text = '<tool_call>{"name": "shell", "arguments": {"command": "touch done"}}</tool_call>'
    assert against(tmp_path, lambda _: says(text))[0].record.flags == ("tool_call_as_text",)


def test_a_server_that_drops_the_prompt_is_flagged(tmp_path):
    replies = [calls("shell", {"command": "true"}, prompt_tokens=4000), says("Ok", prompt_tokens=2000)]
    assert against(tmp_path, in_turn(*replies))[0].record.flags == ("prompt_dropped",)
    assert against(tmp_path, in_turn(TOUCH, says("Ok")))[0].record.flags == ()


def test_each_repeat_has_its_own_seed_though_the_agent_file_has_one(tmp_path):
    with model_server(lambda request: says(str(request["seed"]))) as server:
        agent = {"base_url": server.url, "model": "m", "sampling": {"seed": 7}}
        answers = [[t.evidence.answer for t in run_all(planned(tmp_path, agent=agent, trials=5))] for _ in range(2)]
    assert answers[0] == answers[1] and len(set(answers[0])) == 5


def test_a_model_that_does_not_exist_stops_the_run_before_it_starts(tmp_path):
    with model_server(lambda _: (404, "no such model"), healthy=False) as server:
        run = planned(tmp_path, agent={"base_url": server.url, "model": "m"})
        with pytest.raises(InputError, match="no such model"):
            check_models(run.plan)


def test_a_server_with_no_tool_parser_is_warned_of_before_the_run(tmp_path, caplog):
    with model_server(lambda request: says(f"ping {turn(request)}"), healthy=False) as server:
        check_models(planned(tmp_path, agent={"base_url": server.url, "model": "m"}).plan)
    assert "tool-call parser" in caplog.text
