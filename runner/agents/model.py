"""Our own tool loop around a model."""

import json
import re
from urllib.parse import urlsplit

from opentelemetry.trace import SpanKind
from pydantic import JsonValue

from ...contracts.agent import Endpoint, ModelAgent
from ...contracts.plan import PlannedAgent
from ...llm.client import ModelClient, Relayed, Reply
from ...llm.wire import Json, Tokens
from ..episode import Episode
from ..spans import note
from ..supplies import Supplies

MIN_PATIENCE_SECONDS = 5
"""A request is given this long even near the time limit, since a shorter wait could not tell a server that is down."""

_CALL_AS_TEXT = re.compile(r'<tool_call>|<function=|\[TOOL_CALLS\]|"name":\s*"[\w-]+",\s*"(?:arguments|parameters)":')


async def play(spec: ModelAgent, agent: PlannedAgent, episode: Episode, supplies: Supplies) -> None:
    """Asks the model, runs the tools that it calls, and goes on until it and the user have no more to say."""
    with episode.clock.paused():
        folder = await supplies.folder(agent.code)
    skills = [path.read_text("utf-8-sig") for path in sorted(folder.iterdir())] if folder else []
    system = "\n\n".join(filter(None, (spec.system, *skills)))
    messages: list[JsonValue] = [{"role": "system", "content": system}] if system else []
    messages.append({"role": "user", "content": episode.open(system)})
    tools: list[JsonValue] = [{"type": "function", "function": t.described()} for t in episode.toolbox.tools.values()]
    request: Json = {"messages": messages, "seed": episode.seed, **({"tools": tools} if tools else {})}
    client, prompt_tokens = supplies.client(spec), 0
    while True:
        completion, _, body = await chat(client, request, episode)
        blocks: Json = {"blocks": body["content"]} if spec.kind == "anthropic" else {}
        said, counted = completion.message, (completion.usage or Tokens()).prompt_tokens
        if counted and counted < prompt_tokens:  # though the history only grows
            episode.flags.add("prompt_dropped")
        prompt_tokens = counted or prompt_tokens
        if not said.tool_calls:
            if tools and _CALL_AS_TEXT.search(said.content):
                episode.flags.add("tool_call_as_text")
            if (turn := await episode.reply(said.content, said.reasoning or "")) is None:
                return
            messages.append({"role": "assistant", "content": said.content, **blocks})
            messages.append({"role": "user", "content": turn})
            continue
        episode.say(said.content, said.reasoning or "")
        replayed: list[JsonValue] = []
        messages.append({"role": "assistant", "content": said.content, "tool_calls": replayed, **blocks})
        for asked in said.tool_calls:
            call_id = asked.id or f"call{len(messages):05}"  # nine letters and digits suit the strictest templates
            call = await episode.call(asked.function.name, asked.function.parsed(), call_id)
            # Broken arguments are replayed as {}: servers refuse every later request that holds them.
            function: Json = {"name": call.tool, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
            replayed.append({"id": call_id, "type": "function", "function": function})
            failed = "Error: " if call.error and call.tool != "shell" else ""
            messages.append({"role": "tool", "tool_call_id": call_id, "content": failed + call.result})


async def chat(client: ModelClient, request: Json | Relayed, episode: Episode) -> Reply:
    """One model call as part of an episode: a span, and a charge of its time, tokens and cost."""
    endpoint, replica = client.endpoint, episode.ticket.replica or client.endpoint.base_url[0]
    address = urlsplit(replica)
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": endpoint.kind,
        "gen_ai.request.model": endpoint.model,
        **{f"gen_ai.request.{name}": value for name, value in endpoint.sampling.model_dump().items()},
        "gen_ai.request.seed": None if endpoint.kind == "anthropic" else episode.seed,
        "server.address": address.hostname,
        "server.port": address.port,
    }
    patience = max(episode.clock.left_seconds, MIN_PATIENCE_SECONDS)
    with episode.clock.paused(), episode.trace.span(f"chat {endpoint.model}", attributes, kind=SpanKind.CLIENT) as span:
        completion, seconds, _ = reply = await client.chat(request, replica=replica, seconds=patience)
        tokens = completion.usage or Tokens()
        reason = completion.choices[0].finish_reason
        reported = {
            "gen_ai.response.id": completion.id,
            "gen_ai.response.model": completion.model,
            "gen_ai.response.finish_reasons": (reason,) if reason else None,
            "gen_ai.usage.input_tokens": tokens.prompt_tokens,
            "gen_ai.usage.output_tokens": tokens.completion_tokens,
        }
        note(span, reported)
    episode.on_call("model", seconds)
    try:
        episode.spend(tokens.prompt_tokens, tokens.completion_tokens, _cost(endpoint, tokens))
    finally:
        episode.clock.charge(seconds)
    return reply


def _cost(endpoint: Endpoint, tokens: Tokens) -> float | None:
    if not (prices := endpoint.prices) or tokens == Tokens():
        return None
    return ((tokens.prompt_tokens or 0) * prices.input + (tokens.completion_tokens or 0) * prices.output) / 1e6
