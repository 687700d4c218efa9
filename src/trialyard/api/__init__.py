"""Trialyard from Python. The names here and the commands are public; every other module may change.

`__init__.pyi` lists the names. Each is imported on first use, since every attempt of a Python agent imports this
package and needs almost none of it.
"""

import importlib
import re
from pathlib import Path

_EXPORT = re.compile(r"from (\S+) import (\w+) as ")
_MODULES = {name: module for module, name in _EXPORT.findall(Path(__file__).with_suffix(".pyi").read_text())}

__all__ = sorted(_MODULES)  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(_MODULES[name]), name)
