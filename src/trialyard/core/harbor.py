"""What a Harbor task has beyond a task of our own: steps, each with a verifier that writes rewards."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from trialyard.core.base import InputModel, Many


class Healthcheck(InputModel):
    """As Harbor spells it."""

    command: str
    interval_sec: NonNegativeFloat = 5
    timeout_sec: PositiveFloat = 30
    start_period_sec: NonNegativeFloat = 0
    start_interval_sec: NonNegativeFloat = 5
    retries: PositiveInt = 3


class Artifact(InputModel):
    """A file or a folder of the sandbox that is kept with the evidence."""

    source: str
    destination: str | None = None
    exclude: Many[str] = ()


class Stage(InputModel):
    """One step. A task with none has a single one, whose `folder` is its own."""

    folder: str = ""
    instruction: str
    seconds: PositiveFloat
    verifier_seconds: PositiveFloat
    verifier_env: dict[str, str] = {}
    min_reward: dict[str, float] = {}
    healthcheck: Healthcheck | None = None
    artifacts: tuple[Artifact, ...] = ()

    @property
    def name(self) -> str:
        """As task.toml has it."""
        return self.folder.removeprefix("steps/")


class Harbor(InputModel):
    """The task's hidden archive holds its `tests`, `solution` and `steps` folders."""

    stages: tuple[Stage, ...]
    workdir: str | None = None
    healthcheck: Healthcheck | None = None
    strategy: Literal["mean", "final"] = "mean"
