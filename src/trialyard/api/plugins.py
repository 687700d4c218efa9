"""The classes that a plugin builds on. `docs/extending.md` says how each kind is written and registered."""

from trialyard.core.base import InputModel

__all__ = [
    "InputModel",
]
