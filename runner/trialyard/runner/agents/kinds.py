"""Finds the code for an agent's kind, and runs it on the agent's clock."""

from collections.abc import Awaitable, Callable
from typing import Any

from trialyard.core.plan import PlannedAgent
from trialyard.runner.agents import command, http, model, python, scripted
from trialyard.runner.episode import Episode
from trialyard.runner.resources import RunResources
from trialyard.runner.tracing import note

Play = Callable[[Any, PlannedAgent, Episode, RunResources], Awaitable[None]]
"""Takes the agent's spec first."""

KINDS: dict[str, Play] = {
    "openai": model.play,
    "openai-responses": model.play,
    "anthropic": model.play,
    "python": python.play,
    "http": http.play,
    "command": command.play,
    "scripted": scripted.play,
}


async def play(agent: PlannedAgent, episode: Episode, supplies: RunResources) -> None:
    """Returns when the agent has given its answer, and raises Stopped where it ends any other way."""
    assert agent.spec
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": agent.spec.kind,
        "gen_ai.agent.name": agent.name,
        "gen_ai.conversation.id": episode.trace.id,
    }
    with episode.trace.phase("agent", f"invoke_agent {agent.name}", attributes) as span:
        try:
            async with episode.clock.running():
                await KINDS[agent.spec.kind](agent.spec, agent, episode, supplies)
        finally:
            usage = episode.usage()
            note(
                span,
                {"gen_ai.usage.input_tokens": usage.input_tokens, "gen_ai.usage.output_tokens": usage.output_tokens},
            )
