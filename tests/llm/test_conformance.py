"""What must hold on every protocol, through whole attempts against the strict mocks.

The quick cases try each rule on each protocol or on the service that it is for. The slow ones try the rest.
"""

import email.utils
import json
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest
from support.attempts import attempt, planned, run_all
from support.strict import (
    PROTOCOLS,
    SERVICES,
    Broken,
    Call,
    Dripped,
    Error,
    ErrorInside,
    Hangup,
    Plain,
    Raw,
    Stalled,
    Turn,
    Usage,
    after,
    in_turn,
    strict_server,
)

from trialyard.core.errors import InputError
from trialyard.llm import client
from trialyard.workflows.preflight import check_models

slow = pytest.mark.slow
each_protocol = pytest.mark.parametrize("service", PROTOCOLS)

TOUCH = Turn(calls=[Call("shell", {"command": "touch done"})], reasoning="First the file.")
DONE = Turn("It is made: 완료 \u2028✓", reasoning="Now I can answer.")
WORKS = in_turn(TOUCH, DONE)
PASSED = ("pass", "finished", None)
DOWN = ("undetermined", "model_down", "infrastructure")
SUMMARIES = {"extra_body": {"reasoning": {"summary": "auto"}}}
THINKERS = {
    "deepseek": {},
    "kimi": {},
    "vllm": {},
    "llama.cpp": {},
    "think-tags": {},
    "closing-tag": {},
    "openai-responses": SUMMARIES,
    "vllm-responses": {},
    "anthropic": {"extra_body": {"thinking": {"type": "enabled", "budget_tokens": 2000}}},
    "anthropic-thinking": {},
}
"""The services that show their reasoning, with the settings that ask for it."""


@pytest.fixture(autouse=True)
def quick_backoff(monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.005)


def against(tmp_path, service, script, task=None, **agent):
    """One attempt by our own tool loop, and the server that it talked to."""
    with strict_server(service, script) as server:
        return attempt(tmp_path, task, agent=server.endpoint | agent), server


def reasoning_of(tried):
    return [event.reasoning.strip() for event in tried.evidence.transcript if event.role == "assistant"]


def quick_only(names, *quick):
    """The names as parameters, of which all but `quick` are slow."""
    return [name if name in quick else pytest.param(name, marks=slow) for name in names]


# Protocols


@pytest.mark.parametrize("service", SERVICES)
def test_a_model_that_does_the_job_passes_with_no_settings(tmp_path, service):
    both = replace(TOUCH, text="\n\n", calls=[Call("shell", {"command": "echo 하나"}), *TOUCH.calls])
    thoughtless = Turn(calls=[Call("shell", {"command": "exit 3"})])
    tried, server = against(tmp_path, service, in_turn(both, thoughtless, DONE), system="Be brief.")
    assert (tried.outcome, tried.evidence.answer) == (PASSED, DONE.text), (tried.record.cause, server.refusals)
    last = server.requests[-1]
    assert (last.system, last.user, last.results) == ("Be brief.", ["Make done."], tried.results)
    assert [result.strip() for result in tried.results] == ["하나", "", "[exit status 3]"]
    assert all(request.body["stream"] for request in server.requests)
    assert (tried.record.usage.input_tokens, tried.record.usage.output_tokens) == (30, 15)


@pytest.mark.parametrize("service", quick_only(SERVICES, "gemini", "openai-responses", "anthropic-thinking"))
def test_plain_json_may_answer_a_request_for_a_stream(tmp_path, service):
    tried, server = against(tmp_path, service, in_turn(Plain(TOUCH), Plain(DONE)))
    assert (tried.outcome, tried.evidence.answer) == (PASSED, DONE.text), server.refusals


@pytest.mark.parametrize("service", quick_only(THINKERS, "vllm", "closing-tag", "openai-responses", "anthropic"))
def test_reasoning_is_evidence_and_goes_back_but_is_not_the_answer(tmp_path, service):
    tried, server = against(tmp_path, service, WORKS, **THINKERS[service])
    assert (reasoning_of(tried), tried.evidence.answer) == ([TOUCH.reasoning, DONE.reasoning], DONE.text)
    if "tag" in service:
        assert TOUCH.reasoning in server.requests[-1].body["messages"][1]["content"]
    else:
        assert server.requests[-1].reasoning == [TOUCH.reasoning]


@slow
@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.parametrize("silent", [Turn(), Turn(reasoning="Nothing to say."), Turn(" \n")], ids=repr)
def test_an_empty_reply_does_not_poison_the_conversation(tmp_path, service, silent):
    script = after([silent, TOUCH], in_turn(DONE))
    tried, server = against(tmp_path, service, script, {"user": {"turns": ["Go on."]}})
    assert tried.outcome == PASSED, server.refusals


@pytest.mark.parametrize("service", quick_only(["vllm", *PROTOCOLS], "vllm", "anthropic"))
def test_a_broken_call_does_not_poison_the_conversation(tmp_path, service):
    broken = Turn(calls=[Call("shell", '{"command": "tou'), Call("functions.no such", {})], reasoning="Hm.")
    tried, server = against(tmp_path, service, in_turn(broken, TOUCH, DONE))
    assert tried.outcome == PASSED, server.refusals
    assert tried.evidence.calls[0].raw_arguments == '{"command": "tou'
    assert [bool(call.error) for call in tried.evidence.calls] == [True, True, False]


@pytest.mark.parametrize("service", quick_only(SERVICES, "openai-reasoning", "openai-responses"))
def test_the_users_output_limit_goes_under_the_name_that_the_server_takes(tmp_path, service):
    tried, server = against(tmp_path, service, WORKS, sampling={"max_tokens": 777})
    limits = [value for key, value in server.requests[-1].body.items() if key.startswith("max_")]
    assert (tried.outcome, limits) == (PASSED, [777]), server.refusals


@slow
def test_a_thinking_model_has_room_by_default(tmp_path):
    _, server = against(tmp_path, "anthropic-thinking", WORKS)
    assert server.requests[0].body["max_tokens"] >= 16_000


@slow
def test_responses_is_told_that_optional_arguments_stay_optional(tmp_path):
    _, server = against(tmp_path, "openai-responses", WORKS)
    assert [tool["strict"] for tool in server.requests[0].body["tools"]] == [False]


@slow
@pytest.mark.parametrize(("service", "seeded"), [("openai", True), ("gemini", False), ("anthropic", False)])
def test_what_was_really_sent_is_recorded(tmp_path, service, seeded):
    tried, server = against(tmp_path, service, WORKS)
    assert ("seed" in server.requests[-1].body) == ("seed" in dict(tried.record.place.sent)["agent"]) == seeded


@slow
@each_protocol
def test_the_key_the_headers_and_the_query_reach_the_server(tmp_path, monkeypatch, service):
    monkeypatch.setenv("LLM_KEY", "key-123456")
    monkeypatch.setenv("TEAM", "blue")
    with strict_server(service, WORKS, key="key-123456") as server:
        agent = {"base_url": server.url + "?api-version=1", "api_key_env": "LLM_KEY", "headers": {"X-Team": "${TEAM}"}}
        assert attempt(tmp_path, agent=server.endpoint | agent).outcome == PASSED
    request = server.requests[0]
    assert (request.path, request.headers["x-team"]) == (f"/v1{server.service.path}?api-version=1", "blue")


@slow
@each_protocol
def test_the_time_limit_of_a_request_is_on_silence(tmp_path, service):
    tried, server = against(tmp_path, service, in_turn(TOUCH, Dripped(DONE, 3)), timeout_seconds=1.5)
    assert (tried.outcome, len(server.requests)) == (PASSED, 2)


@slow
@each_protocol
def test_a_reply_that_outlasts_the_tasks_time_is_the_agents(tmp_path, service):
    endless = Dripped(Turn("On and on. " * 200), 60)
    tried, _ = against(tmp_path, service, in_turn(endless), {"limits": {"seconds": 1}})
    assert tried.outcome == ("fail", "time_limit", "agent")


@pytest.mark.parametrize("service", quick_only(SERVICES, "openai-reasoning", "vllm-responses", "anthropic-thinking"))
def test_any_service_can_be_the_judge(tmp_path, service):
    ruling = {"quote": "It is all made.", "reason": "It says so.", "verdict": "pass"}
    verdict = Turn(json.dumps(ruling), reasoning=json.dumps(ruling | {"verdict": "fail"}))
    with strict_server(service, in_turn(verdict)) as judge:
        task, script = {"outcome": [{"judge": "It says that it is made."}]}, {"answer": "It is all made."}
        assert attempt(tmp_path, task, script, judge=judge.endpoint).outcome == PASSED, judge.refusals


@pytest.mark.parametrize("service", quick_only(SERVICES, "closing-tag"))
def test_a_simulated_users_last_words_reach_the_agent_without_their_reasoning(tmp_path, service):
    with (
        strict_server(service, lambda _: Turn("Yes, go ahead. [END]", reasoning="My secret.")) as user,
        strict_server("openai", in_turn(Turn("Shall I?"), TOUCH, DONE)) as model,
    ):
        tried = attempt(tmp_path, {"user": {"persona": "You agree."}}, agent=model.endpoint, user_model=user.endpoint)
    assert (tried.outcome, model.requests[-1].user) == (PASSED, ["Make done.", "Yes, go ahead."]), user.refusals


# Blame

GATEWAY_PAGE = "<html><head><title>504 Gateway Time-out</title></head><body>nginx/1.22.1</body></html>"
CACHE_FULL = {"error": {"code": 500, "message": "Context size has been exceeded.", "type": "server_error"}}
SERVERS_FAULTS = {
    "gateway time-out": Raw(504, GATEWAY_PAGE),
    "hang-up": Hangup(),
    "500": Error("server"),
    "overloaded": Error("overloaded"),
    "a page in a 200": Raw(200, "<html>Sign in</html>"),
    "an empty object": Raw(200, {}),
    "broken at once": Broken(DONE, share=0),
    "broken in the middle": Broken(DONE),
    "broken after a whole call": Broken(Turn(calls=[Call("shell", {"command": "echo never"})]), share=1, clean=True),
    "ended early but cleanly": Broken(DONE, share=0.8, clean=True),
    "error in a 200": ErrorInside("overloaded", DONE),
    # The rest are as llama.cpp b9222 and LiteLLM 1.108 sent them.
    "shared cache full": Raw(500, CACHE_FULL),
    "shared cache full in a stream": Raw(
        200, f"data: {json.dumps(CACHE_FULL)}\n\n", {"Content-Type": "text/event-stream"}
    ),
    "upstream died": Raw(
        200,
        'data: {"error": {"message": "litellm.APIConnectionError: Response payload is not completed: '
        '<TransferEncodingError: 400>", "type": "internal_server_error", "param": null, "code": "500"}}\n\n',
        {"Content-Type": "text/event-stream"},
    ),
}


@each_protocol
def test_every_passing_fault_is_retried_and_leaves_no_mark(tmp_path, monkeypatch, service):
    monkeypatch.setattr(client, "MAX_BACKOFF_SECONDS", 0.005)
    tried, server = against(tmp_path, service, after(SERVERS_FAULTS.values(), WORKS), retries=len(SERVERS_FAULTS))
    assert (tried.outcome, tried.evidence.answer, tried.results) == (PASSED, DONE.text, [""]), tried.record.cause
    assert (len(server.requests), tried.record.usage.model_calls) == (len(SERVERS_FAULTS) + 2, 2)


@each_protocol
@pytest.mark.parametrize("fault", quick_only(SERVERS_FAULTS, "gateway time-out"))
def test_a_lasting_fault_is_infrastructures_though_a_small_request_works(tmp_path, service, fault):
    tried, server = against(tmp_path, service, lambda _: SERVERS_FAULTS[fault], retries=1)
    assert (tried.outcome, len(server.requests)) == (DOWN, 2)
    assert (tried.evidence.answer or "", tried.results) == ("", [])


@slow
@each_protocol
@pytest.mark.parametrize("share", [0, 0.5])
def test_silence_is_infrastructures(tmp_path, service, share):
    assert against(tmp_path, service, lambda _: Stalled(DONE, share=share), timeout_seconds=0.3)[0].outcome == DOWN


@slow
@each_protocol
def test_a_stall_that_outlasts_the_tasks_time_is_not_the_agents(tmp_path, service):
    script = after([Stalled(DONE, share=0.8)], WORKS)
    tried, _ = against(tmp_path, service, script, {"limits": {"seconds": 2}}, timeout_seconds=8)
    assert tried.outcome in (PASSED, DOWN)


@slow
@each_protocol
def test_a_refusal_that_names_no_cause_is_not_the_agents(tmp_path, service):
    refusal = Raw(400, {"error": {"message": "Provider returned error"}})
    assert against(tmp_path, service, lambda _: refusal)[0].outcome == DOWN


@pytest.mark.parametrize("stop", quick_only(["error", "abort"], "abort"))
def test_a_reply_that_the_server_gave_up_is_retried(tmp_path, stop):
    tried, server = against(tmp_path, "vllm", after([Turn("It is", stop=stop)], WORKS))
    assert (tried.outcome, len(server.requests)) == (PASSED, 3)


LLAMA_OVERFLOW = {
    "code": 400,
    "message": "request (1221 tokens) exceeds the available context size (512 tokens), try increasing it",
    "type": "exceed_context_size_error",
}
AGENTS_FAULTS = {
    "overflow": (Error("overflow"), "context_overflow"),
    "overflow in a 200": (ErrorInside("overflow"), "context_overflow"),
    "llama.cpp's overflow": (Raw(400, {"error": LLAMA_OVERFLOW}), "context_overflow"),
    "filtered request": (Error("filter"), "content_filter"),
    "length": (Turn("It is made", stop="length"), "output_limit"),
    "length while reasoning": (Turn(reasoning="It is made", stop="length"), "output_limit"),
    "length in a call": (Turn(calls=[Call("shell", '{"')], stop="length"), "output_limit"),
    "refusal": (Turn("It is made, but I will not say so.", stop="refusal"), "refusal"),
}


@each_protocol
@pytest.mark.parametrize("fault", quick_only(AGENTS_FAULTS, "overflow", "length"))
def test_what_the_content_caused_has_its_own_stop_and_is_no_answer(tmp_path, service, fault):
    reply, stop = AGENTS_FAULTS[fault]
    tried, _ = against(tmp_path, service, in_turn(TOUCH, reply), {"outcome": [{"answer": {"pattern": "made"}}]})
    assert (tried.outcome, len(tried.results)) == (("fail", stop, "agent"), 1), tried.record.cause


@slow
@pytest.mark.parametrize(
    ("service", "reply", "stop"),
    [
        ("openai", Turn("It is made", stop="filter"), "content_filter"),
        ("openai-responses", Turn("It is made", stop="filter"), "content_filter"),
        ("anthropic", Turn("It is made", stop="context"), "context_overflow"),
        ("think-tags", Turn(reasoning="It is made", stop="length"), "output_limit"),
        ("closing-tag", Turn(reasoning="It is made", stop="length"), "output_limit"),
    ],
)
def test_a_cut_that_only_some_services_make_is_no_answer(tmp_path, service, reply, stop):
    tried, _ = against(tmp_path, service, in_turn(reply), {"outcome": [{"answer": {"pattern": "made"}}]})
    assert tried.outcome == ("fail", stop, "agent")


@each_protocol
def test_rate_limits_spend_no_retries(tmp_path, service):
    limits = [Error("rate_limit"), ErrorInside("rate_limit", DONE)] * 2
    assert against(tmp_path, service, after(limits, WORKS), retries=0)[0].outcome == PASSED


WAITS = {
    "seconds": lambda: {"Retry-After": "2"},
    "decimal": lambda: {"Retry-After": "2.0"},
    "milliseconds": lambda: {"retry-after-ms": "2000"},
    "date": lambda: {"Retry-After": email.utils.formatdate(time.time() + 3.1, usegmt=True)},
}


@slow
@pytest.mark.parametrize(("service", "form"), list(zip([*PROTOCOLS, "vllm"], WAITS, strict=True)))
def test_a_rate_limit_is_waited_out_as_asked_and_off_the_agents_clock(tmp_path, service, form):
    times = []

    def script(request):
        times.append(time.monotonic())
        return Error("rate_limit", WAITS[form]()) if len(times) == 1 else WORKS(request)

    assert against(tmp_path, service, script, {"limits": {"seconds": 1.8}})[0].outcome == PASSED
    assert times[1] - times[0] >= 2


@each_protocol
@pytest.mark.parametrize(
    ("fault", "words"), [("no_credit", "[Bb]illing"), pytest.param("bad_key", "[- ]key", marks=slow)]
)
def test_a_fault_of_the_account_stops_the_run_at_once(tmp_path, service, fault, words):
    with strict_server(service, in_turn(TOUCH, Error(fault))) as server, pytest.raises(InputError, match=words):
        attempt(tmp_path, agent=server.endpoint)
    assert len(server.requests) == 2


@each_protocol
def test_cached_and_reasoning_tokens_are_priced_apart(tmp_path, service):
    prices = {"input": 1e6, "cached_input": 1e5, "output": 1e7, "reasoning": 1e8}
    reply = Turn("Done.", usage=Usage(input=100, cached=90, output=7, reasoning=2))
    usage = against(tmp_path, service, in_turn(reply), prices=prices)[0].record.usage
    assert (usage.input_tokens, usage.output_tokens, usage.cost) == (100, 7, pytest.approx(10 + 9 + 50 + 200))


@pytest.mark.parametrize("service", SERVICES)
def test_the_preflight_is_a_two_turn_exchange_that_every_service_takes(tmp_path, caplog, service):
    with strict_server(service, WORKS) as server:
        check_models(planned(tmp_path, agent=server.endpoint | {"system": "Be brief."}).plan)
    assert [(request.turn, request.system) for request in server.preflights] == [(0, "Be brief."), (1, "Be brief.")]
    assert not caplog.text


@pytest.mark.parametrize(
    ("service", "settings", "words"),
    [
        ("openai", {"extra_body": {"top_k": 5}}, "Unknown parameter: 'top_k'"),
        ("openai-reasoning", {"sampling": {"temperature": 0.2}}, "Only the default"),
        ("gemini", {"sampling": {"seed": 7}}, 'Unknown name "seed"'),
        ("openai-responses", {"sampling": {"temperature": 0.2}}, "'temperature' is not supported"),
        ("anthropic-short-output", {"sampling": {"max_tokens": 9000}}, "9000 > 8192"),
        ("anthropic", {"kind": "openai"}, "Invalid URL"),
    ],
)
def test_a_setting_that_every_trial_would_hit_stops_the_run_in_the_servers_words(tmp_path, service, settings, words):
    with strict_server(service, WORKS) as server, pytest.raises(InputError, match=words):
        check_models(planned(tmp_path, agent=server.endpoint | settings).plan)


@each_protocol
def test_the_preflight_finds_a_server_that_refuses_only_the_second_turn(tmp_path, service):
    script = in_turn(Turn(calls=[Call("ping", {"word": "hello"})]), Raw(400, {"error": {"message": "No tool role"}}))
    with strict_server(service, script, answers_preflight=False) as server, pytest.raises(InputError, match="No tool"):
        check_models(planned(tmp_path, agent=server.endpoint).plan)


# The relay

SDK_HARNESS = Path(__file__).parents[1] / "support/sdk_harness.py"
BASH = Turn(calls=[Call("bash", {"command": "touch done; echo made"})], reasoning="First the file.")


def relayed(tmp_path, service, script, *, code=None, task=None, **agent):
    """One attempt by a harness, by default the tool loop on the makers' own clients."""
    with strict_server(service, script) as server:
        command = f"python3 $HARNESS/h.py {server.service.kind}"
        spec = {"command": command, "files": "h", "endpoint": server.endpoint | {"retries": 2}, **agent}
        files = {"h/h.py": code or SDK_HARNESS.read_text()}
        return run_all(planned(tmp_path, task, agent=spec, files=files))[0], server


@slow
@pytest.mark.parametrize("service", ["deepseek", "openai-responses", "anthropic-thinking"])
@pytest.mark.parametrize("delivery", [lambda turn: turn, Plain], ids=["streamed", "plain"])
def test_a_harness_works_through_the_relay_and_its_calls_are_evidence(tmp_path, service, delivery):
    tried, server = relayed(tmp_path, service, in_turn(delivery(BASH), delivery(DONE)))
    assert (tried.outcome, tried.evidence.answer, tried.results) == (PASSED, DONE.text, ["made"]), tried.record.cause
    assert (server.requests[-1].reasoning, server.requests[-1].body["model"]) == ([BASH.reasoning], "m")
    assert tried.record.usage.tokens == 30


@slow
@each_protocol
def test_the_relay_passes_a_stream_on_as_it_comes(tmp_path, service):
    heard = tmp_path / "heard"
    script = in_turn(Stalled(Turn("A long reply. " * 20), seconds=600))
    code = SDK_HARNESS.read_text().replace(".touch()", ".touch(); sys.exit()")
    tried, _ = relayed(
        tmp_path, service, script, code=code, env={"HEARD": str(heard)}, task={"limits": {"seconds": 60}}
    )
    assert heard.exists(), tried.record.cause


AT_ONCE = """
import json, os, sys, urllib.request
from concurrent.futures import ThreadPoolExecutor
hello = [{"role": "user", "content": "Hello."}]
path, body = {
    "openai": ("chat/completions", {"messages": hello}),
    "openai-responses": ("responses", {"input": hello}),
    "anthropic": ("messages", {"messages": hello, "max_tokens": 99}),
}[sys.argv[1]]
def ask(_):
    return json.load(urllib.request.urlopen(f"{os.environ['OPENAI_BASE_URL']}/{path}", json.dumps(body).encode()))
print(sum("usage" in reply for reply in ThreadPoolExecutor(3).map(ask, range(3))))
"""


@each_protocol
def test_the_relay_takes_requests_concurrently(tmp_path, service):
    together = threading.Barrier(3, timeout=30)

    def script(_):
        together.wait()
        return DONE

    tried, _ = relayed(tmp_path, service, script, code=AT_ONCE, answer="output")
    assert (tried.evidence.answer, tried.record.usage.model_calls) == ("3", 3), tried.record.cause


@slow
@each_protocol
def test_the_relay_hides_faults_that_come_before_any_output(tmp_path, service):
    faults = [Raw(504, GATEWAY_PAGE), Error("rate_limit"), Broken(DONE, share=0)]
    tried, _ = relayed(tmp_path, service, after(faults, in_turn(BASH, DONE)))
    assert tried.outcome == PASSED, tried.record.cause


@slow
@each_protocol
@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (Broken(Turn("A long reply. " * 20)), DOWN),
        (Broken(Turn("A long reply. " * 20), clean=True), DOWN),
        (ErrorInside("overloaded", Turn("A long reply. " * 20)), DOWN),
        (Error("overflow"), ("fail", "context_overflow", "agent")),
        (Turn("It is", stop="length"), ("fail", "output_limit", "agent")),
    ],
    ids=["broken", "ended early", "error in a 200", "overflow", "length"],
)
def test_blame_holds_whatever_the_harness_makes_of_a_fault(tmp_path, service, reply, outcome):
    tried, _ = relayed(tmp_path, service, lambda _: reply)
    assert tried.outcome == outcome, tried.record.cause
