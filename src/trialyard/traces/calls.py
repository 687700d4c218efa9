"""A tool call and its result, as far as one report knows them."""

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple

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
    _signed: tuple[JsonValue, str] | None = field(default=None, init=False, repr=False)

    @property
    def signature(self) -> str:
        """The same for two calls that ask the same thing."""
        if self._signed is None or self._signed[0] is not self.arguments:
            self._signed = self.arguments, json.dumps([self.name, parsed(self.arguments) or {}], sort_keys=True)
        return self._signed[1]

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


def _reports_error(result: str) -> bool:
    """Message logs have no field for a failure, so only the result itself can tell."""
    fields = mapping(parsed(result))
    return bool(
        _ERROR.match(result) or first(fields, "error", "isError", "is_error") or fields.get("status") == "error"
    )
