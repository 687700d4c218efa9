"""Agent files: what is evaluated, and the model endpoints behind agents, judges and simulated users."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from .model import Many, Spec

IN_AGENT = "TRIALYARD_IN_AGENT"
"""Set in the environment of a Python agent's process."""


def _address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"'{url}' is not an address such as http://llm.internal:8000/v1")
    if parts.username or parts.password:
        raise ValueError("addresses are stored with the run, so put the key in a variable named by api_key_env")
    return url.rstrip("/").removesuffix("/chat/completions")


class Prices(Spec):
    """The price of a million tokens, in any one currency."""

    input: NonNegativeFloat = 0
    output: NonNegativeFloat = 0


class Sampling(Spec):
    """Sent with each request where set. Each trial's own seed is derived from `seed`."""

    temperature: NonNegativeFloat | None = None
    top_p: NonNegativeFloat | None = None
    max_tokens: PositiveInt | None = None
    seed: int | None = None


class Endpoint(Spec):
    """A model on an OpenAI-compatible server, or on several replicas of one."""

    name: str = ""
    kind: Literal["openai"] = "openai"
    base_url: Many[Annotated[str, AfterValidator(_address)]] = Field(min_length=1)
    model: str
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    sampling: Sampling = Sampling()
    extra_body: dict[str, JsonValue] = {}
    prices: Prices | None = None
    concurrency: PositiveInt | None = None
    """The most requests in flight across the whole run."""
    timeout_seconds: PositiveFloat = 300
    retries: NonNegativeInt = 4


class ModelAgent(Endpoint):
    """Our own tool loop around a model."""

    system: str = ""
    skills: Many[str] = ()
    """Files whose text is added to the system prompt."""
    facts: dict[str, str] = {}


class PythonAgent(Spec):
    """The user's async function, as `file.py:name` or `package.module:name`."""

    name: str = ""
    kind: Literal["python"]
    function: str = Field(pattern=r"^.+:[A-Za-z_]\w*$")
    include: Many[str] = ()
    """Files and folders that it needs, beyond the neighbouring modules that it imports."""
    options: dict[str, JsonValue] = {}
    secrets: Many[str] = ()
    """Environment variables whose values must never be stored."""
    facts: dict[str, str] = {}


class ScriptedAgent(Spec):
    """Replays one of a task's scripts or, with the chance `slip`, one of its counter-examples."""

    name: str = ""
    kind: Literal["scripted"]
    script: str = "reference"
    slip: float = Field(default=0, ge=0, le=1)
    facts: dict[str, str] = {}


Agent = ModelAgent | PythonAgent | ScriptedAgent
AGENT_KINDS: dict[str, type[Agent]] = {"openai": ModelAgent, "python": PythonAgent, "scripted": ScriptedAgent}
