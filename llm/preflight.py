"""One real tool call on each replica before a run, so that a server's set-up is never read as an agent's failure."""

import asyncio

from ..contracts.agent import Endpoint
from ..contracts.errors import InputError
from .client import ModelClient, Reply
from .wire import Json

SECONDS = 60

_GREETING: Json = {"messages": [{"role": "user", "content": "Say OK."}], "max_tokens": 1}
_TOOL: Json = {
    "name": "ping",
    "description": "Checks the connection.",
    "parameters": {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
}
_TOOL_CALL: Json = {
    "messages": [{"role": "user", "content": 'Call the ping tool with the word "hello".'}],
    "tools": [{"type": "function", "function": _TOOL}],
    "max_tokens": 300,
}


async def preflight(endpoint: Endpoint, *, tools: bool) -> list[str]:
    """A warning for each replica that is down or calls no tool. Raises InputError where one refuses outright."""
    client = ModelClient(endpoint)
    one_by_one = asyncio.Semaphore(endpoint.concurrency or len(endpoint.base_url))

    async def ask(replica: str) -> str | None:
        async with one_by_one:
            outcome = await client.send(
                replica, _TOOL_CALL if tools else _GREETING, min(SECONDS, endpoint.timeout_seconds)
            )
        if isinstance(outcome, Reply):
            cut_short = outcome.completion.choices[0].finish_reason == "length"
            if not tools or outcome.completion.message.tool_calls or cut_short:
                return None
            said = " ".join(outcome.completion.message.content.split())[:120]
            return f"{replica} was asked for a tool call and sent text: {said!r}. Check the server's tool-call parser"
        # A 400 may be about this one request, unless it speaks of tools.
        if outcome.status in (401, 403, 404, 405) or (outcome.is_refusal and "tool" in outcome.text.lower()):
            hint = (
                "check api_key_env"
                if outcome.status in (401, 403)
                else "check base_url, model and the server's tool settings"
            )
            raise InputError(f"{replica} refuses model '{endpoint.model}': {outcome.text}; {hint}")
        return f"{replica} gave no reply to a first request: {outcome.text}"

    try:
        return [warning for warning in await asyncio.gather(*map(ask, endpoint.base_url)) if warning]
    finally:
        await client.close()
