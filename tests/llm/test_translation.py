"""What every model API must do alike, with no server."""

import json

import pytest
from support.model_server import calls, message

from trialyard.llm.api import model_api
from trialyard.llm.sse import EventSplitter
from trialyard.llm.types import FunctionCall, ReplyError

CHAT = calls("t", {"a": 1})
CHAT["choices"][0]["message"] |= {"content": "Here.", "reasoning_content": "Hm."}
REPLIES = {
    "openai": CHAT,
    "anthropic": message({"type": "thinking", "thinking": "Hm.", "signature": "signed"}, "Here.", ("t", {"a": 1})),
    "openai-responses": {
        "status": "completed",
        "output": [
            {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm."}]},
            {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": "Here."}]},
            {"type": "function_call", "id": "f", "call_id": "t1", "name": "t", "arguments": '{"a": 1}'},
        ],
        "usage": {"input_tokens": 10, "output_tokens": 5},
    },
}


@pytest.mark.parametrize("kind", REPLIES)
def test_a_whole_reply_sent_on_as_a_stream_says_the_same(kind):
    api = model_api(kind)
    accumulator = api.accumulator()
    for event in EventSplitter().feed(b"".join(api.events(REPLIES[kind]))):
        if event.data != b"[DONE]":
            accumulator.feed(json.loads(event.data))
    reply = api.decode(accumulator.finish())
    assert (reply.text, reply.reasoning, reply.calls) == ("Here.", "Hm.", (FunctionCall("t1", "t", {"a": 1}),))
    assert (reply.usage.input, reply.usage.output) == (10, 5)


@pytest.mark.parametrize("kind", REPLIES)
@pytest.mark.parametrize("body", [{"status": "ok"}, {"type": "error", "error": {"message": "overloaded"}}])
def test_an_error_or_another_services_json_is_no_reply(kind, body):
    with pytest.raises(ReplyError):
        model_api(kind).decode(body)
