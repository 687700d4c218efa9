"""A deployed service as an agent."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from trialyard.core.agent import AgentRequirements, AgentTraits
from trialyard.runner.agents.base import Agent
from trialyard.runner.agents.http_service import HttpService

if TYPE_CHECKING:
    from trialyard.runner.episode import Episode


class HttpAgent(HttpService, Agent):
    """A deployed service with its own tools, which gets one request for each of the user's turns."""

    traits = AgentTraits(uses_task_tools=False, implied_by="url")

    def requirements(self) -> AgentRequirements:
        """Its own service, and the address for its spans."""
        return AgentRequirements(service=self, spans_address=self.spans.listen if self.spans else "")

    def fields_to_search(self) -> Mapping[str, str]:
        """Its request's body."""
        return {"request": "Put it in a variable, and write ${VARIABLE} in its place"}

    async def run(self, episode: "Episode") -> None:
        """Sends the user's turns, all under one fresh conversation id."""
        with episode.clock.paused():
            from trialyard.runner.agents.http_turns import send_turns

        await send_turns(self, episode)
