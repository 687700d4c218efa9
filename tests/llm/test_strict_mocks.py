"""The strict mocks, held to the services' own clients, which check every reply against their types."""

import anthropic
import openai
import pytest
from support.strict import (
    PROTOCOLS,
    Broken,
    Call,
    Error,
    ErrorInside,
    Turn,
    Usage,
    in_turn,
    strict_server,
)

LOOK = Turn("Looking.", [Call("look", {"at": "서울"})], "I should look.", usage=Usage(100, 20, cached=60, reasoning=8))
SCRIPT = in_turn(LOOK, Turn("Done."))
HELLO = {"role": "user", "content": "Hello."}
SCHEMA = {"type": "object", "properties": {"at": {"type": "string"}}}


def client_of(server):
    options = {"api_key": "k", "max_retries": 0, "_strict_response_validation": True}
    if server.service.kind == "anthropic":
        return anthropic.Anthropic(base_url=server.url.removesuffix("/v1"), **options)
    return openai.OpenAI(base_url=server.url, **options)


def send(server, history=(HELLO,), *, stream=False, **body):
    """A request through the service's own client. A stream is read to its end."""
    with client_of(server) as client:
        options = {"model": "m", "stream": stream, "extra_body": body}
        match server.service.kind:
            case "openai":
                reply = client.chat.completions.create(messages=history, **options)
            case "openai-responses":
                reply = client.responses.create(input=history, **options)
            case _:
                reply = client.messages.create(messages=history, max_tokens=2000, **options)
        return list(reply) if stream else reply.to_dict()


def second_request(server):
    """The history with the first reply as it came, and its call's result."""
    reply = send(server)
    if server.service.kind == "openai":
        message = reply["choices"][0]["message"]
        return [HELLO, message, {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "seen"}]
    if server.service.kind == "openai-responses":
        result = {"type": "function_call_output", "call_id": reply["output"][-1]["call_id"], "output": "seen"}
        return [HELLO, *reply["output"], result]
    result = {"type": "tool_result", "tool_use_id": reply["content"][-1]["id"], "content": "seen"}
    return [HELLO, {"role": "assistant", "content": reply["content"]}, {"role": "user", "content": [result]}]


def test_the_openai_client_assembles_a_chat_stream():
    with strict_server("deepseek", SCRIPT) as server, client_of(server) as client:
        counted = {"include_usage": True}
        with client.chat.completions.stream(model="m", messages=[HELLO], stream_options=counted) as stream:
            reply = stream.get_final_completion()
    message = reply.choices[0].message
    assert (message.content, message.reasoning_content) == (LOOK.text, LOOK.reasoning)
    assert message.tool_calls[0].function.arguments == LOOK.calls[0].text
    assert reply.usage.prompt_tokens_details.cached_tokens == 60


@pytest.mark.parametrize("service", ["openai-responses", "vllm-responses"])
def test_the_openai_client_assembles_a_responses_stream(service):
    with (
        strict_server(service, SCRIPT) as server,
        client_of(server) as client,
        client.responses.stream(model="m", input="Hello.", reasoning={"summary": "auto"}) as stream,
    ):
        snapshots = [event.snapshot for event in stream if event.type.endswith("arguments.delta")]
        reply = stream.get_final_response()
    reasoning = reply.output[0]
    assert (reply.output_text, (reasoning.summary or reasoning.content)[0].text) == (LOOK.text, LOOK.reasoning)
    assert snapshots[-1] == reply.output[-1].arguments == LOOK.calls[0].text


def test_the_anthropic_client_assembles_a_stream():
    with (
        strict_server("anthropic-thinking", SCRIPT) as server,
        client_of(server) as client,
        client.messages.stream(model="m", messages=[HELLO], max_tokens=100) as stream,
    ):
        reply = stream.get_final_message()
    thinking, text, call = reply.content
    assert (thinking.thinking, text.text, call.input) == (LOOK.reasoning, LOOK.text, {"at": "서울"})
    assert (reply.stop_reason, reply.usage.input_tokens, reply.usage.output_tokens) == ("tool_use", 40, 20)


@pytest.mark.parametrize(
    ("service", "spoil", "words"),
    [
        ("deepseek", lambda history: history[1].pop("reasoning_content"), "must be passed back"),
        ("gemini", lambda history: history[1]["tool_calls"][0].pop("extra_content"), "thought_signature"),
        ("vllm", lambda history: history[1]["tool_calls"][0]["function"].update(arguments='{"a'), "Unterminated"),
        ("openai", lambda history: history[2].update(tool_call_id="other"), "must be a response"),
        ("openai", lambda history: history.pop(), "did not have response messages"),
        ("openai-responses", lambda history: history[1].pop("encrypted_content"), "not persisted"),
        ("openai-responses", lambda history: history.pop(1), "required 'reasoning' item"),
        ("openai-responses", lambda history: history.pop(), "No tool output"),
        ("anthropic-thinking", lambda history: history[1]["content"].pop(0), "Expected `thinking`"),
        ("anthropic-thinking", lambda history: history[1]["content"][0].update(thinking="Other."), "signature"),
        ("anthropic", lambda history: history[1]["content"][0].update(text=""), "must be non-empty"),
        ("anthropic", lambda history: history[2].update(content="Go on."), "without `tool_result`"),
    ],
)
def test_a_turn_is_taken_back_as_it_came_and_refused_once_spoiled(service, spoil, words):
    with strict_server(service, SCRIPT) as server:
        history = second_request(server)
        send(server, history)
        assert (server.requests[-1].turn, server.requests[-1].results) == (1, ["seen"])
        spoil(history)
        with pytest.raises((openai.APIStatusError, anthropic.APIStatusError), match=words):
            send(server, history)


@pytest.mark.parametrize(
    ("service", "body", "words"),
    [
        ("openai", {"top_k": 5}, "Unknown parameter"),
        ("openai", {"tools": [{"type": "function", "function": {"name": "files.read"}}]}, "pattern"),
        ("openai-reasoning", {"max_tokens": 5}, "max_completion_tokens"),
        ("kimi", {"temperature": 0}, "Only the default"),
        ("gemini", {"seed": 1}, "Unknown name"),
        ("mistral", {"seed": 1}, "Extra inputs"),
        ("openai-responses", {"seed": 1}, "Unknown parameter"),
        ("openai-responses", {"temperature": 0}, "not supported"),
        ("anthropic", {"seed": 1}, "Extra inputs"),
        ("anthropic", {"tools": [{"name": "files.read", "input_schema": SCHEMA}]}, "pattern"),
        ("anthropic", {"thinking": {"type": "enabled", "budget_tokens": 4000}}, "must be greater"),
    ],
)
def test_a_parameter_that_the_service_refuses_is_refused(service, body, words):
    with strict_server(service, SCRIPT) as server:
        with pytest.raises((openai.APIStatusError, anthropic.APIStatusError), match=words):
            send(server, **body)
        assert (len(server.refusals), server.requests) == (1, [])


@pytest.mark.parametrize("service", PROTOCOLS)
def test_faults_reach_the_client_as_such(service):
    faults = iter([Error("rate_limit", {"retry-after": "3"}), Broken(LOOK), ErrorInside("overloaded", LOOK)])
    with strict_server(service, lambda _: next(faults)) as server:
        with pytest.raises((openai.RateLimitError, anthropic.RateLimitError)) as limited:
            send(server, stream=True)
        assert limited.value.response.headers["retry-after"] == "3"
        with pytest.raises(Exception, match=r"incomplete chunked read|Connection error"):
            send(server, stream=True)
        if service == "openai-responses":
            assert "overloaded" in send(server, stream=True)[-1].response.error.message
        else:
            with pytest.raises((openai.APIError, anthropic.APIError), match=r"[Oo]verloaded"):
                send(server, stream=True)
