"""How an agent and a task take turns: the steps of a task, and what follows each."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from trialyard.core.task import Task
from trialyard.runner.observer import Observer


class Step(NamedTuple):
    """One instruction, which the agent starts afresh with a time limit of its own. Steps count from 0."""

    number: int
    instruction: str
    seconds: float


class TaskProtocol(Protocol):
    """One attempt's way through its task. Any method may raise Stopped."""

    async def prepare(self) -> None:
        """Gets a seeded sandbox ready for the first step."""

    def steps(self) -> Sequence[Step]:
        """The task's steps, in order."""
        ...

    async def give_solution(self, step: Step) -> None:
        """Puts in the sandbox whatever the reference, and no other agent, needs for this step."""

    async def observe(self, step: Step, observer: Observer) -> bool:
        """Observes what the agent left of this step, and says whether the task goes on to the next."""
        ...


class PlainProtocol:
    """A task of Trialyard's own: one step, and then its checks' probes."""

    def __init__(self, task: Task) -> None:
        self._task = task

    async def prepare(self) -> None:
        """The snapshot is all that it needs."""

    def steps(self) -> Sequence[Step]:
        """The one step."""
        return [Step(0, self._task.instruction, self._task.limits.seconds)]

    async def give_solution(self, step: Step) -> None:
        """The reference is a script of calls, and needs no files."""

    async def observe(self, step: Step, observer: Observer) -> bool:
        """Takes every probe."""
        await observer.at_end()
        return False
