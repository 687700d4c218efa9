"""The checks that a task file may hold."""

from typing import ClassVar

from pydantic import PositiveFloat

from .model import Spec


class BaseCheck(Spec):
    """One assertion over evidence."""

    kind: ClassVar[str]
    """The key that selects this check in a task file."""
    name: str = ""


class CommandCheck(BaseCheck):
    """A hidden command exits with 0."""

    kind = "command"
    command: str
    seconds: PositiveFloat | None = None


Check = CommandCheck
