"""Keeps a maker's package from adding keys and accounts from the environment to a request."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")

_KEPT_HEADERS = ("accept", "content-type", "user-agent")


def only_ours(headers: Mapping[str, str], defaults: Iterable[str], omit: T) -> dict[str, str | T]:
    """Our headers, and the package's `omit` marker for each of its `defaults` that must not be sent."""
    wanted = {*_KEPT_HEADERS, *(name.lower() for name in headers)}
    names = [name.lower() for name in (*defaults, "authorization")]
    omitted = {name: omit for name in names if name not in wanted}
    return {**omitted, **headers}
