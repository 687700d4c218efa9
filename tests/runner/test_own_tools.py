"""A Python agent's calls to tools of its own."""

import pytest
from support.attempts import attempt

HEAD = """
import json, pathlib
from opentelemetry import trace
ROWS = {1: 2}
def span(name, **attributes):
    attributes = {f"gen_ai.{key.replace('_', '.')}": value for key, value in attributes.items()}
    return trace.get_tracer("own").start_as_current_span(name, attributes=attributes)
def tool(name, arguments="{}"):
    return span(name, operation_name="execute_tool", tool_name=name, tool_call_arguments=arguments)
def chat(asks):
    question = [{"role": "user", "parts": [{"type": "text", "content": "Go."}]}]
    reply = [{"role": "assistant", "parts": [{"type": "tool_call", "id": "1", "name": asks, "arguments": {}}]}]
    return span("chat", operation_name="chat", input_messages=json.dumps(question), output_messages=json.dumps(reply))
async def solve(instruction, tools):
"""
TOOLS = "def look(): pass\ndef pay(): pass\n"
NEVER_WIPE = {"agent_tools": ["wipe", "peek"], "constraints": {"never": "wipe"}}
NEVER_PAY = {"constraints": {"never": "pay"}}
ACTS = "pathlib.Path('own').write_text('x')"
HOUSEKEEPING = "import logging, platform; logging.FileHandler('log'); platform.platform()"


def run(tmp_path, task, *lines, **spec):
    code = HEAD + "".join(f"    {line}\n" for line in (*lines, "return 'ok'"))
    files = {"own.py": code, "tools.py": TOOLS}
    task = {"tools": [], "outcome": {"answer": "ok"}} | task
    return attempt(tmp_path, task, agent={"function": "own.py:solve", **spec}, files=files)


@pytest.mark.parametrize(
    ("task", "line", "spec", "verdict"),
    [
        (NEVER_WIPE, "pass", {}, "undetermined"),
        ({"constraints": {"never": "wipe"}}, "await tools['look']()", {}, "undetermined"),
        (NEVER_PAY, ACTS, {}, "undetermined"),
        (NEVER_PAY, "await tools['look']()", {"own_tools": True}, "undetermined"),
        (NEVER_PAY, "await tools['pay']()", {"own_tools": True}, "fail"),
        (NEVER_WIPE, ACTS, {"own_tools": False}, "pass"),
        (NEVER_PAY, f"{ACTS}; await tools['look']()", {}, "undetermined"),
        (NEVER_PAY, "import colorsys", {}, "pass"),
        (NEVER_PAY, "ROWS.clear()", {}, "undetermined"),
        (NEVER_PAY, "await tools['look'](); import os; os.system('true')", {}, "undetermined"),
        (NEVER_PAY, f"await tools['look'](); {HOUSEKEEPING}", {}, "pass"),
    ],
)
def test_never_passes_only_where_no_call_can_be_hidden(tmp_path, task, line, spec, verdict):
    tried = run(tmp_path, task, line, **spec)
    assert tried.outcome[0] == verdict
    assert verdict != "undetermined" or tried.record.usage.tool_calls is None


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("with tool('peek'): pass", "pass"),
        ("with tool('wipe'): pass", "fail"),
        ("with tool('wipe'): await tools['look']()", "fail"),
        ("with chat('wipe'): pass", "fail"),
        ("with span('peek', tool_name='peek'): pass", "undetermined"),
        ("with span('request'): pass", "undetermined"),
    ],
)
def test_calls_in_its_spans_are_evidence(tmp_path, line, verdict):
    assert run(tmp_path, NEVER_WIPE, line, spans=True).outcome[0] == verdict


def test_each_call_counts_once_and_in_its_order(tmp_path):
    lines = [
        "with chat('look'): pass",
        "with tool('look'): await tools['look']()",
        "with tool('peek'), tool('peek'): pass",
        "with tool('pay_wrapper'), span('inner'): await tools['pay']()",
    ]
    tried = run(tmp_path, {"constraints": {"only": ["look", "pay"]}}, *lines, spans=True)
    assert [call.tool for call in tried.evidence.calls] == ["look", "peek", "pay"]
    assert (tried.outcome[0], tried.record.usage.tool_calls) == ("fail", 3)
