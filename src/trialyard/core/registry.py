"""Finds a kind's class by its name. Built-in kinds and plugins alike are entry points, which load on first use."""

from functools import cache
from importlib import metadata
from typing import Generic, TypeVar

from trialyard.core.base import StoredModel, nearest
from trialyard.core.errors import InputError

T = TypeVar("T")


class Plugin(StoredModel):
    """A kind that a run takes from another package. A plan lists these, so that it can say what it lacks."""

    group: str
    kind: str
    package: str
    version: str

    def installed_version(self) -> str | None:
        """The version of the package that provides this kind here, or None where none does."""
        entry = _installed(self.group).get(self.kind)
        return entry.dist.version if entry and entry.dist else None


class Registry(Generic[T]):
    """The kinds of one thing, such as checks. `group` is their entry-point group, and `noun` names one in errors."""

    def __init__(self, group: str, noun: str) -> None:
        self.group = group
        self._noun = noun
        self._loaded: dict[str, type[T]] = {}

    def get(self, name: str) -> type[T]:
        """The class of this kind. Raises InputError, with the nearest name, where there is none."""
        found = self.find(name)
        if found is None:
            raise InputError(f"unknown {self._noun} '{name}'; {nearest(name, self.names())}")
        return found

    def find(self, name: str) -> type[T] | None:
        """The class of this kind, or None where nothing that is installed has it."""
        if name not in self._loaded:
            entry = self._entry(name)
            if entry is None:
                return None
            try:
                self._loaded[name] = entry.load()
            except Exception as error:
                if name in _built_in(self.group):
                    raise
                cause = f"{type(error).__name__}: {error}"
                raise InputError(
                    f"the {self._noun} '{name}' of {self.plugin(name)} cannot be loaded: {cause}"
                ) from error
        return self._loaded[name]

    def built_in_names(self) -> list[str]:
        """Trialyard's own kinds. This reads no other package's files, so it is quicker than `names`."""
        return list(_built_in(self.group))

    def names(self) -> list[str]:
        """Every kind that is installed, the built-in ones first."""
        return list(_built_in(self.group) | _installed(self.group))

    def plugin(self, name: str) -> str | None:
        """The package and version that provide this kind, or None where it is built in or unknown."""
        plugin = self.used(name)
        return f"{plugin.package} {plugin.version}" if plugin else None

    def used(self, name: str) -> Plugin | None:
        """What a plan records for this kind, or None where it is built in or unknown."""
        entry = None if name in _built_in(self.group) else self._entry(name)
        if entry is None or entry.dist is None:
            return None
        return Plugin(group=self.group, kind=name, package=entry.dist.name, version=entry.dist.version)

    def _entry(self, name: str) -> metadata.EntryPoint | None:
        """A plugin cannot take a built-in's name, which would change what stored tasks mean."""
        return _built_in(self.group).get(name) or _installed(self.group).get(name)


@cache
def _own_entries() -> metadata.EntryPoints:
    return metadata.distribution("trialyard").entry_points


@cache
def _built_in(group: str) -> dict[str, metadata.EntryPoint]:
    entries = sorted(_own_entries().select(group=group), key=lambda entry: entry.name)
    return {entry.name: entry for entry in entries}


@cache
def _installed(group: str) -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group=group)}
