"""Tells the formats that `audit` reads apart by their shape. A new one is a file of its own and a line here."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from trialyard.core.json import Json, mapping
from trialyard.traces.atif import is_atif, read_atif
from trialyard.traces.claude_code import is_claude_code, is_claude_code_bookkeeping, read_claude_code, session_of
from trialyard.traces.conversation import Conversation
from trialyard.traces.formats import name_format
from trialyard.traces.inspect_samples import is_inspect_sample, read_inspect_sample
from trialyard.traces.jaeger import is_jaeger, read_jaeger
from trialyard.traces.langfuse import is_langfuse, read_langfuse
from trialyard.traces.langsmith import is_langsmith, read_langsmith
from trialyard.traces.log_events import is_log_record, read_log_record
from trialyard.traces.messages import is_message, log_messages
from trialyard.traces.mini_swe_agent import is_mini_swe_agent, read_mini_swe_agent
from trialyard.traces.otlp import Span, is_span, read_span
from trialyard.traces.phoenix import is_phoenix, read_phoenix
from trialyard.traces.promptfoo import is_promptfoo_result, read_promptfoo_result
from trialyard.traces.tau import is_tau, read_tau

_MAX_KEYS_SHOWN = 6
_LOOK_ALIKE_KEYS = frozenset(("root_span_id", "ml_app", "projectHash", "op_name", "span_data", "project_id"))
"""Keys of formats that would pass for a span or a chat log, and be read in part."""


class SpanFormat(NamedTuple):
    """A format whose records are spans, which their trace ids join into conversations."""

    matches: Callable[[Json], bool]
    read: Callable[[Json], Iterable[Span]]


class TranscriptFormat(NamedTuple):
    """A format whose records make a conversation with no help from others."""

    matches: Callable[[Json], bool]
    read: Callable[..., Conversation]
    """Takes each record of one conversation as an argument."""
    conversation_of: Callable[[Json], str] | None = None
    """The id that a record shares with the others of its conversation, or nothing for those of its file.

    Without this, each record is a conversation.
    """


def _one_span(record: Json) -> list[Span]:
    return [read_span(record)]


SPAN_FORMATS = {
    "jaeger": SpanFormat(is_jaeger, read_jaeger),
    "phoenix": SpanFormat(is_phoenix, read_phoenix),
    "langsmith": SpanFormat(is_langsmith, read_langsmith),
    "langfuse": SpanFormat(is_langfuse, read_langfuse),
    "log record": SpanFormat(is_log_record, read_log_record),
    "span": SpanFormat(is_span, _one_span),
}
TRANSCRIPT_FORMATS = {
    "atif": TranscriptFormat(is_atif, read_atif),
    "claude code": TranscriptFormat(is_claude_code, read_claude_code, session_of),
    "tau": TranscriptFormat(is_tau, read_tau),
    "inspect": TranscriptFormat(is_inspect_sample, read_inspect_sample),
    "promptfoo": TranscriptFormat(is_promptfoo_result, read_promptfoo_result),
    "mini-swe-agent": TranscriptFormat(is_mini_swe_agent, read_mini_swe_agent),
}


def kind_of(record: Json) -> str:
    """A key of either table, `message`, `log`, `bookkeeping`, or nothing where it is none of these."""
    if is_look_alike(record):
        return ""
    for formats in (SPAN_FORMATS, TRANSCRIPT_FORMATS):
        for kind, known in formats.items():
            if known.matches(record):
                return kind
    if is_message(record):
        return "message"
    if log_messages(record):
        return "log"
    return "bookkeeping" if is_claude_code_bookkeeping(record) else ""


def is_look_alike(record: Json) -> bool:
    """Whether it is of a format that is not read, though it has the keys of one that is."""
    attributes = mapping(record.get("attributes"))
    if "mlflow.spanType" in attributes:
        return not any(key.startswith(("gen_ai.", "openinference.")) for key in attributes)
    if _LOOK_ALIKE_KEYS.isdisjoint(record):
        return False
    known = name_format(record)
    return known is not None and known.harness is None


def named_refusal(record: Json) -> str:
    """Why a record is not read, where its format has a name."""
    known = name_format(record)
    if known is None:
        return ""
    if known.command:
        return f"this is {known.name} with no conversation in it; `{known.command}` reads its results"
    return f"this is {known.name}, which audit does not read"


def plain_refusal(record: Json) -> str:
    """Why a record of no known format is not read."""
    keys = ", ".join(key[:40] for key in list(record)[:_MAX_KEYS_SHOWN]) or "none"
    return f"not a format that audit reads (its keys: {keys})"
