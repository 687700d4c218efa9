"""Reads LangSmith's runs, as its API and its SDKs give them. A run is a span."""

from collections.abc import Iterator

from trialyard.core.json import Json, first, listed, mapping, moment, objects, parsed, present, text
from trialyard.traces.conversation import short_values
from trialyard.traces.otlp import ANY_CHILD, Span, hex_id
from trialyard.traces.payloads import agent_attributes, model_attributes, tool_attributes

_THREAD_KEYS = ("thread_id", "session_id", "conversation_id")
"""In a run's metadata. The run's own `session_id` is its project."""


def is_langsmith(document: Json) -> bool:
    """Whether it is one run."""
    return "run_type" in document and not document.keys().isdisjoint(("inputs", "outputs", "trace_id", "dotted_order"))


def read_langsmith(run: Json, parent: Span | None = None) -> Iterator[Span]:
    """The run, and those nested in its `child_runs`. Raises ValueError where one cannot be placed in a trace."""
    run_id = hex_id(first(run, "id", "run_id"))
    start = moment(run.get("start_time"))
    if not run_id or (start is None and "name" not in run):
        raise ValueError("a LangSmith run lacks its id, or both its name and its start_time")
    parent_id = parent.id if parent else hex_id(run.get("parent_run_id"))
    span = Span(
        trace=parent.trace if parent else _trace_id(run, run_id, parent_id),
        id=run_id,
        parent=parent_id,
        name=text(run.get("name")),
        start=start or 0,
        end=moment(run.get("end_time")) or start or 0,
        attributes=_context(run) | _content(run, is_root=not parent_id),
        error=text(run.get("error")) or None,
        children=None if parent_id else _children(run),
    )
    yield span
    for child in objects(run.get("child_runs")):
        yield from read_langsmith(child, span)


def _trace_id(run: Json, run_id: str, parent_id: str) -> str:
    """A trace has the id of its root, with which `dotted_order` starts: TIME, then Z, then the id."""
    root = text(run.get("dotted_order")).partition(".")[0].partition("Z")[2]
    trace = hex_id(run.get("trace_id") or root)
    if not trace and parent_id:
        raise ValueError("a LangSmith run has a parent, but no trace_id and no dotted_order")
    return trace or run_id


def _children(root: Json) -> list[str] | None:
    ids = first(root, "child_run_ids", "direct_child_run_ids")
    if ids is not None:
        return [hex_id(each) for each in listed(ids)]
    return [ANY_CHILD] if root.get("run_type") == "chain" else None


def _context(run: Json) -> Json:
    """What rules can select by."""
    extra = mapping(parsed(run.get("extra")))
    metadata = mapping(extra.get("metadata") or first(run, "metadata", "custom_metadata"))
    named: Json = {
        "session.id": first(metadata, *_THREAD_KEYS) or run.get("thread_id"),
        "tags": ",".join(map(text, listed(run.get("tags")))) or None,
    }
    return {**short_values(metadata, "metadata."), **present(named)}


def _content(run: Json, *, is_root: bool) -> Json:
    kind, name = text(run.get("run_type")).lower(), text(run.get("name"))
    inputs, outputs = parsed(run.get("inputs")), parsed(run.get("outputs"))
    extra = mapping(parsed(run.get("extra")))
    if kind == "llm":
        tools = mapping(extra.get("invocation_params")).get("tools")
        return model_attributes(inputs, outputs, tools) | _tokens(run, mapping(outputs))
    if kind == "tool":
        return tool_attributes(name, inputs, outputs or None, extra.get("tool_call_id"))
    if kind == "retriever":
        return tool_attributes(name, inputs, outputs or None) | {"gen_ai.operation.name": "retrieval"}
    return agent_attributes(inputs, outputs) if is_root else {"gen_ai.operation.name": "step"}


def _tokens(run: Json, outputs: Json) -> Json:
    """The service adds the counts to a run. Before that, they are only in its outputs."""
    usage = mapping(first(outputs, "usage_metadata", "usage") or mapping(outputs.get("llm_output")).get("token_usage"))
    sent = run.get("prompt_tokens") or first(usage, "input_tokens", "prompt_tokens")
    received = run.get("completion_tokens") or first(usage, "output_tokens", "completion_tokens")
    return present({"gen_ai.usage.input_tokens": sent, "gen_ai.usage.output_tokens": received})
