"""Reads a conversation from spans with GenAI or OpenInference attributes."""

from collections.abc import Iterable
from itertools import chain, groupby
from typing import NamedTuple

from pydantic import JsonValue

from trialyard.core.evidence import Message, Usage
from trialyard.core.json import Json, first, listed, mapping, number, parsed, text
from trialyard.core.stops import Stop
from trialyard.traces.calls import Call, Part, tool_problem
from trialyard.traces.conversation import MAX_ATTRIBUTES, Conversation, short_values
from trialyard.traces.log_events import with_log_events
from trialyard.traces.messages import read_parts
from trialyard.traces.otlp import ANY_CHILD, Span
from trialyard.traces.span_tree import SpanTree
from trialyard.traces.transcript import Transcript

_NAMESPACES = ("gen_ai.", "llm.", "openinference.", "traceloop.", "ai.toolCall.")
_KINDS = ("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind")
TOOL_NAME_KEYS = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
CALL_ID_KEYS = ("gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.args",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
    "ai.toolCall.args",
)
_RESULT = (
    "gen_ai.tool.call.result",
    "gen_ai.output",
    "gcp.vertex.agent.tool_response",
    "tool_response",
    "ai.toolCall.result",
)
_SPENT = {
    "input_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "output_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
}
_CONTENT = ("gen_ai.prompt", "gen_ai.completion", "gen_ai.input", "gen_ai.output", "llm.", "input.", "output.")


class _Exchange(NamedTuple):
    """What a model or an agent was sent, and what it replied."""

    sent: list[Part]
    reply: list[Part]


def is_about_an_agent(span: Span) -> bool:
    """Whether the span has GenAI attributes. Others, such as those of HTTP requests, only tie these together."""
    return span.event is not None or any(key.startswith(_NAMESPACES) for key in span.attributes)


def read_spans(spans: Iterable[Span]) -> Conversation:
    """One conversation from all its spans, of one trace or several, in any order. A span sent twice counts once."""
    tree = SpanTree(with_log_events(spans))
    transcript = Transcript()
    for _, trace in groupby(tree.spans, key=lambda span: span.trace):
        _read_trace(list(trace), tree, transcript)
    traces = tuple(dict.fromkeys(span.trace for span in tree.spans))
    named = (span.conversation for span in tree.spans if span.conversation)
    read = transcript.conversation(
        _usage(tree),
        conversation_id=next(chain(named, traces), ""),
        started=next((span.start or None for span in tree.spans), None),
        traces=traces,
        attributes=_selectable_attributes(tree),
    )
    return _with_stated_parts(_with_crash(read, tree), tree)


def _selectable_attributes(tree: SpanTree) -> dict[str, str]:
    """What rules can select by. The earliest span that has an attribute gives it."""
    attributes: dict[str, str] = {}
    for span in tree.spans:
        if len(attributes) >= MAX_ATTRIBUTES:
            break
        own = {key: value for key, value in span.attributes.items() if not key.startswith(_CONTENT)}
        attributes = short_values(own) | attributes
    return attributes


def _with_crash(read: Conversation, tree: SpanTree) -> Conversation:
    """The conversation, stopped by the agent's error where one of the agent's outermost spans failed."""
    for span in tree.spans:
        if span.error is None or not is_about_an_agent(span) or _tool(span):
            continue
        if not any(map(is_about_an_agent, tree.above(span))):
            stop = {"stop": Stop.AGENT_ERROR, "cause": f"{span.name}: {span.error or 'failed'}"}
            return read.model_copy(update={"evidence": read.evidence.model_copy(update=stop)})
    return read


def _with_stated_parts(read: Conversation, tree: SpanTree) -> Conversation:
    """The conversation, marked where its export tells of spans or calls that it does not hold."""
    for span in tree.spans:
        if not span.children:
            continue
        if absent := [child for child in span.children if child != ANY_CHILD and not tree.has(span.trace, child)]:
            stated = len(span.children)
            read = read.with_unread_part(
                f"spans under '{span.name}': {stated:,} stated, {stated - len(absent):,} in the files"
            )
        elif tree.size(span.trace) == 1 and not read.evidence.calls:
            read = read.with_unread_part(f"the files hold a summary of trace {span.trace}, and nothing that ran in it")
    counted = tree.innermost([span for span in tree.spans if span.stated_calls])
    stated = sum(span.stated_calls or 0 for span in counted)
    if stated > len(read.evidence.calls):  # it leaves out the calls that only a tool reports
        return read.with_stated_calls(stated, "the others are in replies that could not be read")
    return read


def _kind(span: Span) -> str:
    return text(first(span.attributes, *_KINDS)).lower()


def _tool(span: Span) -> str:
    """The tool that the span ran, if any. A retrieval counts as a call."""
    name = text(first(span.attributes, *TOOL_NAME_KEYS, "traceloop.entity.name"))
    if _kind(span) in ("execute_tool", "tool", "retriever", "retrieval") or (not _kind(span) and name):
        return name or span.name.removeprefix("execute_tool ")
    return ""


def _read_trace(spans: list[Span], tree: SpanTree, transcript: Transcript) -> None:
    own = [span for span in spans if not _tool(span) and not any(map(_tool, tree.above(span)))]
    exchanges: dict[str, _Exchange] = {}
    for span in own:
        exchange = _exchange(span.attributes)
        if exchange.sent or exchange.reply:
            exchanges[span.id] = exchange
    with_models = [span for span in own if span.id in exchanges and "agent" not in _kind(span)]
    requests = {span.id for span in tree.innermost(with_models)}
    asked, answered = _outer_exchange([span for span in own if span.id not in requests], exchanges)
    transcript.catch_up(asked, new_turn=True)
    question = asked[-1].text.strip() if asked and isinstance(asked[-1], Message) else ""
    new_turn = not asked
    before = len(transcript.events)
    for span in spans:
        if span.id in requests:
            history, reply = exchanges[span.id]
            transcript.catch_up([part for part in history if not _wraps(part, question)], new_turn=new_turn)
            transcript.add(reply)
            transcript.add_tools(_definitions(span.attributes))
            new_turn = False
        else:
            _read_tool_span(span, tree, transcript)
    if len(transcript.events) == before and any(isinstance(part, Call) for part in answered):
        _read_summary(answered, transcript)
        return
    last = transcript.events[-1] if transcript.events else None
    if not (requests and isinstance(last, Message) and last.role == "assistant"):
        transcript.add([part for part in answered if isinstance(part, Message) and part.role == "assistant"][-1:])


def _read_tool_span(span: Span, tree: SpanTree, transcript: Transcript) -> None:
    """Takes the call that a span ran, unless the span only repeats or serves a call around it."""
    name = _tool(span)
    if not name or name.startswith("(merged"):
        return
    around = [tool for tool in map(_tool, tree.above(span)) if tool]
    if name in around or (around and _kind(span).startswith("retriev")):
        return
    transcript.add_run(_call(span, name))
    description = first(span.attributes, "gen_ai.tool.description", "tool.description")
    transcript.add_tools({"name": name, "description": description})


def _read_summary(answered: list[Part], transcript: Transcript) -> None:
    """With no span under it, the agent's own output is the only report of its calls. It may repeat the history."""
    if any(isinstance(part, Message) and part.role == "user" for part in answered):
        transcript.catch_up(answered)
    else:
        transcript.add(answered)


def _outer_exchange(spans: list[Span], exchanges: dict[str, _Exchange]) -> _Exchange:
    """What the agent as a whole was asked, and what it answered, by its outermost span that says."""
    for span in spans:
        if "agent" in _kind(span) and span.id in exchanges:
            return exchanges[span.id]
        if _kind(span) in ("agent", "chain", "invoke_agent") and "input.value" in span.attributes:
            question = _words(span.attributes["input.value"], "input", "question", "query")
            answer = _words(span.attributes.get("output.value"), "answer", "output", "result")
            return _Exchange(read_parts([{"content": question}]), read_parts([{"content": answer}], "assistant"))
    return _Exchange([], [])


def _words(value: JsonValue, *keys: str) -> str:
    value = parsed(value)
    value = first(value, *keys) if isinstance(value, dict) else value
    return value if isinstance(value, str) else ""


def _wraps(part: Part, question: str) -> bool:
    """It is a prompt template filled with the user's question, which is known in its own words."""
    if not isinstance(part, Message) or part.role != "user" or len(question) <= 10:
        return False
    return question in part.text and question != part.text.strip()


def _exchange(attributes: Json) -> _Exchange:
    request = mapping(parsed(attributes.get("gcp.vertex.agent.llm_request")))
    system = attributes.get("gen_ai.system_instructions") or mapping(request.get("config")).get("system_instruction")
    sent = _nested(attributes, "gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages")
    sent = sent or request.get("contents")
    reply: JsonValue = _nested(attributes, "gen_ai.output.messages", "gen_ai.completion", "llm.output_messages")
    output = attributes.get("gen_ai.output")
    if reply is None and output:
        calls = [call for call in listed(parsed(output)) if "tool.name" in mapping(call)]
        reply = [{"content": calls or text(output)}]
    reply = reply or mapping(parsed(attributes.get("gcp.vertex.agent.llm_response"))).get("content")
    instructions = read_parts([{"parts": parsed(system)}], "system") if system else []
    return _Exchange(instructions + read_parts(sent), read_parts(reply, "assistant"))


def _nested(attributes: Json, *names: str) -> JsonValue:
    """The first of these values, put together again where it was flattened into keys such as `NAME.0.role`."""
    for name in names:
        if whole := attributes.get(name):
            return whole
        root: Json = {}
        prefix = f"{name}."
        for key in [key for key in attributes if key.startswith(prefix)]:
            *path, leaf = key.removeprefix(prefix).split(".")
            holder = root
            for step in path:
                holder = mapping(holder.setdefault(step, {}))
            holder[leaf] = attributes[key]
        if root:
            return _with_lists(root)
    return None


def _with_lists(value: JsonValue) -> JsonValue:
    if not isinstance(value, dict):
        return value
    if all(key.isdecimal() for key in value):
        return [_with_lists(value[key]) for key in sorted(value, key=int)]
    return {key: _with_lists(item) for key, item in value.items()}


def _definitions(attributes: Json) -> JsonValue:
    tools = listed(parsed(_nested(attributes, "gen_ai.tool.definitions", "llm.request.functions", "llm.tools")))
    return [mapping(mapping(tool).get("tool")).get("json_schema") or tool for tool in tools]


def _call(span: Span, name: str) -> Call:
    attributes = span.attributes
    arguments = first(attributes, *_ARGUMENTS, "input.value", "traceloop.entity.input", "gen_ai.retrieval.query.text")
    if isinstance(parsed(arguments), str) and not any(key in attributes for key in _ARGUMENTS):
        arguments = {"query" if _kind(span).startswith("retriev") else "input": arguments}
    result = first(attributes, *_RESULT, "output.value", "traceloop.entity.output")
    if result is None:
        result = _nested(attributes, "retrieval.documents")
    problem = attributes.get("error.type")
    return Call(
        name=name,
        id=text(first(attributes, *CALL_ID_KEYS)),
        arguments=arguments,
        result=(span.error or None) if result is None else text(result),
        error=tool_problem(problem, failed=bool(problem) or span.error is not None),
        seconds=max(span.end - span.start, 0),
    )


def _usage(tree: SpanTree) -> Usage:
    spent: dict[str, float] = {}
    for name, keys in _SPENT.items():
        if counted := tree.innermost([s for s in tree.spans if number(first(s.attributes, *keys)) is not None]):
            spent[name] = int(sum(number(first(span.attributes, *keys)) or 0 for span in counted))
    traces = [list(spans) for _, spans in groupby(tree.spans, key=lambda span: span.trace)]
    spent["seconds"] = sum(max(span.end for span in spans) - spans[0].start for spans in traces)
    return Usage.model_validate(spent)
