"""One conversation that an agent had elsewhere."""

from typing import Literal, Self

from trialyard.core.base import StoredModel
from trialyard.core.evidence import Evidence
from trialyard.core.json import Json, first, mapping, number

MAX_ATTRIBUTES = 300
MAX_ATTRIBUTE_CHARS = 200

Gap = Literal["text", "arguments", "results", "ending", "calls"]
_COUNT_KEYS = ("tool_call_count", "num_tool_calls", "n_tool_calls", "total_tool_calls", "toolCallCount")


class OfferedTool(StoredModel):
    """A tool as the agent was offered it."""

    name: str
    description: str = ""
    parameters: Json = {}


class Conversation(StoredModel):
    """A transcript, with what is known about it and what was not recorded."""

    format: Literal[1] = 1
    id: str = ""
    source: str = ""
    started: float | None = None
    traces: tuple[str, ...] = ()
    attributes: dict[str, str] = {}
    """Short values of its spans and resources, or of its log's other keys."""
    tools: tuple[OfferedTool, ...] = ()
    evidence: Evidence = Evidence()
    unanswered: tuple[int, ...] = ()
    """The places in `evidence.calls` of calls whose result was not recorded."""
    gaps: tuple[Gap, ...] = ()
    missing: str = ""
    """Why nothing can be concluded from it."""
    difference: str = ""
    """How what was read differs from what its source says that it holds."""

    def with_id(self, conversation_id: str, started: float | None = None) -> Self:
        """The conversation under the id, and with the start, that its format gives it outside its messages."""
        return self.model_copy(update={"id": conversation_id or self.id, "started": started or self.started})

    def with_ending(self) -> Self:
        """The conversation of a format that is saved at the end, so that a last call does not mean it was cut short."""
        return self.model_copy(update={"gaps": tuple(gap for gap in self.gaps if gap != "ending")})

    def with_hidden_calls(self) -> Self:
        """The conversation of a source that would not show the agent's calls, unless it does show some."""
        if self.evidence.calls:
            return self
        return self.model_copy(update={"evidence": self.evidence.model_copy(update={"calls_seen": False})})

    def with_unread_part(self, difference: str) -> Self:
        """The conversation, marked as one that had a part, and perhaps calls, that could not be read."""
        gaps = tuple(dict.fromkeys((*self.gaps, "calls")))
        return self.model_copy(update={"gaps": gaps, "difference": self.difference or difference})

    def with_stated_calls(self, stated: int | None, cause: str = "") -> Self:
        """The conversation, marked if its source states another number of tool calls. `cause` explains too few."""
        if stated is None or stated == len(self.evidence.calls):
            return self
        read = len(self.evidence.calls)
        difference = f"tool calls: {stated:,} stated, {read:,} read"
        if read > stated:
            return self.model_copy(update={"difference": f"{difference}; it holds more than it states"})
        return self.with_unread_part(f"{difference}; {cause or 'the others are not among its messages'}")


def stated_calls(document: Json) -> int | None:
    """The number of tool calls that a log or a trajectory says it has, under one of the usual names."""
    holders = [document, *(mapping(document.get(key)) for key in ("metadata", "usage", "stats", "metrics", "extra"))]
    for holder in holders:
        count = number(first(holder, *_COUNT_KEYS, "tool_calls"))
        if count is not None:
            return int(count)
    return None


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
