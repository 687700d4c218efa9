"""A tool call and its result, as far as one report knows them."""

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple, cast, get_args

from pydantic import JsonValue

from trialyard.core.evidence import Message, ToolCall, ToolProblem
from trialyard.core.json import first, mapping, parsed, text

_ERROR = re.compile(
    r"\s*(?:(?:error|exception|오류|에러)\s*:|error (?:executing|invoking|calling)\b|traceback \()", re.I
)


@dataclass(eq=False)
class Call:
    """A call as far as one report knows it. None stands for what was not recorded."""

    name: str
    id: str = ""
    arguments: JsonValue = None
    result: str | None = None
    error: ToolProblem | None = None
    seconds: float = 0
    _signature: str = field(default="", init=False, repr=False)
    _signed_arguments: JsonValue = field(default=None, init=False, repr=False)

    @property
    def signature(self) -> str:
        """A text that is the same for two calls that ask the same thing."""
        if not self._signature or self._signed_arguments is not self.arguments:
            self._signature = json.dumps([self.name, parsed(self.arguments) or {}], sort_keys=True)
            self._signed_arguments = self.arguments
        return self._signature

    def event(self) -> ToolCall:
        """The call as evidence."""
        arguments = parsed(self.arguments) or {}
        return ToolCall(
            tool=self.name,
            arguments=mapping(arguments),
            raw_arguments=None if isinstance(arguments, dict) else text(self.arguments),
            result=self.result or "",
            error=self.error or ("failed" if _reports_error(self.result or "") else None),
            seconds=self.seconds,
        )


class Result(NamedTuple):
    """What the model was told that a call gave."""

    text: str
    id: str = ""
    name: str = ""
    failed: bool = False


Part = Message | Call | Result


def tool_problem(stated: JsonValue, *, failed: bool) -> ToolProblem | None:
    """The problem that a report names, if it is one of ours, and otherwise only whether the call failed."""
    if stated in get_args(ToolProblem):
        return cast(ToolProblem, stated)
    return "failed" if failed else None


def _reports_error(result: str) -> bool:
    """Message logs have no field for a failure, so only the result itself can tell."""
    fields = mapping(parsed(result))
    return bool(
        _ERROR.match(result) or first(fields, "error", "isError", "is_error") or fields.get("status") == "error"
    )
