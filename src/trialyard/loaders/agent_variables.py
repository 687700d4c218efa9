"""Fills in the variables of an agent file, and keeps keys out of what a run stores."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import cast
from urllib.parse import parse_qsl

from trialyard.core.agent import Connection
from trialyard.core.errors import InputError
from trialyard.core.variables import REFERENCE, substitute, variable_names, whole_variable
from trialyard.loaders.address_keys import is_made_up, refuse_key_in_address
from trialyard.loaders.yaml import Document, Location

_ADDRESS_KEYS = ("base_url", "url", "health")
_FREE_TEXT_KEYS = ("system", "env")
"""These may hold `${...}` for a reader other than us."""
_KEY_NAME = re.compile(
    r"(^|[^a-z])(api|access|auth|secret|private|subscription)?(key|token|secret|passw(or)?d|pwd|credentials?)($|[^a-z])"
    r"|(^|[^a-z])(auth|authorization|cookie|sig|signature|jwt)$",
    re.IGNORECASE,
)
_SCHEME = re.compile(r"^\s*(bearer|basic|token|key)\b", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{\{.*?\}\}")
_MIN_KEY_CHARS = 6


def fill_variables(document: Document) -> None:
    """Replaces each `${VARIABLE}` that is a condition of the run. A command's are its shell's."""
    document.data = _filled(document, document.data, ())


def _filled(document: Document, value: object, location: Location) -> object:
    if location == ("command",) or location in (("headers",), ("endpoint", "headers")):
        return value
    if isinstance(value, dict):
        items = cast(dict[str, object], value).items()
        return {key: _filled(document, item, (*location, key)) for key, item in items}
    if isinstance(value, list):
        return [_filled(document, item, (*location, index)) for index, item in enumerate(cast(list[object], value))]
    if not isinstance(value, str) or "${" not in value:
        return value
    try:
        key = next((step for step in reversed(location) if isinstance(step, str)), "")
        variable = whole_variable(value)
        if variable and _is_in_body(location) and (_KEY_NAME.search(variable) or _KEY_NAME.search(key)):
            return value
        if key in _ADDRESS_KEYS and location[0] in (key, "endpoint"):
            return _filled_address(value)
        return _filled_text(value, unset_is_text=bool(location) and location[0] in _FREE_TEXT_KEYS)
    except InputError as error:
        raise InputError(f"{document.path}:{document.lines.get(location, 1)}: {error}") from None


def _is_in_body(location: Location) -> bool:
    return location[:1] in (("request",), ("extra_body",)) or location[:2] == ("endpoint", "extra_body")


def _filled_text(template: str, *, unset_is_text: bool = False) -> str:
    for name in variable_names(template):
        is_text = unset_is_text and substitute(f"${{{name}}}", unset_is_text=True) == f"${{{name}}}"
        if _KEY_NAME.search(name) and not is_text:
            raise InputError(
                f"{name} looks like a key, and its value would be stored with the run. "
                "Name it in `api_key_env` or `secrets`, or use it in `headers`"
            )
    return substitute(template, unset_is_text=unset_is_text)


def _filled_address(address: str) -> str:
    base, mark, query = address.partition("?")
    pairs = [_filled_text(pair) if pair.startswith("api-version=") else pair for pair in query.split("&")]
    filled = REFERENCE.sub(lambda found: _filled_part(found[0], is_in_path=_is_in_path(base, found.start())), base)
    return filled + mark + "&".join(pairs)


def _is_in_path(address: str, position: int) -> bool:
    return "/" in address[:position].replace("://", "", 1)


def _filled_part(reference: str, *, is_in_path: bool) -> str:
    """A key in an address's path stays a variable, which is filled in as each request is sent."""
    names = variable_names(reference)
    if is_in_path and names and (_KEY_NAME.search(names[0]) or is_made_up(substitute(reference))):
        return reference
    return _filled_text(reference)


def refuse_typed_keys(agent_name: str, connections: Sequence[Connection]) -> None:
    """Raises InputError where a header or an address holds a key itself, since a plan is stored and shown."""
    for where, name, value in _sent_pairs(connections):
        typed = _SCHEME.sub("", _PLACEHOLDER.sub("", REFERENCE.sub(r"\3", value))).strip()
        is_built_on_a_variable = bool(variable_names(value) or _PLACEHOLDER.search(value)) and len(typed) < 20
        is_key = _KEY_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "-", name)) or _SCHEME.match(value)
        if is_key and len(typed) >= _MIN_KEY_CHARS and not is_built_on_a_variable:
            raise InputError(
                f"agent '{agent_name}': {where} '{name}' holds a key, which would be stored with the run. "
                "Put the key in a variable, and write ${VARIABLE} in its place"
            )
    for connection in connections:
        for address in connection.addresses:
            refuse_key_in_address(address, f"agent '{agent_name}'")


def _sent_pairs(connections: Iterable[Connection]) -> Iterator[tuple[str, str, str]]:
    for connection in connections:
        yield from (("the header", name, value) for name, value in connection.headers.items())
        for address in connection.addresses:
            yield from (("the address's", name, value) for name, value in parse_qsl(address.partition("?")[2]))
