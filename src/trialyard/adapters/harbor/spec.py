"""What a Harbor task has beyond a task of our own: steps, each with a verifier that writes rewards."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from trialyard.core.base import InputModel, Many
from trialyard.core.task_source import SourceSpec, SourceTraits


class Healthcheck(InputModel):
    """A command that must succeed before a step starts, with the keys that Harbor gives it."""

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
        """The step's name in task.toml."""
        return self.folder.removeprefix("steps/")


class HarborSpec(SourceSpec):
    """A Harbor task's steps. The task's hidden archive holds its `tests`, `solution` and `steps` folders."""

    traits = SourceTraits(
        noun="Harbor task",
        reference_file="solution/solve.sh",
        requires_reference=False,
        needs_own_image=True,
        hidden_files_run_in_attempt=True,
        imported_with_prefix=True,
    )

    source: str = "harbor"
    stages: tuple[Stage, ...]
    workdir: str | None = None
    healthcheck: Healthcheck | None = None
    strategy: Literal["mean", "final"] = "mean"
