"""The options that name a model as an agent, with no agent file."""

from typing import Annotated

import typer
from pydantic import ValidationError

from trialyard.core.agent import DEFAULT_MODEL_API, MODEL_APIS, AgentSpec, agent_class
from trialyard.core.errors import InputError

_PANEL = "A model, with no agent file"

Models = Annotated[
    list[str] | None,
    typer.Option("--model", metavar="NAME", help="The model's name on its server. Repeatable.", rich_help_panel=_PANEL),
]
BaseUrl = Annotated[
    list[str] | None,
    typer.Option(
        "--base-url",
        metavar="URL",
        help="Such as http://llm.internal:8000/v1. Repeat it for replicas.",
        rich_help_panel=_PANEL,
    ),
]
Api = Annotated[
    str | None,
    typer.Option(
        "--api",
        metavar="API",
        help="The server's protocol: openai (the default), openai-responses, anthropic or a plugin's.",
        rich_help_panel=_PANEL,
    ),
]
KeyVariable = Annotated[
    str | None,
    typer.Option("--api-key-env", metavar="VARIABLE", help="The variable that holds its key.", rich_help_panel=_PANEL),
]


def model_agents(models: list[str], base_urls: list[str], api: str | None, key_variable: str | None) -> list[AgentSpec]:
    """An agent for each model, named after it."""
    if not models and (base_urls or api or key_variable):
        raise InputError("name the server's model with --model")
    if models and not base_urls:
        raise InputError("--model needs --base-url, such as http://llm.internal:8000/v1")
    kind = api or DEFAULT_MODEL_API
    if kind not in MODEL_APIS.built_in_names():
        MODEL_APIS.get(kind)
    shared = {"kind": kind, "base_url": base_urls, "api_key_env": key_variable}
    try:
        return [agent_class(kind).model_validate({"name": model, "model": model, **shared}) for model in models]
    except ValidationError as error:
        problem = error.errors()[0]
        flag = str(problem["loc"][0]).replace("_", "-")
        raise InputError(f"--{flag}: {problem['msg'].removeprefix('Value error, ')}") from None
