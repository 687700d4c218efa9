"""A short talk with each replica before a run, so that a server's set-up is never read as an agent's failure."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from trialyard.core.agent import Endpoint
from trialyard.core.errors import InputError
from trialyard.core.stops import Stopped
from trialyard.llm.client import GREETING, PING, ModelClient
from trialyard.llm.failures import FaultKind, RequestFailure, classify
from trialyard.llm.types import Purpose, Reply, ReplyEnding, Request, TextMessage, ToolResultMessage

SECONDS = 60

_ASK_FOR_PING = (TextMessage("user", 'Call the ping tool with the word "hello".'),)


class Preflight(NamedTuple):
    """What was learnt of an endpoint."""

    warnings: list[str]
    declined: tuple[str, ...]
    """The parts of a request that nobody asked for, and that the server refuses."""


class _Doubt(Exception):
    """Something that the user should hear of, and that may not hit every trial."""


async def preflight(endpoint: Endpoint, *, tools: bool, system: str = "", purpose: Purpose = "agent") -> Preflight:
    """Talks to each replica with the endpoint's real settings: with `tools`, a call and then its result.

    Raises InputError, in the server's words, where a replica refuses what every trial would send.
    """
    client = ModelClient(endpoint.model_copy(update={"timeout_seconds": min(SECONDS, endpoint.timeout_seconds)}))
    request = Request(
        turns=_ASK_FOR_PING if tools else GREETING,
        system=system,
        tools=[PING] if tools else [],
        purpose=purpose,
        seed=None if purpose == "judge" else 1,
        temperature=0 if purpose == "judge" else None,
    )
    room = asyncio.Semaphore(endpoint.concurrency or len(endpoint.base_url))

    async def check(replica: str) -> str | None:
        try:
            async with room:
                await _converse(client, replica, request)
        except _Doubt as doubt:
            return str(doubt)
        except Stopped:
            pass  # it is answering, at length
        return None

    try:
        found = await asyncio.gather(*map(check, endpoint.base_url))
    finally:
        await client.close()
    return Preflight([warning for warning in found if warning], tuple(sorted(client.declined)))


async def _converse(client: ModelClient, replica: str, request: Request) -> None:
    reply = await _ask(client, replica, request, "a first request")
    if not request.tools or reply.ending is not ReplyEnding.COMPLETE:
        return
    if not reply.calls:
        said = " ".join(reply.text.split())[:120]
        raise _Doubt(
            f"{replica} was asked for a tool call and sent text: {said!r}. Check the server's tool-call parser"
        )
    results = [ToolResultMessage(call.id, "The ping tool got your word.") for call in reply.calls]
    await _ask(client, replica, replace(request, turns=[*request.turns, reply, *results]), "a tool's result")


async def _ask(client: ModelClient, replica: str, request: Request, what: str) -> Reply:
    outcome = await client.send(replica, request, SECONDS)
    if not isinstance(outcome, RequestFailure):
        return outcome.reply
    if classify(outcome) in (FaultKind.SET_UP, FaultKind.REFUSED, FaultKind.OVERFLOW, FaultKind.FILTERED):
        raise InputError(
            f"{replica} refuses {what} for model '{client.endpoint.model}': {outcome.text}{_hint(outcome)}"
        )
    raise _Doubt(f"{replica} gave no reply to {what}: {outcome.text}")


def _hint(failure: RequestFailure) -> str:
    if failure.status in (401, 403):
        return "; check api_key_env"
    if classify(failure) is FaultKind.OVERFLOW:
        return "; lower sampling.max_tokens, or give the server a larger context"
    if "/responses" in failure.words:
        return "; `kind: openai-responses` speaks that protocol"
    if failure.status in (404, 405) or 300 <= failure.status < 400:
        return "; check base_url, kind and model"
    return ""
