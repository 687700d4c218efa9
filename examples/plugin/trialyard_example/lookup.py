"""A kind of agent: a baseline with no model, which shows how much of a suite one search can pass."""

from trialyard.api.plugins import Agent, AgentTraits, Episode


class LookupAgent(Agent):
    """Passes each of the user's turns to one tool, and answers with the result."""

    traits = AgentTraits(scripted=True)

    tool: str
    argument: str = "query"

    async def run(self, episode: Episode) -> None:
        """Makes one call for each turn."""
        turn = episode.open()
        while turn is not None:
            call = await episode.call(self.tool, {self.argument: turn})
            turn = await episode.reply(call.result)
