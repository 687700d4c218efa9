"""Refuses a key that was typed where a run would store it. `agent_variables` does the same for headers and addresses.

A plan is stored as it was typed, so that a run can resume. These rules are no part of the models, since plans that
were stored before them must still open.
"""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from pydantic import JsonValue

from trialyard.core.agent import AgentRequirements, AgentSpec
from trialyard.core.environment import DEFAULT_IMAGE
from trialyard.core.errors import InputError
from trialyard.core.secret_shapes import KEY, NAMED_VALUE, NAMES_A_SECRET
from trialyard.core.settings import Settings
from trialyard.core.task import Task
from trialyard.loaders.address_keys import refuse_key_in_address
from trialyard.loaders.agent_variables import refuse_typed_keys

MAX_SEARCHED_FILE_BYTES = 1 << 20

_MIN_KEY_CHARS = 8
_LONG_KEY_CHARS = 16
_NO_KEY = re.compile(
    r"[A-Z_]+|[<\[/~.].*|.*(?:\$[A-Za-z_{(]|\{\{|\s).*"  # a variable's name, a model's token, a path, a template, prose
    r"|(?i:.*(?:dummy|placeholder|example|changeme|unused|no.?key|not.?(?:needed|required|used)|xxxx).*)",
    re.DOTALL,
)
_USE_A_VARIABLE = "Put it in a variable, and write ${VARIABLE} in its place"
_LOOPBACK = re.compile(r"@(?:localhost|127\.0\.0\.1|\[::1\])\b")


def refuse_keys_in_settings(settings: Settings) -> None:
    """Raises InputError where a run's facts, its judge or its simulated user hold a key."""
    _refuse("--fact", {"facts": dict(settings.facts)}, "Take it out")
    for option, endpoint in (("--judge", settings.judge), ("--user-model", settings.user_model)):
        if endpoint:
            needs = AgentRequirements(endpoint=endpoint)
            _refuse_keys_of(needs, endpoint.model_dump(mode="json"), (), option, option)


def refuse_keys_in_agent(spec: AgentSpec, files: Collection[Path], where: str) -> None:
    """Raises InputError where the agent's settings, or the files that are stored with it, hold a key."""
    settings = spec.model_dump(mode="json")
    _refuse_keys_of(spec.requirements(), settings, files, spec.name, where)
    for field, remedy in spec.fields_to_search().items():
        _refuse(where, {field: settings.get(field)}, remedy)
    _refuse(where, {"facts": dict(spec.facts)}, "Take it out")


def _refuse_keys_of(
    needs: AgentRequirements, settings: JsonValue, files: Collection[Path], name: str, where: str
) -> None:
    """Refuses a key in what is sent to a server, and the value of a needed variable anywhere."""
    refuse_typed_keys(name, needs.connections)
    for variable in needs.secret_names:
        value = os.environ.get(variable, "").strip()
        place = _place_of(value, settings, files) if _looks_real(value) else ""
        if place:
            raise InputError(
                f"{where}: {place} holds the value of {variable}, and would be stored with the run. Take it out"
            )
    if needs.endpoint:
        _refuse(where, {"extra_body": needs.endpoint.extra_body}, _USE_A_VARIABLE)


def refuse_keys_in_task(task: Task, where: str) -> None:
    """Raises InputError where a task holds a key to something outside its sandbox.

    What the sandbox is given anyway is part of the task, as the password of its own database is.
    """
    environment = task.environment
    given = " ".join((task.instruction, environment.model_dump_json(include={"env", "services", "containers"})))
    for server in environment.mcp:
        _refuse(where, {"mcp": {"url": server.url}}, _USE_A_VARIABLE)
        refuse_key_in_address(server.url or "", f"{where}: MCP server '{server.name}'")
        typed: JsonValue = {"mcp": {"env": dict(server.env), "command": server.command}}
        _refuse(where, typed, "List a variable under the server's `secrets`, and the server is given it", given)
    if task.outside:
        hooks = task.outside.model_dump(mode="json", include={"setup", "observe", "teardown"})
        _refuse(where, {"outside": hooks}, "List a variable under `outside.secrets`, and use that")
    has_own_servers = environment.has_services or environment.image != DEFAULT_IMAGE
    for _, name, check in task.checks():
        for field, text in _texts(check.model_dump(mode="json")):
            is_database = field.endswith(("database", *check.traits.database_keys))
            if is_database and not (has_own_servers and _LOOPBACK.search(text)):
                remedy = "Put the address in a variable, list that under `outside.secrets`, and write $VARIABLE"
                _refuse(where, {name: {field: text}}, remedy, given)


def _refuse(where: str, typed: JsonValue, remedy: str, given: str = "") -> None:
    for field, text in _texts(typed):
        if any(_looks_real(key) and key not in given for key in _keys(field, text)):
            raise InputError(f"{where}: `{field}` holds a key, which would be stored with the run. {remedy}")


def _texts(value: JsonValue, field: str = "") -> Iterator[tuple[str, str]]:
    """Each text with its dotted path."""
    if isinstance(value, str):
        yield field, value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, field)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, f"{field}.{key}".removeprefix("."))


def _keys(field: str, text: str) -> Iterator[str]:
    """What may be keys in one text."""
    if NAMES_A_SECRET.search(field[-40:]):
        yield re.sub(r"^(?i:bearer|basic|token) ", "", text)
    is_prompt = (
        field.startswith(("options.", "request.", "extra_body.")) and " " in text.strip()
    )  # it may hold a secret for the agent to keep
    if not is_prompt:
        yield from ("".join(found[0].split()) for found in KEY.finditer(text))
        yield from (found[0].removeprefix(next(filter(None, found.groups()))) for found in NAMED_VALUE.finditer(text))


def _looks_real(key: str) -> bool:
    """Whether it is neither a plain word nor a stand-in such as `EMPTY`, which servers with no key are given."""
    if len(key) < _MIN_KEY_CHARS or _NO_KEY.fullmatch(key):
        return False
    is_words = re.fullmatch(r"[A-Za-z][a-z]*(?:[_-][a-z]+)*", key)
    return not is_words or (key.isalpha() and len(key) >= _LONG_KEY_CHARS)


def _place_of(value: str, settings: JsonValue, files: Collection[Path]) -> str:
    for field, text in _texts(settings):
        if value in text:
            return f"`{field}`"
    for given in files:
        for file in sorted(given.rglob("*")) if given.is_dir() else [given]:
            is_searched = file.is_file() and file.stat().st_size <= MAX_SEARCHED_FILE_BYTES
            if is_searched and os.access(file, os.R_OK) and os.fsencode(value) in file.read_bytes():
                return str(file)
    return ""
