"""Changes every piece of a task's or an agent's text in a dossier, and none of its structure."""

import hashlib
from collections.abc import Callable
from typing import cast

from .runs import Dossier

_TEXT = frozenset(
    {"text", "reasoning", "arguments", "raw_arguments", "result", "answer", "cause", "detail", "rows", "subject"}
    | {"expected", "found", "reason", "failure_reason"}
)


def redacted(dossier: Dossier, change: Callable[[str], str]) -> Dossier:
    """The dossier with `change` applied: a mask, or `hashed`."""
    return Dossier.model_validate(_walk(dossier.model_dump(), change, inside=False))


def hashed(text: str) -> str:
    """What tells two texts apart, and no more."""
    return text and f"sha256:{hashlib.sha256(text.encode()).hexdigest()[:16]}"


def _walk(value: object, change: Callable[[str], str], *, inside: bool, named: bool = False) -> object:
    """`named` keys are the names of tables, which may be spelt like a field."""
    if isinstance(value, dict):
        return {
            key: _walk(item, change, inside=inside or (key in _TEXT and not named), named=key == "tables" and not named)
            for key, item in cast(dict[str, object], value).items()
        }
    if isinstance(value, list | tuple):
        return [_walk(item, change, inside=inside) for item in cast(list[object], value)]
    if not inside or value is None or isinstance(value, bool):
        return value
    changed = change(str(value))  # a card number may be stored as a number
    return value if changed == str(value) else changed
