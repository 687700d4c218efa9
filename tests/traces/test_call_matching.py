"""Each call is counted once, with its own result, however its ids were spelt and however often it was reported."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.traces import asks, says, told, user

from trialyard.traces.atif import read_atif
from trialyard.traces.genai import read_spans
from trialyard.traces.messages import read_logs
from trialyard.traces.otlp import Span

CALLS = st.tuples(st.sampled_from(["look", "refund"]), st.sampled_from([{}, {"order": 1}, {"order": 2}]))
STEPS = st.lists(CALLS, min_size=1, max_size=3)
TURNS = st.lists(st.lists(STEPS, max_size=3), min_size=1, max_size=3)
IDS = {
    "unique": lambda number, place: f"c{number}",
    "by place in the step": lambda number, place: f"c{place}",
    "all the same": lambda number, place: "c",
    "none": lambda number, place: "",
}


def calls_of(conversation):
    return [(call.tool, call.arguments, call.result) for call in conversation.evidence.calls]


def play(turns, ids, *, renamed=False, forgets_turns=False):
    """The requests of a scripted agent, as (turn, history, reply, calls run), its last history, and its true calls."""
    requests, history, truth = [], [], []
    for turn, steps in enumerate(turns):
        history = [*([] if forgets_turns else history), user(f"Question {turn}")]
        for step in steps:
            ran = [(IDS[ids](len(truth) + n, n), *call, f"result {len(truth) + n}") for n, call in enumerate(step)]
            requests.append((turn, history, asks(*(call[:3] for call in ran)), ran))
            repeated = asks(*((f"fc_{call[0]}" if renamed else call[0], *call[1:3]) for call in ran))
            history = [*history, repeated, *(told(call[0], call[3]) for call in ran)]
            truth += [call[1:] for call in ran]
        requests.append((turn, history, says(f"Answer {turn}"), []))
        history = [*history, says(f"Answer {turn}")]
    return requests, history, truth


@settings(max_examples=150, deadline=None, derandomize=True)
@given(TURNS, st.sampled_from(list(IDS)), st.booleans(), st.booleans())
def test_logs_give_each_call_once_with_its_own_result(turns, ids, renamed, forgets_turns):
    requests, history, truth = play(turns, ids, renamed=renamed, forgets_turns=forgets_turns)
    with_replies = [{"messages": sent, "choices": [{"message": reply}]} for _, sent, reply, _ in requests]
    assert calls_of(read_logs(with_replies)) == truth
    by_turn = [{"messages": [*sent, reply]} for _, sent, reply, ran in requests if not ran]
    assert calls_of(read_logs(by_turn)) == truth
    if not forgets_turns:
        assert calls_of(read_logs([{"messages": history}])) == truth


@settings(max_examples=150, deadline=None, derandomize=True)
@given(TURNS, st.sampled_from(list(IDS)), st.booleans(), st.booleans(), st.sampled_from([None, "", "run-", "same"]))
def test_spans_give_each_call_once_with_its_own_result(turns, ids, renamed, forgets_turns, tool_ids):
    requests, _, truth = play(turns, ids, renamed=renamed, forgets_turns=forgets_turns)
    spans = []

    def add(turn, attributes):
        time = len(spans) + 1
        spans.append(Span(f"trace-{turn}", f"span-{time}", "", "", time, time, attributes))

    for turn, sent, reply, ran in requests:
        add(turn, {"gen_ai.input.messages": sent, "gen_ai.output.messages": [reply]})
        for call_id, tool, arguments, result in ran if tool_ids is not None else ():
            own_id = {"": "", "run-": f"run-{len(spans)}", "same": call_id}[tool_ids]
            report = {"call.id": own_id, "name": tool, "call.arguments": json.dumps(arguments), "call.result": result}
            add(turn, {f"gen_ai.tool.{key}": value for key, value in report.items()})
    assert calls_of(read_spans(reversed(spans))) == truth


def test_the_same_words_and_call_under_a_new_id_in_a_later_log_are_a_second_call():
    logs = [
        {"messages": [user("Refund."), asks((name, "refund", {})), told(name, name), says("Done.")]} for name in "ab"
    ]
    assert calls_of(read_logs(logs)) == [("refund", {}, "a"), ("refund", {}, "b")]


def test_a_result_goes_to_the_latest_call_with_its_id_and_not_to_one_that_was_never_answered():
    messages = [user("Go."), asks(("c", "look", {})), user("No."), asks(("c", "refund", {})), told("c", "refunded")]
    assert calls_of(read_logs([{"messages": messages}])) == [("look", {}, ""), ("refund", {}, "refunded")]


def test_a_window_of_the_history_repeats_its_calls():
    first = [user("One."), asks(("c", "look", {"n": 1})), told("c", "1"), says("A."), user("Two.")]
    second = [asks(("c", "look", {"n": 2})), told("c", "2"), says("B."), user("Three.")]
    logs = [{"messages": first}, {"messages": first + second}, {"messages": [first[-1], *second, says("C.")]}]
    assert calls_of(read_logs(logs)) == [("look", {"n": 1}, "1"), ("look", {"n": 2}, "2")]


def test_calls_that_share_an_id_in_one_atif_step_take_a_result_each():
    step = {
        "tool_calls": [{"tool_call_id": "c", "function_name": name, "arguments": {}} for name in "ab"],
        "observation": {"results": [{"source_call_id": "c", "content": name.upper()} for name in "ab"]},
    }
    read = read_atif({"steps": [{"step_id": 1, "source": "agent", **step}]})
    assert calls_of(read) == [("a", {}, "A"), ("b", {}, "B")]


ORDER = {"order": "A-2"}


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (  # Gemini
            {"role": "model", "parts": [{"functionCall": {"name": "refund", "args": ORDER}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "refund", "response": "ok"}}]},
        ),
        (  # Bedrock
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": "refund", "input": ORDER}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "ok"}]}}]},
        ),
        (  # Vercel's AI SDK
            {"role": "assistant", "content": [{"type": "tool-call", "toolName": "refund", "input": ORDER}]},
            {"role": "tool", "content": [{"type": "tool-result", "toolName": "refund", "output": "ok"}]},
        ),
        (  # LangChain over Anthropic has the call in both places
            {
                "type": "ai",
                "content": [{"type": "tool_use", "id": "c", "name": "refund", "input": ORDER}],
                "tool_calls": [{"id": "c", "name": "refund", "args": ORDER}],
            },
            {"type": "tool", "content": "ok", "tool_call_id": "c"},
        ),
        (  # OpenAI's Responses API
            {"type": "mcp_call", "id": "c", "name": "refund", "arguments": json.dumps(ORDER), "output": "ok"},
            says("Done."),
        ),
        (  # Inspect
            {"role": "assistant", "tool_calls": [{"id": "c", "function": "refund", "arguments": ORDER}]},
            {"role": "tool", "tool_call_id": "c", "content": "", "error": {"message": "ok"}},
        ),
    ],
)
def test_calls_are_read_as_each_provider_spells_them(call, result):
    assert calls_of(read_logs([{"messages": [user("Refund."), call, result]}])) == [("refund", ORDER, "ok")]
