"""One conversation that an agent had elsewhere."""

from typing import Literal

from ..evidence import Evidence
from ..model import Format, Model
from .values import Json

MAX_ATTRIBUTES = 300
MAX_ATTRIBUTE_CHARS = 200

Gap = Literal["text", "arguments", "results", "ending"]


class ToolSpec(Model):
    """A tool as the agent was offered it."""

    name: str
    description: str = ""
    parameters: Json = {}


class Conversation(Model):
    """A transcript, with what is known about it and what was not recorded."""

    format: Format = 1
    id: str = ""
    source: str = ""
    started: float | None = None
    traces: tuple[str, ...] = ()
    attributes: dict[str, str] = {}
    """Short values of its spans and resources, or of its log's other keys."""
    tools: tuple[ToolSpec, ...] = ()
    evidence: Evidence = Evidence()
    unanswered: tuple[int, ...] = ()
    """The places in `evidence.calls` of calls whose result was not recorded."""
    gaps: tuple[Gap, ...] = ()
    missing: str = ""
    """Why nothing can be concluded from it."""


def short_values(source: Json, prefix: str = "") -> dict[str, str]:
    """The values that rules can select by. Nested keys are joined with dots."""
    found: dict[str, str] = {}
    for key, value in source.items():
        if len(found) >= MAX_ATTRIBUTES:
            break
        if isinstance(value, dict):
            found |= short_values(value, f"{prefix}{key}.")
        elif isinstance(value, str | int | float) and len(str(value)) <= MAX_ATTRIBUTE_CHARS:
            found[prefix + key] = str(value).lower() if isinstance(value, bool) else str(value)
    return found
