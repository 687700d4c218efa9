"""Variables that a task takes from the machine that runs it. It gets only those that the run names in `pass_env`."""

import os
from collections.abc import Collection, Iterable, Mapping

from trialyard.core.base import InputModel
from trialyard.core.errors import InputError


class HostVariable(InputModel):
    """The place of such a variable in a text. Its value is a secret, so a plan holds only this."""

    name: str
    default: str | None = None
    """What stands there where the run does not pass it. With None the run must."""


Template = tuple[str | HostVariable, ...]
"""A text in parts."""
HostEnv = dict[str, Template]
"""Variables of a sandbox whose values are made from those of the host."""


def split_env(env: Mapping[str, Template]) -> tuple[dict[str, str], HostEnv]:
    """The variables that are plain text, and those that need the host."""
    plain: dict[str, str] = {}
    from_host: HostEnv = {}
    for name, template in env.items():
        if any(isinstance(part, HostVariable) for part in template):
            from_host[name] = template
        else:
            plain[name] = "".join(map(str, template))
    return plain, from_host


def required_names(envs: Iterable[HostEnv]) -> list[str]:
    """The host's variables that have no default."""
    parts = (part for env in envs for template in env.values() for part in template)
    return sorted({part.name for part in parts if isinstance(part, HostVariable) and part.default is None})


def fill_env(env: HostEnv, passed: Collection[str]) -> dict[str, str]:
    """The values, as this process has them. No variable is read that is not among those `passed`."""
    return {name: "".join(_fill(part, passed) for part in template) for name, template in env.items()}


def _fill(part: str | HostVariable, passed: Collection[str]) -> str:
    if isinstance(part, str):
        return part
    if part.name not in passed:
        if part.default is None:
            raise InputError(f"a task takes {part.name} from the host; allow that with --pass-env {part.name}")
        return part.default
    value = os.environ.get(part.name, "").strip()
    if not value:
        raise InputError(f"{part.name}, which --pass-env names, is not set where the trials run")
    return value
