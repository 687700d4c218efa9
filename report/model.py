"""What a report says. These models load without numpy, and their JSON is public."""

from ..contracts.model import Format, Model
from ..contracts.task import Kind


class Counts(Model):
    """How the planned trials stand."""

    planned: int
    passed: int
    failed: int
    undetermined: int
    review: int
    pending: int


class TaskScore(Counts):
    """One agent on one task."""

    task: str


class AgentScore(Counts):
    """One agent on the tasks of one kind."""

    agent: str
    kind: Kind
    scores_stand: bool
    pass_at_k: dict[int, float | None]
    pass_hat_k: dict[int, float | None]
    tasks_at_k: dict[int, int]
    tasks: tuple[TaskScore, ...]


class Report(Model):
    """The answer for one run."""

    format: Format = 1
    run: str
    complete: bool
    agents: tuple[AgentScore, ...]
    incidents: tuple[str, ...] = ()

    @property
    def stands(self) -> bool:
        """Whether the run is finished and all of its scores stand."""
        return self.complete and all(entry.scores_stand for entry in self.agents)
