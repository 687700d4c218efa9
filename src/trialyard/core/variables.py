"""`${VARIABLE}` in agent files.

Most are filled in when the file is read, so that the plan has the real conditions. Those in headers and in an address's
query may be keys, as may a whole value in a request's body: the plan keeps their names, and they are filled in as each
request is sent.
"""

import os
import re
from collections.abc import Callable, Mapping
from urllib.parse import quote

from pydantic import JsonValue

from trialyard.core.errors import InputError

REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^{}]*))?\}")
"""`${NAME}` or `${NAME:-default}`. With a second dollar it is that text itself."""


def substitute(template: str, escape: Callable[[str], str] = str, *, unset_is_text: bool = False) -> str:
    """The text with each variable's value. Raises InputError for one that is unset and has no default."""

    def value(found: re.Match[str]) -> str:
        escaped, name, default = found.groups()
        if escaped:
            return found[0][1:]
        given = os.environ.get(name, "").strip() or default
        if given is not None:
            return escape(given)
        if unset_is_text:
            return found[0]
        raise InputError(f"set the variable {name}, or write $${{{name}}} for that text itself")

    return REFERENCE.sub(value, template)


def variable_names(template: str) -> list[str]:
    """The variables that a text needs."""
    return [found[2] for found in REFERENCE.finditer(template) if not found[1]]


def resolve_address(address: str) -> str:
    """An address as it is sent."""
    return substitute(address, lambda value: quote(value, safe=""))


def resolve_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Headers as they are sent."""
    resolved = {name: substitute(value) for name, value in headers.items()}
    for name, value in resolved.items():
        if not value.isprintable():
            raise InputError(f"the header {name} must be one line")
    return resolved


def whole_variable(value: object) -> str | None:
    """The variable's name, where a value is `${NAME}` and nothing else."""
    found = REFERENCE.fullmatch(value) if isinstance(value, str) else None
    return found[2] if found and not found[1] and found[3] is None else None


def body_variables(body: JsonValue) -> list[str]:
    """The variables that `resolve_body` needs."""
    if isinstance(body, dict | list):
        parts = body.values() if isinstance(body, dict) else body
        return [name for part in parts for name in body_variables(part)]
    name = whole_variable(body)
    return [name] if name else []


def resolve_body(body: JsonValue) -> JsonValue:
    """A part of a request's body as it is sent."""
    if isinstance(body, dict):
        return {key: resolve_body(part) for key, part in body.items()}
    if isinstance(body, list):
        return [resolve_body(part) for part in body]
    return substitute(body) if isinstance(body, str) and whole_variable(body) else body
