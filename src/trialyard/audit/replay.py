"""Writes a tools.py that replays the results that a conversation recorded."""

import builtins
import keyword
import re
from collections.abc import Iterable
from pprint import pformat

from trialyard.core.evidence import ToolCall
from trialyard.core.json import Json
from trialyard.traces.conversation import Conversation, OfferedTool

_TYPES: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
}
_REPLAY = '''"""Replays the results that production recorded. Any other call is missing evidence."""

_RECORDED = {recorded}
_asked = []


def _replay(tool, arguments):
    same = [call for call in _RECORDED if call["tool"] == tool and call["arguments"] == arguments]
    before = _asked.count((tool, arguments))
    _asked.append((tool, arguments))
    if not same or (before >= len(same) and any(call != same[0] for call in same)):
        raise LookupError(f"missing evidence: production recorded no result for {{tool}} {{arguments}}")
    call = same[min(before, len(same) - 1)]
    if "error" in call:
        raise (PermissionError if call["error"] == "denied" else ValueError)(call["result"])
    return call["result"]
'''
_TOOL = """

def {function}(**arguments):
    return _replay({name!r}, arguments)


{function}.tool = {spec}
"""


def replayed_tools(conversation: Conversation, named: Iterable[str]) -> str:
    """The source of a tools.py. It offers the tools that the trace defines or calls, and those `named`."""
    calls = [call for call in conversation.evidence.calls if call.error != "unknown_tool"]
    recorded = [
        call.model_dump(include={"tool", "arguments", "result", "error"}, exclude=None if call.error else {"error"})
        for place, call in enumerate(conversation.evidence.calls)
        if place not in conversation.unanswered and call.raw_arguments is None and call.error != "unknown_tool"
    ]
    specs = {name: OfferedTool(name=name) for name in (*(call.tool for call in calls), *named) if name}
    source = _REPLAY.format(recorded=pformat(recorded, width=110, sort_dicts=False))
    for number, spec in enumerate((specs | {spec.name: spec for spec in conversation.tools}).values(), 1):
        schema = spec.parameters or _schema([call for call in calls if call.tool == spec.name])
        plain = re.fullmatch(r"[A-Za-z]\w*", spec.name, re.ASCII) and not keyword.iskeyword(spec.name)
        function = spec.name if plain and spec.name not in vars(builtins) else f"tool_{number}"
        described = pformat(spec.model_dump() | {"parameters": schema}, width=100, sort_dicts=False)
        source += _TOOL.format(function=function, name=spec.name, spec=described)
    return source


def _schema(calls: list[ToolCall]) -> Json:
    """What the calls show of a tool that the trace does not define."""
    kinds: dict[str, set[str | None]] = {}
    for call in calls:
        for name, value in call.arguments.items():
            kinds.setdefault(name, set()).add(_TYPES.get(type(value)))
    properties: Json = {
        name: {"type": next(iter(seen))} if len(seen) == 1 and None not in seen else {} for name, seen in kinds.items()
    }
    return {"type": "object", "properties": properties}
