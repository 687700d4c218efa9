"""The functions of a task's `tools.py`, which run in one process of the sandbox."""

import ast
from collections.abc import Mapping
from functools import partial

from trialyard.core.json import Json
from trialyard.core.stops import Stop, Stopped
from trialyard.core.task import Task
from trialyard.runner.sandbox.sandbox import Sandbox
from trialyard.runner.tools.toolbox import TaskTool, ToolOutput, crash, timeout_message

_NOT_RECORDED = ": LookupError: missing evidence: "
"""What a drafted task's tools raise for a call that production never made. Nothing after that would show a pass."""
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_MAKERS_OF_VALUES = ("Path", "compile", "getLogger", "Decimal", "date", "datetime", "timedelta", "frozenset", "tuple")


class PythonTools:
    """One attempt's tools from `source`. `approvals` has what the user last said to each action."""

    def __init__(self, task: Task, sandbox: Sandbox, source: str, approvals: Mapping[str, bool]) -> None:
        self._task = task
        self._sandbox = sandbox
        self._source = source
        self._approvals = approvals
        self._must_load_again = False

    async def load(self) -> list[TaskTool]:
        """Starts their process."""
        described = await self._sandbox.load_tools(self._source)
        return [TaskTool(**tool, run=partial(self._call, tool["name"])) for tool in described]

    async def _call(self, name: str, arguments: Json, seconds: float) -> ToolOutput:
        if self._must_load_again:
            self._must_load_again = False
            await self.load()
        user, clock = self._task.user, self._task.environment.clock
        now = clock.isoformat() if clock else None
        context = {"user": user.id, "permissions": user.permissions, "now": now, "approvals": self._approvals}
        reply = await self._sandbox.call_tool(name, arguments, context, seconds)
        if reply.killed:
            raise Stopped(Stop.SANDBOX_KILLED, f"{name}: {reply.bug}")
        if reply.bug is not None:
            if _NOT_RECORDED in reply.bug:
                raise Stopped(Stop.TOOL_BUG, f"{name}: {reply.bug}")
            self._must_load_again = reply.ended and only_defines(self._source)
            return crash(reply.bug, reply.seconds)._replace(decisions=reply.decisions)
        if reply.timed_out:
            return ToolOutput(timeout_message(seconds), "timeout", decisions=reply.decisions, seconds=reply.seconds)
        return ToolOutput(
            reply.text,
            reply.error,
            cut_from_bytes=reply.cut_from_bytes,
            decisions=reply.decisions,
            seconds=reply.seconds,
        )


def only_defines(source: str) -> bool:
    """Whether a module only imports and defines, so that loading it again cannot reset what is in the sandbox."""
    for statement in ast.parse(source).body:
        if isinstance(statement, _DEFINITIONS):
            continue
        if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr):
            return False
        called = (ast.unparse(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call))
        if any(name.rpartition(".")[2] not in _MAKERS_OF_VALUES for name in called):
            return False
    return True
