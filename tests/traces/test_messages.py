"""However a log spells a call, it is read, or the conversation says that calls are missing."""

import pytest
from support.traces import asks, says, told, user

from trialyard.traces.messages import read_logs

ASKED, DONE = user("Refund it."), says("Done.")
ORDER = {"order": 2}
CALL = {"name": "refund", "arguments": ORDER}
STEP = {"type": "step-start"}
UI_PART = {"type": "tool-refund", "toolCallId": "c", "state": "output-available", "input": ORDER, "output": "ok"}
INVOCATION = {"state": "result", "toolCallId": "c", "toolName": "refund", "args": ORDER, "result": "ok"}


def reply(**fields):
    return {"messages": [ASKED, {"role": "assistant"} | fields, DONE]}


@pytest.mark.parametrize(
    "log",
    [
        reply(parts=[UI_PART]),
        reply(parts=[{"type": "tool-invocation", "toolInvocation": INVOCATION}], toolInvocations=[INVOCATION]),
        reply(toolInvocations=[INVOCATION]),
        reply(content=[{"type": "toolCall"} | CALL]),
        reply(function_calls=[CALL]),
        reply(tool_call=CALL),
        {"messages": [ASKED, {"type": "refund_call", "id": "c", "status": "completed", "action": ORDER}, DONE]},
        {"messages": [ASKED, DONE], "tool_calls": [CALL]},
        {"messages": [ASKED, asks(("c", "refund", ORDER)), DONE], "tool_calls": [CALL]},
        {"messages": [ASKED], "response": {"message": {"role": "assistant", "tool_calls": [{"function": CALL}]}}},
        {"messages": [ASKED], "response": {"candidates": [{"content": {"parts": [{"functionCall": CALL}]}}]}},
    ],
)
def test_a_call_is_read_once(log):
    conversation = read_logs([log])
    assert [(call.tool, call.arguments) for call in conversation.evidence.calls] == [("refund", ORDER)]
    assert conversation.difference == ""


def test_a_whole_turn_in_one_message_keeps_its_order():
    turn = {"role": "assistant", "parts": [STEP, UI_PART, STEP, {"type": "text", "text": "Done."}]}
    conversation = read_logs([{"messages": [ASKED, turn]}])
    assert (conversation.gaps, conversation.evidence.answer) == ((), "Done.")
    assert conversation.evidence.calls[0].result == "ok"


@pytest.mark.parametrize(
    ("log", "difference"),
    [
        (reply(content=[{"type": "toolRequest", "toolCall": {"value": CALL}}]), "name could not be read in 1 call"),
        ({"messages": [ASKED, told("c", "ok"), DONE]}, "1 stated, 0 read"),
        ({"messages": [ASKED, asks(("a", "look", {})), told("a", "ok"), told("c", "ok"), DONE]}, "2 stated, 1 read"),
    ],
)
def test_a_call_that_cannot_be_read_leaves_a_gap(log, difference):
    conversation = read_logs([log])
    assert "calls" in conversation.gaps and difference in conversation.difference


@pytest.mark.parametrize(
    ("log", "calls_seen"),
    [
        (reply(content='<invoke name="refund"></invoke>'), False),
        (reply(content='[TOOL_CALLS][{"name": "refund"}]'), False),
        (reply(content="```\nrefund 2\n```", action="refund 2"), False),
        (reply(content="Run this:\n```\nrefund 2\n```"), True),
    ],
)
def test_commands_in_text_are_hidden_calls(log, calls_seen):
    assert read_logs([log]).evidence.calls_seen is calls_seen
