"""Agent files: what is evaluated, and the model endpoints behind agents, judges and simulated users."""

import json
import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from trialyard.core.base import Address, AnyCase, InputModel, Many, Variable, nearest
from trialyard.core.variables import body_variables, variable_names

IN_AGENT = "TRIALYARD_IN_AGENT"
"""Set in the environment of a Python agent's process."""


PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_PLACEHOLDERS = ("message", "messages", "conversation", "user", "task", "seed")


def _base(url: str) -> str:
    address, mark, query = url.partition("?")
    return re.sub(r"(/chat/completions|/responses|/messages)?/*$", "", address) + mark + query


def _variables(*templates: str) -> tuple[str, ...]:
    return tuple(name for template in templates for name in variable_names(template))


class Prices(InputModel):
    """The price of a million tokens, in any one currency."""

    input: NonNegativeFloat = 0
    output: NonNegativeFloat = 0
    cached_input: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None
    """Input that was read from the server's cache, and written to it. Both default to `input`."""
    reasoning: NonNegativeFloat | None = None
    """Defaults to `output`."""


class Sampling(InputModel):
    """Sent with each request where set. Each trial's own seed is derived from `seed`."""

    temperature: NonNegativeFloat | None = None
    top_p: NonNegativeFloat | None = None
    max_tokens: PositiveInt | None = None
    seed: int | None = None


class Endpoint(InputModel):
    """A model on a server that speaks one of OpenAI's or Anthropic's protocols, or on several replicas of one."""

    name: str = ""
    kind: Literal["openai", "openai-responses", "anthropic"] = "openai"
    base_url: Many[Annotated[Address, AfterValidator(_base)]] = Field(min_length=1)
    model: str
    api_key_env: Variable | None = None
    headers: dict[str, str] = {}
    sampling: Sampling = Sampling()
    extra_body: dict[str, JsonValue] = {}
    prices: Prices | None = None
    concurrency: PositiveInt | None = None
    """The most requests in flight across the whole run."""
    timeout_seconds: PositiveFloat = 300
    """The longest silence, before a reply or within one."""
    retries: NonNegativeInt = 4

    @property
    def addresses(self) -> tuple[str, ...]:
        """Where its requests go."""
        return self.base_url

    @property
    def secret_names(self) -> tuple[str, ...]:
        """The variables that hold its keys."""
        sent = (*_variables(*self.headers.values(), *self.addresses), *body_variables(self.extra_body))
        return (*filter(None, [self.api_key_env]), *sent)


class ModelAgent(Endpoint):
    """Our own tool loop around a model."""

    system: str = ""
    system_file: str = ""
    """A file that holds the system prompt. A plan has its text as `system`."""
    skills: Many[str] = ()
    """Files whose text is added to the system prompt."""
    facts: dict[str, str] = {}


class PythonAgent(InputModel):
    """The user's async function, as `file.py:name` or `package.module:name`."""

    name: str = ""
    kind: Literal["python"]
    function: str = Field(pattern=r"^.+:[A-Za-z_]\w*$")
    include: Many[str] = ()
    """Files and folders that it needs, beyond the neighbouring modules that it imports."""
    options: dict[str, JsonValue] = {}
    secrets: Many[str] = ()
    """Environment variables whose values must never be stored."""
    spans: bool = False
    """Gives its process an OpenTelemetry provider, whose spans join the trial's trace."""
    own_tools: bool | None = None
    """Whether it has tools beyond the task's. Where this is not said, the task and the agent's code decide."""
    facts: dict[str, str] = {}


class ReplyFields(InputModel):
    """Where each thing is in a service's JSON reply, as a dotted path. Four are paths within one of `calls`."""

    answer: str = "answer"
    calls: str | None = None
    tool: str = "name"
    arguments: str = "arguments"
    result: str = "result"
    error: str = "error"
    input_tokens: str | None = None
    output_tokens: str | None = None
    cost: str | None = None


class SentSpans(InputModel):
    """Where a service sends its spans, over OTLP/HTTP."""

    listen: str = Field(pattern=r"^.+:[0-9]{1,5}$")
    wait_seconds: PositiveFloat = 30
    """For the span in which the service handled the turn, which ends last."""
    settle_seconds: NonNegativeFloat = 0.2
    """After that, for the spans of its other processes."""


class HttpAgent(InputModel):
    """A deployed service with its own tools, which gets one request for each of the user's turns."""

    name: str = ""
    kind: Literal["http"]
    url: Address
    api_key_env: Variable | None = None
    headers: dict[str, str] = {}
    request: dict[str, JsonValue] = {"conversation": "{{conversation}}", "message": "{{message}}"}
    reply: ReplyFields = ReplyFields()
    spans: SentSpans | None = None
    health: Address | None = None
    facts: dict[str, str] = {}

    @property
    def addresses(self) -> tuple[str, ...]:
        """Where its requests go."""
        return (self.url, *filter(None, [self.health]))

    @property
    def secret_names(self) -> tuple[str, ...]:
        """The variables that hold its keys."""
        sent = (*_variables(*self.headers.values(), *self.addresses), *body_variables(self.request))
        return (*filter(None, [self.api_key_env]), *sent)

    @model_validator(mode="after")
    def _fillable(self) -> Self:
        used = PLACEHOLDER.findall(json.dumps([self.url, self.headers, self.request]))
        if stray := [name for name in used if name not in _PLACEHOLDERS]:
            raise ValueError(f"there is no placeholder '{stray[0]}'; {nearest(stray[0], _PLACEHOLDERS)}")
        if not {"message", "messages"} & set(used):
            raise ValueError("the request needs {{message}} or {{messages}}")
        if self.spans and self.reply.calls:
            raise ValueError("take its tool calls from either `spans` or `reply.calls`")
        return self


class CommandAgent(InputModel):
    """A command-line harness that runs in the sandbox, and reaches its model through the worker."""

    name: str = ""
    kind: Literal["command"]
    command: str = Field(min_length=1)
    endpoint: Endpoint | None = None
    image: str = ""
    """Has the harness, and stands in for the default image."""
    files: str = ""
    snapshot: str = ""
    """A folder, or a pushed snapshot, that is unpacked at `$HARNESS`."""
    env: dict[str, str] = {}
    secrets: Many[Variable] = ()
    """Variables of the worker that the harness gets, and whose values are never stored."""
    answer: AnyCase[Literal["model", "output"]] = "model"
    tool_names: dict[str, str] = {}
    """What checks call the harness's own tools."""
    facts: dict[str, str] = {}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.files and self.snapshot:
            raise ValueError("give `files` or `snapshot`, not both")
        return self


class ScriptedAgent(InputModel):
    """Replays one of a task's scripts or, with the chance `slip`, one of its counter-examples."""

    name: str = ""
    kind: Literal["scripted"]
    script: str = "reference"
    slip: float = Field(default=0, ge=0, le=1)
    facts: dict[str, str] = {}


Agent = ModelAgent | PythonAgent | HttpAgent | CommandAgent | ScriptedAgent
AGENT_KINDS: dict[str, type[Agent]] = {
    "openai": ModelAgent,
    "openai-responses": ModelAgent,
    "anthropic": ModelAgent,
    "python": PythonAgent,
    "http": HttpAgent,
    "command": CommandAgent,
    "scripted": ScriptedAgent,
}


def endpoint_of(spec: Agent | Endpoint | None) -> Endpoint | None:
    """The model that Trialyard calls for this agent, if it calls one."""
    return spec.endpoint if isinstance(spec, CommandAgent) else spec if isinstance(spec, Endpoint) else None


def secrets_of(spec: Agent | Endpoint | None) -> tuple[str, ...]:
    """The environment variables that this agent needs, and that must never be stored."""
    if isinstance(spec, PythonAgent):
        return spec.secrets
    holder = spec if isinstance(spec, HttpAgent) else endpoint_of(spec)
    own = spec.secrets if isinstance(spec, CommandAgent) else ()
    return (*own, *(holder.secret_names if holder else ()))
