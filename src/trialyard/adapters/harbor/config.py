"""Harbor's task.toml, as of 0.26, with every key that Trialyard can honour. Any other is refused by name."""

import os
import re
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from trialyard.adapters.harbor.spec import Artifact, Healthcheck
from trialyard.core.base import AnyCase, InputModel, Many

_TEMPLATE = re.compile(r"\$\{(\w+)(?::-(.*))?\}")
_SIZE = re.compile(r"(?P<amount>[0-9]+(?:\.[0-9]+)?)(?P<unit>[KMG])")
_MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}


def _literal(value: str) -> str:
    """Harbor fills `${NAME}` from the user's environment, which would put keys in the pod and in the stored plan."""
    template = _TEMPLATE.fullmatch(value)
    if not template:
        return value
    name, default = template.groups()
    if default is None or os.environ.get(name, default) != default:
        raise ValueError(f"taking {name} from this machine's environment is not supported")
    return default


def _megabytes(size: object) -> object:
    spelt = _SIZE.fullmatch(size.strip().upper()) if isinstance(size, str) else None
    if not spelt:
        return size
    return round(float(spelt["amount"]) * _MEGABYTES[spelt["unit"]])


_Env = dict[str, Annotated[str, AfterValidator(_literal)]]
_Size = Annotated[PositiveInt, BeforeValidator(_megabytes)]
_Artifacts = Many[Annotated[Artifact, BeforeValidator(lambda a: {"source": a} if isinstance(a, str) else a)]]


class AgentSection(InputModel):
    """`[agent]`, of the task or of a step."""

    timeout_sec: PositiveFloat | None = None
    user: Literal["root", "0", 0] | None = None
    network_mode: Literal["public", "no-network"] | None = None


class VerifierSection(AgentSection):
    """`[verifier]`, of the task or of a step."""

    env: _Env = {}
    environment_mode: Literal["shared"] | None = None


class McpServerSection(InputModel):
    """One of `mcp_servers`."""

    name: str
    transport: Literal["stdio", "streamable-http"]
    url: str | None = None
    command: str = ""
    args: Many[str] = ()


class EnvironmentSection(InputModel):
    """`[environment]`, with its legacy keys."""

    build_timeout_sec: PositiveFloat = 600
    docker_image: str | None = None
    os: AnyCase[Literal["linux"]] = "linux"
    cpus: PositiveFloat = 1
    memory_mb: PositiveInt | None = None
    storage_mb: PositiveInt | None = None
    memory: _Size = 2048
    storage: _Size = 10240
    gpus: NonNegativeInt = 0
    workdir: str | None = None
    env: _Env = {}
    network_mode: Literal["public", "no-network"] | None = None
    allow_internet: bool = True
    mcp_servers: Many[McpServerSection] = ()
    healthcheck: Healthcheck | None = None


class StepSection(InputModel):
    """One of `[[steps]]`."""

    name: str
    agent: AgentSection = AgentSection()
    verifier: VerifierSection = VerifierSection()
    min_reward: float | dict[str, float] = {}
    healthcheck: Healthcheck | None = None
    artifacts: _Artifacts = ()


class SolutionSection(InputModel):
    """`[solution]`."""

    env: _Env = {}


class TaskToml(InputModel):
    """The whole file. `task` and `metadata` only describe it."""

    schema_version: str = ""
    version: str = ""
    source: str | None = None
    task: dict[str, JsonValue] = {}
    metadata: dict[str, object] = {}
    agent: AgentSection = AgentSection()
    verifier: VerifierSection = VerifierSection()
    environment: EnvironmentSection = EnvironmentSection()
    solution: SolutionSection = SolutionSection()
    artifacts: _Artifacts = ()
    steps: Many[StepSection] = ()
    multi_step_reward_strategy: Literal["mean", "final"] = "mean"
