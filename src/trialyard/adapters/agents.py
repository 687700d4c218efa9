"""The agents of other harnesses: their settings, and names that keep different ones apart."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from pydantic import JsonValue

from trialyard.core.errors import InputError
from trialyard.core.json import Json, text

MAX_DEPTH = 50
_MAX_LABEL_CHARS = 60
_MAX_VALUE_CHARS = 30
_CREDENTIAL = re.compile(
    r"(api[_-]?key|(access|secret|private)[_-]?key([_-]?id)?|secret|password|authorization|cookie|credentials?"
    r"|(auth|access|api|session|bearer|hf|github|gh|csrf)[_-]?token|^token)$",
    re.IGNORECASE,
)
_LIKE_A_CREDENTIAL = re.compile(r"(key|token|pass|pwd|auth)$", re.IGNORECASE)

Settings = frozenset[tuple[str, str]]
"""Values by dotted name."""


class ForeignAgent(NamedTuple):
    """An agent as a harness records it. Two that are equal are one agent."""

    name: str
    settings: Settings = frozenset()
    benchmark: str = ""
    benchmark_settings: Settings = frozenset()
    """Those that each benchmark sets for itself, which tell agents apart only on one benchmark."""

    @property
    def all_settings(self) -> Settings:
        """Its own settings, and its benchmark's."""
        return self.settings | self.benchmark_settings


def flat_settings(where: object, nested: Json) -> Settings:
    """The settings by dotted name. Credentials, seeds and unset values are left out: they make no other agent."""

    def flatten(name: str, value: JsonValue, depth: int) -> Iterator[tuple[str, str]]:
        if depth > MAX_DEPTH:
            raise InputError(f"{where}: an agent's settings are nested over the limit of {MAX_DEPTH} levels")
        if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
            value = {str(place): item for place, item in enumerate(value, 1)}
        if isinstance(value, dict):
            for key, item in value.items():
                if key != "seed" and not _CREDENTIAL.search(key):
                    yield from flatten(f"{name}.{key}".lstrip("."), item, depth + 1)
        elif isinstance(value, float) and value.is_integer():
            yield name, str(int(value))
        elif isinstance(value, str) and _LIKE_A_CREDENTIAL.search(name):
            yield name, fingerprint(value)
        elif value in ("", []):
            if depth > 1:  # as in `kwargs.tools`, where a user chose it; at the top, it is only a default spelt out
                yield name, json.dumps(value)
        elif value is not None:
            yield name, text(value)

    return frozenset(flatten("", nested, 0))


def fingerprint(value: object) -> str:
    """A short mark that is the same for equal values, as in `#3fa2c1`."""
    return "#" + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:6]


def differing(settings: Collection[Settings]) -> set[str]:
    """The names whose value is not the same in all of these."""
    common = shared(settings)
    return {name for each in settings for name, _ in each - common}


def shared(settings: Collection[Settings]) -> Settings:
    """The values that all of these have."""
    first, *others = settings
    return first.intersection(*others)


def name_agents(agents: Collection[ForeignAgent], mask: Callable[[str], str]) -> dict[ForeignAgent, str]:
    """A name for each agent. Where several share one, it gains what differs, as in `cli/m[effort=high]`."""
    own: defaultdict[str, list[Settings]] = defaultdict(list)
    on_benchmark: defaultdict[tuple[str, Settings, str], list[Settings]] = defaultdict(list)
    for agent in agents:
        own[agent.name].append(agent.settings)
        on_benchmark[agent.name, agent.settings, agent.benchmark].append(agent.benchmark_settings)
    own_keys = {name: differing(settings) for name, settings in own.items()}
    benchmark_keys = {group: differing(settings) for group, settings in on_benchmark.items()}

    apart: dict[ForeignAgent, Settings] = {}
    for agent in agents:
        keys = own_keys[agent.name] | benchmark_keys[agent.name, agent.settings, agent.benchmark]
        apart[agent] = frozenset((name, value) for name, value in agent.all_settings if name in keys)

    meanings: defaultdict[tuple[str, str], set[Settings]] = defaultdict(set)
    for agent, settings in apart.items():
        meanings[agent.name, _label(settings)].add(settings)

    names: dict[ForeignAgent, str] = {}
    for agent, settings in apart.items():
        label = _label(settings)
        is_clear = len(meanings[agent.name, label]) == 1 and len(label) <= _MAX_LABEL_CHARS
        if not is_clear or not label.isprintable() or mask(label) != label:
            label = fingerprint(sorted(settings))
        names[agent] = f"{agent.name}[{label}]" if label else agent.name
    return names


def _label(settings: Settings) -> str:
    return ",".join(sorted({f"{name.rpartition('.')[2]}={_short(value)}" for name, value in settings}))


def _short(value: str) -> str:
    return value if len(value) <= _MAX_VALUE_CHARS and value.isprintable() else fingerprint(value)
