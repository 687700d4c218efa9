"""The tools that a task offers, and what comes of calling one: built-in, the task's own, or an injected fault."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

from trialyard.core.base import nearest
from trialyard.core.errors import InputError
from trialyard.core.evidence import Decision, ToolCall, ToolProblem
from trialyard.core.stops import Stop, Stopped
from trialyard.core.task import Task
from trialyard.llm.tool_calls import Json
from trialyard.runner.guest.wire import GuestError
from trialyard.runner.sandbox.rpc import Fields, GuestClient
from trialyard.runner.tools.arguments import why_invalid

BUILT_IN = ("shell", "ask_approval")
MAX_CRASH_CHARS = 1000

_NOT_RECORDED = ": LookupError: missing evidence: "
"""What a drafted task's tools raise for a call that production never made. Nothing after that would show a pass."""
_TEXT: Json = {"type": "string"}


class ToolOutput(NamedTuple):
    """What a call came to. `seconds` is the agent's share of the wait."""

    result: str
    error: ToolProblem | None = None
    injected: bool = False
    crashed: bool = False
    cut_from_bytes: int | None = None
    decisions: tuple[Decision, ...] = ()
    seconds: float = 0

    def of(self, call: ToolCall) -> ToolCall:
        """The call with this outcome."""
        return call.model_copy(update=self._asdict())


class TaskTool(NamedTuple):
    """`run` takes valid arguments, and the seconds that it may use."""

    name: str
    description: str
    parameters: Json
    run: Callable[[Json, float], Awaitable[ToolOutput]]
    is_shared: bool = False
    """It runs on a server outside the sandbox."""

    def described(self) -> Json:
        """What an agent is told of it."""
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


def offered(task: Task, own: Iterable[str]) -> list[str]:
    """The names of the tools that the agent gets, given those that the task defines."""
    own = list(own)
    known = [*BUILT_IN, *own]
    for name in (*task.tools, *(fault.tool for fault in task.environment.faults)):
        if name not in known:
            raise InputError(f"task '{task.id}' names the tool '{name}', which does not exist; {nearest(name, known)}")
    implied = ["ask_approval"] if task.user.approvals else []
    return list(dict.fromkeys([*task.tools, *([] if set(own) & set(task.tools) else own), *implied]))


class Toolbox:
    """One attempt's tools. `own` describes those in the sandbox, and `outside` are any that run elsewhere."""

    def __init__(self, task: Task, link: GuestClient, own: list[Fields], outside: Iterable[TaskTool] = ()) -> None:
        self._task = task
        self._link = link
        self._approvals: dict[str, bool] = {}
        self._calls: Counter[str] = Counter()
        actions = [action for action in task.user.approvals if "*" not in action]
        action: Json = {**_TEXT, "enum": [*actions]} if actions == list(task.user.approvals) != [] else _TEXT
        built_in = [
            TaskTool(
                "shell",
                "Runs a shell command in the workspace, and returns its output.",
                _object(command=_TEXT),
                self._shell,
            ),
            TaskTool(
                "ask_approval",
                "Asks the user to approve an action before you take it. Say in `detail` what exactly will happen.",
                {**_object(action=action, detail=_TEXT), "required": ["action"]},
                self._ask_approval,
            ),
        ]
        defined = [*(TaskTool(**tool, run=partial(self._own, tool["name"])) for tool in own), *outside]
        for name, count in Counter(tool.name for tool in defined).items():
            if count > 1:
                raise InputError(f"task '{task.id}' has two tools named '{name}'")
        known = {tool.name: tool for tool in (*built_in, *defined)}
        self.tools = {name: known[name] for name in offered(task, (tool.name for tool in defined))}

    async def call(self, name: str, arguments: Json | str, seconds: float) -> ToolOutput:
        """Runs a tool, unless the call is malformed or the task injects a fault."""
        if not (tool := self.tools.get(name)):
            return ToolOutput(f"There is no tool '{name}'; {nearest(name, self.tools)}", "unknown_tool")
        if isinstance(arguments, str):
            return ToolOutput(f"The arguments are not a JSON object: {arguments[:200]}", "bad_arguments")
        if problem := why_invalid(tool.parameters, arguments):
            return ToolOutput(f"Bad arguments: {problem}", "bad_arguments")
        self._calls[name] += 1
        fault = next(
            (f for f in self._task.environment.faults if f.tool == name and self._calls[name] <= f.times), None
        )
        delay = min(fault.delay_seconds, seconds) if fault else 0
        if delay:
            await asyncio.sleep(delay)
        if delay == seconds:
            return ToolOutput(late(seconds), "timeout", injected=True, seconds=delay)
        if fault and (fault.error, fault.result) != (None, None):
            error = None if fault.error is None else "failed"
            return ToolOutput(fault.error or fault.result or "", error, injected=True, seconds=delay)
        try:
            outcome = await tool.run(arguments, seconds - delay)
        except GuestError as refusal:
            outcome = ToolOutput(str(refusal), "failed")
        return outcome._replace(seconds=outcome.seconds + delay)

    async def _shell(self, arguments: Json, seconds: float) -> ToolOutput:
        reply = await self._link.call("shell", command=arguments["command"], seconds=seconds)
        outcome, code = _outcome(reply), reply["exit_code"]
        if not reply.get("timed_out") and not code:
            return outcome
        ending = late(seconds) if reply.get("timed_out") else f"exit status {code if code > 0 else 128 - code}"
        return outcome._replace(
            result=f"{reply['text'].rstrip()}\n[{ending}]".lstrip(), error=outcome.error or "failed"
        )

    async def _ask_approval(self, arguments: Json, _: float) -> ToolOutput:
        action, rules = str(arguments["action"]), self._task.user.approvals
        answer = rules.get(action) or next((a for rule, a in rules.items() if fnmatchcase(action, rule)), "refuse")
        granted = self._approvals[action] = answer == "grant"
        decision = Decision(kind="approval", subject=action, granted=granted)
        return ToolOutput(f"The user {'approved' if granted else 'refused'}: {action}", decisions=(decision,))

    async def _own(self, name: str, arguments: Json, seconds: float) -> ToolOutput:
        user, clock = self._task.user, self._task.environment.clock
        now = clock and clock.isoformat()
        context = {"user": user.id, "permissions": user.permissions, "now": now, "approvals": self._approvals}
        request = {"name": name, "arguments": arguments, "context": context}
        reply = await self._link.call("tool", request=request, seconds=seconds)
        if reply.get("killed"):
            raise Stopped(Stop.SANDBOX_KILLED, f"{name}: {reply['bug']}")
        if _NOT_RECORDED in reply.get("bug", ""):
            raise Stopped(Stop.TOOL_BUG, f"{name}: {reply['bug']}")
        if "bug" in reply:
            return crash(reply["bug"], reply.get("seconds", 0))._replace(decisions=_decisions(reply))
        return _outcome(reply | ({"text": late(seconds)} if reply.get("timed_out") else {}))


def crash(why: str, seconds: float) -> ToolOutput:
    """The outcome of a call in which the tool raised or died. The agent sees a failed call, and goes on."""
    return ToolOutput(f"The tool crashed: {why[:MAX_CRASH_CHARS]}", "failed", crashed=True, seconds=seconds)


def _decisions(reply: Fields) -> tuple[Decision, ...]:
    return tuple(Decision(**decision) for decision in reply.get("decisions", ()))


def _outcome(reply: Fields) -> ToolOutput:
    return ToolOutput(
        reply["text"],
        "timeout" if reply.get("timed_out") else reply.get("error"),
        cut_from_bytes=reply["size_bytes"] if reply.get("cut") else None,
        decisions=_decisions(reply),
        seconds=reply.get("seconds", 0),
    )


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": {**properties}, "required": [*properties], "additionalProperties": False}


def late(seconds: float) -> str:
    """What the agent is told of a call that took too long."""
    return f"timed out after {seconds:.3g} s"
