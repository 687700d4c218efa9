"""The base of every kind of agent."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from trialyard.core.agent import AgentSpec
from trialyard.core.errors import InputError
from trialyard.core.plan import PlannedAgent

if TYPE_CHECKING:
    from trialyard.runner.episode import Episode
    from trialyard.runner.sandbox.sandbox import Archive, Sandbox


class Agent(AgentSpec):
    """A kind of agent: its keys, its requirements and its behaviour.

    The methods run on a worker's event loop beside other attempts, so they must not block. Any may raise Stopped.
    """

    async def prepare(self, sandbox: "Sandbox", files: "Archive | None") -> None:
        """Gets a seeded sandbox ready, off the agent's clock. `files` is the archive of its `bundle`."""

    @abstractmethod
    async def run(self, episode: "Episode") -> None:
        """Works on the episode's instruction, and returns once it has given its answer."""

    async def stop(self, sandbox: "Sandbox") -> None:
        """Ends what it still has running in the sandbox, after a limit or an error has cut `run` short."""


def runnable(agent: PlannedAgent) -> Agent:
    """A planned agent with its behaviour. Raises InputError where its plugin no longer reads its stored settings."""
    assert agent.spec, "an imported run has nothing to run"
    if not isinstance(agent.spec, Agent):
        raise InputError(
            f"agent '{agent.name}' cannot run: the plugin for its kind, '{agent.spec.kind}', does not load, does not "
            "accept the settings that the run stored, or is no subclass of trialyard.api.plugins.Agent"
        )
    return agent.spec
