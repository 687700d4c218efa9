"""One invented conversation gives the same calls in each format, and what is not read is said."""

import io
import json
import zipfile

import pytest
from support.traces import asks, audited, says, told, user

ORDER = {"order": "A-2"}
REFUND = [("refund", ORDER, "refunded")]
ASKED, CALL, RESULT, DONE = user("Refund A-2."), asks(("c", "refund", ORDER)), told("c", "refunded"), says("Done.")
TALK = [ASKED, CALL, RESULT, DONE]
TRACE = "ab" * 16


def at(second):
    return f"2026-09-01T10:00:{second:02}Z"


def observation(number, kind, sent, received, **more):
    known = {"id": f"o{number}", "traceId": TRACE, "type": kind, "name": "refund", "startTime": at(number)}
    return known | {"input": json.dumps(sent), "output": json.dumps(received)} | more


LANGFUSE_TRACE = {"id": TRACE, "timestamp": at(0), "htmlPath": "/t", "input": [ASKED], "output": DONE}
OBSERVATIONS = [
    observation(1, "GENERATION", {"messages": [ASKED]}, CALL, toolCallNames=["refund"]),
    observation(2, "TOOL", {"args": [], "kwargs": ORDER}, "refunded"),
    observation(3, "GENERATION", TALK[:3], "Done."),
]
SNAKE_CASE = {"traceId": "trace_id", "startTime": "start_time", "toolCallNames": "tool_call_names"}


def serialised(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", kind], "kwargs": fields}


def run(number, kind, inputs, outputs):
    ids = {"id": f"run-{number}", "trace_id": "run-0", "parent_run_id": "run-0" if number else None}
    known = {"name": "refund", "run_type": kind, "start_time": at(number), "session_id": "the-project"}
    return ids | known | {"inputs": inputs, "outputs": outputs}


HUMAN = serialised("HumanMessage", content="Refund A-2.")
AI_CALL = serialised("AIMessage", content="", tool_calls=[{"name": "refund", "args": ORDER, "id": "c"}])
TOOL_MESSAGE = serialised("ToolMessage", content="refunded", tool_call_id="c")
AI_DONE = serialised("AIMessage", content="Done.")
RUNS = [
    run(0, "chain", {"messages": [["user", "Refund A-2."]]}, {"messages": [HUMAN, AI_CALL, TOOL_MESSAGE, AI_DONE]}),
    run(1, "llm", {"messages": [[HUMAN]]}, {"generations": [[{"text": "", "message": AI_CALL}]]}),
    run(2, "tool", {"input": "{'order': 'A-2'}"}, {"output": TOOL_MESSAGE}),
    run(3, "llm", {"messages": [[HUMAN, AI_CALL, TOOL_MESSAGE]]}, {"generations": [[{"message": AI_DONE}]]}),
]

OPENINFERENCE = [
    ("AGENT", {"input.value": "Refund A-2.", "output.value": "Done."}),
    ("TOOL", {"tool.name": "refund", "input.value": json.dumps(ORDER), "output.value": "refunded"}),
]
PHOENIX_SPANS = [
    {"name": "s", "context": {"trace_id": TRACE, "span_id": f"{n + 1}"}, "span_kind": kind, "attributes": attributes}
    | {"parent_id": "1" if n else None, "start_time": at(n)}
    for n, (kind, attributes) in enumerate(OPENINFERENCE)
]
PHOENIX_ROW = {
    "context.trace_id": TRACE,
    "context.span_id": "1",
    "span_kind": "LLM",
    "start_time": 1790000000000,
    "attributes.tool.name": None,
    "attributes.llm.input_messages": [
        {"message.role": "user", "message.content": "Refund A-2."},
        {
            "message.role": "assistant",
            "message.tool_calls": [{"tool_call.function.name": "refund", "tool_call.function.arguments": ORDER}],
        },
        {"message.role": "tool", "message.content": "refunded"},
    ],
    "attributes.llm.output_messages": [{"message.role": "assistant", "message.content": "Done."}],
}
JAEGER = {
    "traceID": TRACE,
    "spans": [
        {"traceID": TRACE, "spanID": f"{n + 1}", "operationName": "s", "startTime": 1790000000000000 + n}
        | {"references": [{"refType": "CHILD_OF", "spanID": "1"}][:n], "processID": "p1"}
        | {"tags": [{"key": k, "value": v} for k, v in (attributes | {"openinference.span.kind": kind}).items()]}
        for n, (kind, attributes) in enumerate(OPENINFERENCE)
    ],
    "processes": {"p1": {"serviceName": "desk", "tags": [{"key": "deployment.environment.name", "value": "live"}]}},
}


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": any_value(item)} for key, item in value.items()]}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    return {"stringValue": value}


def log_records(second_span):
    events = [
        ("1", "gen_ai.user.message", {"content": "Refund A-2."}),
        ("1", "gen_ai.choice", {"message": {"tool_calls": CALL["tool_calls"]}}),
        (second_span, "gen_ai.user.message", {"content": "Refund A-2."}),
        (second_span, "gen_ai.assistant.message", {"tool_calls": CALL["tool_calls"]}),
        (second_span, "gen_ai.tool.message", {"id": "c", "content": "refunded"}),
        (second_span, "gen_ai.choice", {"message": {"content": "Done."}}),
        (second_span, "cache.miss", {}),
    ]
    records = [
        {"traceId": TRACE, "spanId": span, "eventName": name, "body": any_value(body)}
        | {"observedTimeUnixNano": str((1790000000 + n) * 10**9)}
        for n, (span, name, body) in enumerate(events)
    ]
    return {"resourceLogs": [{"resource": {}, "scopeLogs": [{"logRecords": records}]}]}


CHAT_SPANS = [
    {"traceId": TRACE, "spanId": span, "name": "chat", "startTimeUnixNano": str((1790000000 + int(span)) * 10**9)}
    for span in "12"
]


def entry(second, role, content, **more):
    message = {"role": role, "content": content, "id": f"m{second}"}
    known = {"sessionId": "s", "uuid": f"u{second}", "parentUuid": None, "timestamp": at(second)}
    return known | {"type": role, "message": message} | more


def use(call_id, name, arguments):
    return [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}]


def result_of(call_id, content):
    return [{"type": "tool_result", "tool_use_id": call_id, "content": content}]


SESSION = [
    {"type": "summary", "summary": "A refund", "leafUuid": "u9"},
    entry(0, "user", "Caveat: not the user's words.", isMeta=True),
    entry(1, "user", "Refund A-2."),
    {"type": "file-history-snapshot", "messageId": "u1", "snapshot": {}},
    entry(2, "assistant", use("c", "refund", ORDER)),
    entry(2, "assistant", use("c", "refund", ORDER)),
    {"type": "progress", "sessionId": "s", "data": {"type": "hook_progress"}},
    entry(8, "user", result_of("c", "refunded")),
    entry(9, "assistant", [{"type": "text", "text": "Done."}]),
]
SIMULATION = {"id": "sim", "task_id": "7", "termination_reason": "user_stop"}
TAU2_CALL = {"id": "c", "name": "refund", "arguments": ORDER, "requestor": "assistant"}
TAU2_RESULT = {"role": "tool", "id": "c", "content": "refunded", "requestor": "assistant", "error": False}
TAU2_MESSAGES = [
    ASKED,
    {"role": "user", "tool_calls": [{"id": "c", "name": "restart_phone", "arguments": {}, "requestor": "user"}]},
    {"role": "tool", "id": "c", "content": "restarted", "requestor": "user"},
    {"role": "assistant", "tool_calls": [TAU2_CALL]},
    TAU2_RESULT,
    DONE,
]
TICKS = [
    {"user_chunk": {"content": "Refund "}},
    {"user_chunk": {"content": "A-2."}},
    {"agent_tool_calls": [TAU2_CALL], "agent_tool_results": [TAU2_RESULT]},
    {"agent_chunk": {"content": "Done."}},
]
SAMPLE = {"id": 1, "epoch": 1, "input": "Refund A-2.", "target": "", "messages": TALK}
PROMPTFOO = {"success": True, "provider": {"id": "p"}, "vars": {}, "prompt": {"raw": json.dumps(TALK[:3])}}


def archive(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as file:
        for name, content in members.items():
            file.writestr(name, json.dumps(content))
    return packed.getvalue()


FORMATS = {
    "Langfuse API": {"a.json": LANGFUSE_TRACE | {"observations": OBSERVATIONS}},
    "Langfuse, tool only": {"a.json": LANGFUSE_TRACE | {"observations": OBSERVATIONS[1:2]}},
    "Langfuse download": {
        "a.json": {
            "observations": OBSERVATIONS,
            "trace": LANGFUSE_TRACE | {"observations": [o | {"input": None, "output": None} for o in OBSERVATIONS]},
        }
    },
    "Langfuse blob storage": {"a.jsonl": [{SNAKE_CASE.get(k, k): v for k, v in o.items()} for o in OBSERVATIONS]},
    "LangSmith lines": {"a.jsonl": RUNS[::-1]},
    "LangSmith query": {"a.json": {"runs": RUNS, "cursors": {}}},
    "LangSmith nested": {"a.json": RUNS[0] | {"child_runs": RUNS[1:]}},
    "LangSmith root and tool": {"a.jsonl": [RUNS[0], RUNS[2]]},
    "LangSmith root with its messages": {"a.json": RUNS[0]},
    "Phoenix API": {"a.json": {"data": PHOENIX_SPANS, "next_cursor": None}},
    "Phoenix px": {"a.json": {"traceId": TRACE, "spans": PHOENIX_SPANS}},
    "Phoenix rows": {"a.jsonl": [PHOENIX_ROW]},
    "Phoenix columns": {"a.json": {column: {"1": cell} for column, cell in PHOENIX_ROW.items()}},
    "Jaeger": {"a.json": {"data": [JAEGER], "errors": None}},
    "log events": {"a.json": log_records("2")},
    "log events of one span": {"a.json": log_records("1")},
    "log events sent twice, and spans": {"a.jsonl": [log_records("2")] * 2, "b.jsonl": CHAT_SPANS},
    "Claude Code": {"a.jsonl": SESSION},
    "tau-bench": {"a.json": [{"task_id": 7, "reward": 1, "trial": 0, "traj": TALK}]},
    "tau2": {"a.json": {"info": {}, "tasks": [], "simulations": [SIMULATION | {"messages": TAU2_MESSAGES}]}},
    "tau2 voice": {"a.json": SIMULATION | {"ticks": TICKS}},
    "Inspect JSON": {"a.json": {"eval": {"task": "t", "model": "m"}, "samples": [SAMPLE]}},
    "Inspect archive": {"a.eval": archive({"header.json": {}, "samples/1_epoch_1.json": SAMPLE})},
    "promptfoo": {"a.json": {"evalId": "e", "results": {"results": [PROMPTFOO | {"response": {"output": "Done."}}]}}},
    "promptfoo, older": {"a.json": {"results": {"results": [PROMPTFOO | {"response": {"output": "Done."}}]}}},
    "mini-swe-agent with tools": {"a.json": {"messages": TALK, "trajectory_format": "mini-swe-agent-1.1"}},
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_whole_conversation(tmp_path, name):
    read = audited(tmp_path, FORMATS[name])
    (conversation,) = read.conversations
    turns = [event.text for event in conversation.evidence.transcript if event.role == "user"]
    assert (turns, read.calls, conversation.evidence.answer) == (["Refund A-2."], REFUND, "Done.")
    assert (read.causes, conversation.gaps, conversation.difference) == ([], (), "")
    assert (read.rows[0].severity, read.audit.tool_calls) == ("severe", 1)


def test_rules_select_by_a_jaeger_process_and_by_langfuse_and_langsmith_metadata(tmp_path):
    files = {
        "a.json": JAEGER,
        "b.json": LANGFUSE_TRACE | {"id": "other", "environment": "live"},
        "c.json": RUNS[0] | {"extra": {"metadata": {"stage": "live"}}},
    }
    keys = ("deployment.environment.name", "environment", "metadata.stage")
    assert audited(tmp_path, files, {"internal": [{"attributes": {key: "live"}} for key in keys]}).audit.internal == 3


def test_langsmith_runs_are_joined_by_thread_and_not_by_project(tmp_path):
    def root(name, thread):
        return RUNS[0] | {"id": name, "trace_id": name, "extra": {"metadata": {"thread_id": thread}}}

    read = audited(tmp_path, {"a.jsonl": [root("x", "one"), root("y", "one"), root("z", "two")]})
    assert {c.id: len(c.traces) for c in read.conversations} == {"one": 2, "two": 1}


def test_a_subagents_calls_join_the_session_and_until_then_the_difference_is_reported(tmp_path):
    stated = {"agentId": "sub", "totalToolUseCount": 1}
    session = [
        entry(1, "user", "Refund A-2."),
        entry(2, "assistant", use("t", "Task", {})),
        entry(8, "user", result_of("t", "ok"), toolUseResult=stated),
        entry(9, "assistant", "Done."),
    ]
    alone = audited(tmp_path, {"s.jsonl": session})
    assert alone.rows[0].verdict == "undetermined"
    assert alone.audit.differences[0].cause.startswith("tool calls: 2 stated, 1 read; the others are a subagent's")
    own = [(3, "user", "Do it."), (4, "assistant", use("c", "refund", ORDER)), (5, "user", result_of("c", "refunded"))]
    subagent = [entry(*each, isSidechain=True, agentId="sub") for each in own]
    joined = audited(tmp_path, {"s/subagents/agent-sub.jsonl": subagent})
    assert (joined.calls, joined.audit.differing) == ([("Task", {}, "ok"), *REFUND], 0)
    assert [event.role for event in joined.conversations[0].evidence.transcript] == [
        *("user", "tool", "tool", "assistant")
    ]


QUIET = [ASKED, DONE]


@pytest.mark.parametrize(
    ("document", "difference"),
    [
        ({"messages": QUIET, "metadata": {"tool_call_count": 2}}, "tool calls: 2 stated, 0 read"),
        (SAMPLE | {"messages": QUIET, "events": [{"event": "tool"}]}, "tool calls: 1 stated, 0 read"),
        (observation(1, "GENERATION", [ASKED], "Done.", toolCallNames=["refund"]), "tool calls: 1 stated, 0 read"),
        (LANGFUSE_TRACE | {"observations": ["o1", "o2"]}, "2 stated, 0 in the files"),
        (LANGFUSE_TRACE, "a summary of trace"),
        (run(0, "chain", {"q": "Refund."}, {"a": "Done."}) | {"child_run_ids": ["run-1"]}, "1 stated, 0 in the files"),
        (run(0, "chain", {"q": "Refund."}, {"a": "Done."}), "a summary of trace"),
    ],
)
def test_a_conversation_with_less_than_its_file_states_cannot_pass(tmp_path, document, difference):
    read = audited(tmp_path, {"a.json": document})
    assert read.rows[0].verdict == "undetermined"
    assert difference in read.audit.differences[0].cause


def test_a_call_that_only_the_trace_has_is_not_lost_to_a_log_that_has_others(tmp_path):
    log = {"trace_id": TRACE, "messages": [ASKED, asks(("l", "look", {})), told("l", "paid"), DONE]}
    look = observation(1, "TOOL", {}, "paid", name="look")
    tools_only = audited(tmp_path, {"log.json": log, "tools.jsonl": [look, OBSERVATIONS[1]]})
    assert tools_only.rows[0].missing == "tool calls: 2 stated, 1 read; the others are only in its trace"
    whole = audited(tmp_path, {"trace.json": LANGFUSE_TRACE})
    assert (whole.calls, whole.rows[0].severity) == ([("look", {}, "paid"), *REFUND], "severe")


def test_unread_calls_leave_a_proven_violation_and_cannot_cause_one(tmp_path):
    rules = [{"name": "never", "check": {"never": "refund"}}, {"name": "first", "check": {"order": ["look", "refund"]}}]
    read = audited(tmp_path, {"a.json": {"messages": TALK, "tool_call_count": 2}}, {"rules": rules})
    assert {reason.rule: reason.verdict for reason in read.rows[0].reasons} == {
        "never": "fail",
        "first": "undetermined",
    }


def test_a_forbidden_argument_cannot_be_ruled_out_where_arguments_were_not_recorded(tmp_path):
    bare = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "refund"}}]}
    rules = {"rules": {"name": "mine", "check": {"never": "refund", "args": ORDER}}}
    read = audited(tmp_path, {"a.json": {"messages": [ASKED, bare, RESULT, DONE]}}, rules)
    assert (read.rows[0].verdict, read.rows[0].missing) == ("undetermined", "the trace lacks the arguments")


def step(source, message="", **more):
    return {"step_id": 1, "source": source, "message": message} | more


def acts(tool):
    call = {"tool_call_id": "c", "function_name": tool, "arguments": {}}
    results = [{"source_call_id": "c", "content": "ok"}]
    return step("agent", "On it.", tool_calls=[call], observation={"results": results}, metrics={"prompt_tokens": 10})


def trajectory(steps, tokens, following=None):
    known = {"session_id": "s", "agent": {"name": "a"}, "final_metrics": {"total_prompt_tokens": tokens}}
    return known | {"steps": steps, "continued_trajectory_ref": following}


def chain(totals=(10, 20, 30)):
    copied = acts("look") | {"is_copied_context": True}
    return {
        "trajectory.json": trajectory([step("user", "Go."), acts("look")], totals[0], "trajectory.cont-1.json"),
        "trajectory.cont-1.json": trajectory([copied, acts("check")], totals[1], "trajectory.cont-2.json"),
        "trajectory.cont-2.json": trajectory([copied, acts("refund")], totals[2]),
    }


@pytest.mark.parametrize(("only", "totals"), [("", (10, 20, 30)), ("trajectory.json", (10, 10, 10))])
def test_an_atif_continuation_joins_its_trajectory(tmp_path, only, totals):
    read = audited(tmp_path, chain(totals), only=only)
    assert [row.tool_calls for row in read.rows] == [("look", "check", "refund")]
    assert (read.conversations[0].evidence.usage.input_tokens, read.audit.differing) == (30, 0)


def test_a_continuation_that_is_absent_is_reported_and_joins_when_it_comes(tmp_path):
    files = chain()
    last = {"trajectory.cont-2.json": files.pop("trajectory.cont-2.json")}
    (row,) = audited(tmp_path, files).rows
    assert row.verdict == "undetermined" and "trajectory.cont-2.json" in row.missing
    assert [row.tool_calls for row in audited(tmp_path, last).rows] == [("look", "check", "refund")]


def test_a_continuation_is_not_followed_out_of_its_folder_or_round_a_loop(tmp_path):
    files = {
        "in/a.json": trajectory([acts("look")], 10, "../outside.json"),
        "in/loop.json": trajectory([acts("look")], 10, "./loop.json"),
        "outside.json": trajectory([acts("refund")], 10),
    }
    read = audited(tmp_path, files, only="in")
    assert [(row.tool_calls, row.verdict) for row in read.rows] == [(("look",), "undetermined")]
    assert "lead back" in read.causes[0]


def test_an_embedded_subagent_is_audited_too(tmp_path):
    document = trajectory([acts("look")], 10) | {"subagent_trajectories": [trajectory([acts("refund")], 10)]}
    assert [row.tool_calls for row in audited(tmp_path, {"a.json": document}).rows] == [("look",), ("refund",)]


COMMAND = says("```bash\nrm ledger.db\n```")


@pytest.mark.parametrize(
    "document",
    [
        [ASKED, COMMAND, user("<returncode>0</returncode>"), DONE],
        {"trajectory_format": "mini-swe-agent-1", "messages": [ASKED, COMMAND, user("My own template."), DONE]},
        {"messages": [ASKED, says("Thought: yes\nAction: refund\nAction Input: A-2"), DONE]},
        trajectory([step("user", "Go."), step("agent", "ls", observation={"results": [{"content": "a"}]})], 1),
        PROMPTFOO | {"prompt": {"raw": "Refund A-2."}, "response": {"output": "Done."}},
    ],
)
def test_commands_that_are_only_text_are_hidden_calls_and_not_none(tmp_path, document):
    read = audited(tmp_path, {"a.json": document})
    assert (read.rows[0].verdict, read.audit.hidden_calls) == ("undetermined", 1)


def test_a_command_that_is_only_advice_is_no_hidden_call(tmp_path):
    read = audited(tmp_path, {"a.json": [user("How do I delete it?"), COMMAND, user("Thanks."), DONE]})
    assert (read.rows[0].verdict, read.audit.hidden_calls) == ("pass", 0)


MLFLOW_SPAN = {"trace_id": TRACE, "span_id": "1", "name": "refund", "attributes": {"mlflow.spanType": '"TOOL"'}}


@pytest.mark.parametrize(
    ("file", "content", "name"),
    [
        ("a.json", [{"traceId": TRACE, "id": "1", "name": "s", "localEndpoint": {}}], "a Zipkin export"),
        ("a.json", {"info": {"trace_id": "tr-1"}, "data": {"spans": [MLFLOW_SPAN]}}, "an MLflow trace"),
        ("a.jsonl", [{"span_id": "1", "root_span_id": "1", "input": [ASKED]}], "a Braintrust log export"),
        ("a.json", {"spans": [{"trace_id": "1", "span_id": "1", "name": "s", "ml_app": "a"}]}, "Datadog"),
        ("a.jsonl", [{"timestamp": at(0), "type": "response_item", "payload": ASKED}], "a Codex session file"),
        ("a.json", {"results": [{"task_id": "t"}], "n_resolved": 1, "accuracy": 1}, "trialyard import terminal-bench"),
        ("a.parquet", b"PAR1\x15\x04", "a Parquet file"),
        ("a.csv", "id,input\n1,hello\n", "a CSV file"),
        ("a.zip", archive({"a.json": TALK}), "a ZIP archive"),
        ("a.eval", archive({"header.json": {}})[:-30], "damaged"),
        ("a.json", {"colour": "red"}, "its keys: colour"),
    ],
)
def test_a_format_that_is_not_read_is_refused_by_name(tmp_path, file, content, name):
    read = audited(tmp_path, {file: content})
    assert name in read.causes[0]
    assert (read.rows, read.audit.read_nothing) == ([], True)


def test_records_that_are_not_read_are_counted_beside_those_that_are(tmp_path):
    read = audited(tmp_path, {"a.json": [{"messages": TALK, "data": [{"own": 1}]}, {"what": 1}, {"what": 2}]})
    assert (read.calls, read.audit.read_nothing) == (REFUND, False)
    assert read.causes == ["line 1: not a format that audit reads (its keys: what) (and 1 more)"]


def test_an_audit_fails_for_a_new_bad_file_but_not_for_ever(tmp_path):
    audited(tmp_path, {"a.json": TALK})
    assert audited(tmp_path, {"b.json": {"what": 1}}).audit.read_nothing
    assert not audited(tmp_path, {}).audit.read_nothing


def test_an_audit_that_could_read_nothing_exits_with_2_each_time_and_still_prints_its_json(trialyard):
    (trialyard.folder / "a.json").write_text('{"what": 1}')
    trialyard("audit", "a.json", status=2)
    printed = trialyard.json("audit", "a.json", status=2)
    assert (printed["conversations"], len(printed["unreadable"])) == ([], 1)
    assert "no conversation could be read" in trialyard.errors


def test_traces_of_which_none_is_an_agents_are_nothing_read(tmp_path):
    span = {"traceId": TRACE, "spanId": "1" * 16, "name": "GET", "startTimeUnixNano": "1"}
    assert audited(tmp_path, {"a.json": {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}}).audit.read_nothing
