"""Compose's `${VARIABLE}` and its `.env` files. The host's own variables are never read here."""

import re
from collections.abc import Mapping
from pathlib import Path

from trialyard.core.host_variables import HostVariable, Template
from trialyard.loaders.yaml import MAX_FILE_BYTES

Known = Mapping[str, Template]
"""The variables that the task itself sets."""

MAX_VALUE_CHARS = 100_000

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_REFERENCE = re.compile(
    rf"\$(?:(?P<dollar>\$)|(?P<bare>{_NAME})"
    rf"|\{{(?P<name>{_NAME})(?:(?P<operator>:?[-?])(?P<default>[^${{}}]*))?\}}|(?P<other>\{{))"
)
_ASSIGNMENT = re.compile(rf"(?:export\s+)?(?P<name>{_NAME})\s*(?:[=:]\s*(?P<value>.*))?")
_QUOTED = re.compile(r"""(?:'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*)")\s*(?:#.*)?""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", '"': '"', "$": "$$"}


def interpolate(text: str, known: Known) -> Template:
    """A text with the task's own variables filled in. Any other is left for the host."""
    parts: list[str | HostVariable] = []
    position = size = 0
    for found in _REFERENCE.finditer(text):
        value = _value(found, known)
        size += sum(len(str(part)) for part in value)
        if size > MAX_VALUE_CHARS:
            raise ValueError(f"its variables come to over {MAX_VALUE_CHARS:,} characters")
        parts += [text[position : found.start()], *value]
        position = found.end()
    return tuple(part for part in (*parts, text[position:]) if part)


def plain_text(text: str, known: Known) -> str:
    """A text that is stored with the run, so that each of the host's variables in it has its default."""
    parts: list[str] = []
    for part in interpolate(text, known):
        if isinstance(part, str):
            parts.append(part)
        elif part.default is None:
            raise ValueError(
                f"${{{part.name}}} has no value: the host's variables reach only a service's `environment`. "
                "Give it a default, or write $$ for a dollar sign"
            )
        else:
            parts.append(part.default)
    return "".join(parts)


def inherited(name: str, known: Known) -> Template:
    """The value of a variable that is named with none."""
    return known.get(name, (HostVariable(name=name),))


def read_env_file(path: Path, known: Known) -> dict[str, Template]:
    """The variables of a `.env` file. A value may use those that are known, and those above it."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path.name} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    found: dict[str, Template] = {}
    in_scope = dict(known)
    for number, line in enumerate(map(str.strip, path.read_text("utf-8-sig").splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        assignment = _ASSIGNMENT.fullmatch(line)
        if not assignment:
            raise ValueError(f"line {number} of {path.name} is not NAME=VALUE")
        name, value = assignment["name"], assignment["value"]
        found[name] = inherited(name, in_scope) if value is None else _env_value(name, value, in_scope)
        if name not in known:
            in_scope[name] = found[name]
    return found


def _env_value(name: str, value: str, known: Known) -> Template:
    if not value.startswith(("'", '"')):
        return interpolate(value.partition(" #")[0].rstrip(), known)
    quoted = _QUOTED.fullmatch(value)
    if not quoted:
        raise ValueError(f"the quotes of {name} must close on its line")
    if quoted["single"] is not None:
        return (quoted["single"],)
    return interpolate(re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), quoted["double"]), known)


def _value(found: re.Match[str], known: Known) -> Template:
    if found["dollar"]:
        return ("$",)
    if found["other"]:
        shown = found.string[found.start() :][:60]
        raise ValueError(f"'{shown}' is not supported; write ${{NAME}}, ${{NAME:-default}} or ${{NAME:?message}}")
    name, operator = found["bare"] or found["name"], found["operator"] or ""
    default = found["default"] if operator.endswith("-") else None
    if name not in known:
        return (HostVariable(name=name, default=default),)
    if operator == ":-" and not any(known[name]):
        return (default or "",)
    return known[name]
