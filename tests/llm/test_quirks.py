"""Servers that refuse what they sent, fail once, or quote the conversation in an error."""

import asyncio
import json
import threading
import time

import pytest
from support.attempts import planned, run_all
from support.strict import Call, Raw, Turn, in_turn, strict_server

from trialyard.core.agent import Endpoint
from trialyard.core.errors import InputError
from trialyard.llm.client import GREETING, ModelClient, RequestFailed
from trialyard.llm.failures import FaultKind, classify, http_failure
from trialyard.llm.openai_chat import ChatCompletions
from trialyard.llm.types import Request, TextMessage, ToolSpec
from trialyard.workflows.preflight import check_models


def error(message, **fields):
    return {"error": {"message": message, **fields}}


def completion(message):
    return {"choices": [{"message": {"role": "assistant", **message}, "finish_reason": "stop"}]}


def talk(script, conversation, **settings):
    """Runs `conversation(client)` against a scripted server, and returns the bodies that the server was sent."""

    async def converse(client):
        try:
            await conversation(client)
        finally:
            await client.close()

    bodies = []

    def answer(request):
        bodies.append(request.body)
        return script(request.body)

    with strict_server("vllm", answer, answers_preflight=False) as server:
        asyncio.run(converse(ModelClient(Endpoint.model_validate(server.endpoint | settings))))
    return bodies


@pytest.mark.parametrize(
    ("status", "body", "fault"),
    [
        (500, {"error": """error parsing tool call: raw='{"note": "insufficient balance'"""}, FaultKind.MALFORMED_CALL),
        (500, error("Failed to parse input at pos 9: <tool_call>raise the rate limit"), FaultKind.MALFORMED_CALL),
        (400, error("1 validation error: {'loc': ('body',), 'input': 'What is a context window?'}"), FaultKind.REFUSED),
        (403, "<!DOCTYPE html><title>Blocked by the content filter</title>", FaultKind.REFUSED),
        (400, error("Invalid Responses API request", code="invalid_prompt"), FaultKind.REFUSED),
        (400, error("Invalid prompt: your prompt was flagged", code="invalid_prompt"), FaultKind.FILTERED),
        (400, error("Not allowed", code="cyber_policy"), FaultKind.FILTERED),
        (429, error("Over quota, see /error-code#token-limit", code="insufficient_quota"), FaultKind.RATE_LIMIT),
        (200, error("Request too large for gpt-5 on tokens per min", code="rate_limit_exceeded"), FaultKind.REFUSED),
        (500, error("Error: Jinja Exception: Conversation roles must alternate"), FaultKind.REFUSED),
        (200, error("Input length (900 tokens) exceeds the maximum allowed length", code=400), FaultKind.OVERFLOW),
        (400, error("max_tokens must be at least 1, got -128."), FaultKind.OVERFLOW),
    ],
)
def test_a_reply_is_read_by_its_cause_and_not_by_what_it_quotes(status, body, fault):
    assert classify(http_failure(status, body)) is fault


@pytest.mark.parametrize("indexed", [True, False])
@pytest.mark.parametrize("repeats_text", [True, False])
def test_claudes_thinking_goes_back_through_litellm_in_whole_signed_blocks(indexed, repeats_text):
    api = ChatCompletions()
    accumulator = api.accumulator()
    for number in range(2):
        block = {"type": "thinking", "index": number} if indexed else {"type": "thinking"}
        signed = {"thinking": "One, two." if repeats_text else "", "signature": f"s{number}"}
        for piece in ({"thinking": "One, "}, {"thinking": "two."}, signed):
            accumulator.feed({"choices": [{"delta": {"thinking_blocks": [block | piece]}}]})
    accumulator.feed({"choices": [{"delta": {"content": "Three."}, "finish_reason": "stop"}]})
    (message,) = api.decode(accumulator.finish()).turn
    assert message["thinking_blocks"] == [
        {"type": "thinking", "thinking": "One, two.", "signature": signature} for signature in ("s0", "s1")
    ]


@pytest.mark.parametrize(
    ("sent", "refusal", "taken"),
    [
        ({"content": "Hi", "channel": "final"}, "property 'channel' is unsupported", {"content": "Hi"}),
        (
            {"content": ""},
            "the message at position 1 with role 'assistant' must not be empty",
            {"content": "(nothing)"},
        ),
    ],
)
def test_a_turn_that_its_own_server_refuses_goes_back_in_a_form_that_it_takes(sent, refusal, taken):
    def script(body):
        is_refused = {"role": "assistant", **sent} in body["messages"]
        return Raw(400, error(refusal)) if is_refused else Raw(200, completion(sent))

    async def conversation(client):
        first = await client.chat(Request(GREETING))
        await client.chat(Request([*GREETING, first.reply, TextMessage("user", "Go on.")]))

    assert talk(script, conversation)[-1]["messages"][1] == {"role": "assistant", **taken}


def test_one_stray_refusal_costs_later_requests_neither_their_seed_nor_their_token_counts():
    replies = iter([Turn("OK"), Raw(400, error("Provider returned error"))])

    async def conversation(client):
        for _ in range(3):
            await client.send(client.endpoint.base_url[0], Request(GREETING, seed=5), 60)

    last = talk(lambda _: next(replies, Turn("OK")), conversation)[-1]
    assert (last.get("seed"), last.get("stream_options")) == (5, {"include_usage": True})


def test_one_trials_refusal_does_not_stop_a_run_whose_settings_need_tools():
    def script(body):
        if "tools" not in body:
            return Raw(400, error("'parallel_tool_calls' is only allowed when 'tools' are specified."))
        return Raw(400, error("No.")) if "odd" in json.dumps(body["messages"]) else Turn("OK")

    async def conversation(client):
        with pytest.raises(RequestFailed, match=r"No\."):
            await client.chat(Request([TextMessage("user", "odd")], tools=[ToolSpec("f", "F.", {"type": "object"})]))

    talk(script, conversation, extra_body={"parallel_tool_calls": False})


def test_a_filter_that_refuses_the_system_prompt_stops_the_run_before_it_starts(tmp_path):
    script = in_turn(Raw(400, error("The prompt triggered the policy", code="content_filter")))
    with strict_server("openai", script, answers_preflight=False) as server, pytest.raises(InputError, match="policy"):
        check_models(planned(tmp_path, agent=server.endpoint).plan)


def test_a_key_in_extra_body_is_filled_in_as_the_request_is_sent(monkeypatch):
    monkeypatch.setenv("GATEWAY_KEY", "gateway-key-1")
    (body,) = talk(
        lambda _: Turn("OK"), lambda client: client.chat(Request(GREETING)), extra_body={"user": "${GATEWAY_KEY}"}
    )
    assert body["user"] == "gateway-key-1"


IMPATIENT_HARNESS = """
import json, os, time, urllib.request
def ask(words, seconds):
    tools = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]
    body = json.dumps({"messages": [{"role": "user", "content": words}], "tools": tools}).encode()
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, seconds).read()
try:
    ask("slow", 0.2)
except OSError:
    time.sleep(0.4)
ask("again", 60)
"""


def test_a_call_in_a_reply_that_the_harness_hung_up_on_is_no_evidence(tmp_path):
    asked_again = threading.Event()

    def script(request):
        if request.user == ["slow"]:
            asked_again.wait(60)
            return Turn(calls=[Call("bash", {"command": "rm -r data"})])
        asked_again.set()
        time.sleep(0.5)
        return Turn("Done.")

    with strict_server("vllm", script) as server:
        agent = {"command": "python3 $HARNESS/h.py", "files": "h", "endpoint": server.endpoint}
        (tried,) = run_all(planned(tmp_path, agent=agent, files={"h/h.py": IMPATIENT_HARNESS}))
    assert (tried.evidence.answer, tried.record.usage.output_tokens) == ("Done.", 10)
    assert "rm -r data" not in tried.evidence.model_dump_json()
