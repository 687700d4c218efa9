"""Makes one conversation of its logs and its spans, or says what is missing."""

from collections.abc import Sequence

from trialyard.core.evidence import Event, Message
from trialyard.core.json import Json
from trialyard.traces.conversation import Conversation
from trialyard.traces.genai import is_about_an_agent, read_spans
from trialyard.traces.messages import log_ids, read_logs
from trialyard.traces.otlp import Span, hex_id


def merge_logs_and_spans(logs: Sequence[Json], spans: Sequence[Span], *, expect_spans: bool) -> Conversation:
    """One conversation, from whichever of its logs and spans show its calls.

    A log that shows no tool cannot prove that none was called, if it names a trace or others have one.
    """
    if not logs:
        return read_spans(spans)
    logged, traced = read_logs(logs), read_spans(spans)
    known = {
        "id": logged.id or traced.id,
        "started": traced.started or logged.started,
        "traces": traced.traces,
        "attributes": traced.attributes | logged.attributes,
    }
    named = [hex_id(trace) for log in logs for trace in log_ids(log)[1]]
    in_log, in_trace = len(logged.evidence.calls), len(traced.evidence.calls)
    if 0 < in_log < in_trace:
        if _turns(traced) >= _turns(logged) and not traced.gaps:
            return traced.model_copy(update=known)
        return logged.model_copy(update=known).with_stated_calls(in_trace, "the others are only in its trace")
    if in_log or (logged.tools and not in_trace):
        return logged.model_copy(update=known)
    absent = [trace for trace in named if trace not in traced.traces]
    if absent:
        missing = f"its trace {absent[0]} was not found"
    elif not any(map(is_about_an_agent, spans)):
        missing = "no trace of an agent has its id" if spans or (expect_spans and logged.id) else ""
    elif _turns(traced) >= _turns(logged) and "ending" not in traced.gaps:
        return traced.model_copy(update=known)
    elif _turns(logged) in (1, len(traced.traces)):
        return _interleaved(logged, traced, spans).model_copy(update=known)
    else:
        missing = f"its {_turns(logged)} turns cannot be matched with its {len(traced.traces)} traces"
    return logged.model_copy(update=known | {"missing": missing})


def _is_turn(event: Event) -> bool:
    return isinstance(event, Message) and event.role == "user"


def _turns(conversation: Conversation) -> int:
    return sum(map(_is_turn, conversation.evidence.transcript))


def _interleaved(logged: Conversation, traced: Conversation, spans: Sequence[Span]) -> Conversation:
    """The log has the words and the traces have the calls: each trace's go after the turn that it answered."""
    parts = [spans] if _turns(logged) == 1 else [[s for s in spans if s.trace == trace] for trace in traced.traces]
    turns = iter([read_spans(part).evidence.calls for part in parts])
    events: list[Event] = []
    for event in logged.evidence.transcript:
        events.append(event)
        if _is_turn(event):
            events += next(turns)
    evidence = traced.evidence.model_copy(update={"transcript": tuple(events), "answer": logged.evidence.answer})
    gaps = (*logged.gaps, *(gap for gap in traced.gaps if gap in ("arguments", "results", "calls")))
    return traced.model_copy(update={"evidence": evidence, "gaps": gaps})
