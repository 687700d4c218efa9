"""The services that the mocks stand for, by name."""

from functools import partial

from support.strict.chat import Chat
from support.strict.messages import Messages
from support.strict.responses import Responses

_NO_MAX_TOKENS = (
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
)
_open_server = partial(Chat, any_parameter=True, parses_arguments=True)
_thinking = partial(Chat, any_parameter=True, reasoning_in="reasoning_content", wants_reasoning_back=True)

SERVICES = {
    "openai": Chat,
    "openai-reasoning": partial(
        Chat,
        refuses={"max_tokens": _NO_MAX_TOKENS, "top_p": "Unsupported parameter: 'top_p' is not supported."},
        pinned_temperature=True,
    ),
    "deepseek": _thinking,
    "kimi": partial(_thinking, pinned_temperature=True),
    "gemini": partial(
        Chat,
        refuses={
            name: f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'
            for name in ("seed", "store", "logprobs", "frequency_penalty")
        },
        signs_calls=True,
    ),
    "mistral": partial(
        Chat,
        refuses={
            name: f"body.{name}: Extra inputs are not permitted"
            for name in ("seed", "max_completion_tokens", "stream_options", "store", "user")
        },
        refusal_status=422,
        closed_messages=True,
        always_counts=True,
    ),
    "vllm": partial(_open_server, reasoning_in="reasoning"),
    "llama.cpp": partial(_open_server, reasoning_in="reasoning_content"),
    "think-tags": partial(_open_server, reasoning_in="think_tags"),  # a server with no reasoning parser
    "closing-tag": partial(_open_server, reasoning_in="closing_tag"),  # the same, whose template opens the tag
    "openai-responses": Responses,
    "openai-responses-no-reasoning": partial(Responses, reasons=False),
    "vllm-responses": partial(Responses, open_reasoning=True),
    "anthropic": Messages,
    "anthropic-thinking": partial(Messages, always_thinks=True),
    "anthropic-short-output": partial(Messages, max_output_tokens=8192),
}

PROTOCOLS = ("openai", "openai-responses", "anthropic")
"""One service for each protocol. Each name is also an endpoint's `kind`."""
