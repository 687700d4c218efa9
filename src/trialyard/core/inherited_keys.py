"""Finds the keys in this process's environment that no file of a run names."""

import os
import re

from trialyard.core.secret_shapes import KEY, NAMES_A_SECRET

_MADE_UP_VALUE = re.compile(r"(?![/~.])(?:(?=\S*\d)\S{12,}|\S{20,})")
"""Neither a path nor a word, which could stand in evidence by chance."""
_PASSWORD_IN_ADDRESS = re.compile(r"://[^\s:/@]*:[^\s/]+@")


def inherited_keys() -> list[str]:
    """The variables of this process that hold keys, by their names or their values. A child process can read them."""
    return [name for name, value in os.environ.items() if _is_key(name, value.strip())]


def _is_key(name: str, value: str) -> bool:
    if KEY.fullmatch(value) or _PASSWORD_IN_ADDRESS.search(value):
        return True
    return bool(NAMES_A_SECRET.search(name) and _MADE_UP_VALUE.fullmatch(value))
