"""Builds one transcript from reports that overlap: requests repeat the history, and spans repeat the calls."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import JsonValue

from ..evidence import Evidence, Message, ToolCall, ToolProblem, Usage
from .conversation import Conversation, Gap, ToolSpec
from .values import first, listed, mapping, parsed, text

_MAX_WAITING = 100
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

    @property
    def signature(self) -> str:
        """The same for two calls that ask the same thing."""
        return json.dumps([self.name, parsed(self.arguments) or {}], sort_keys=True)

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


class Transcript:
    """Takes the reports in the order of their time."""

    def __init__(self) -> None:
        self.events: list[Message | Call] = []
        self.tools: dict[str, ToolSpec] = {}
        self._said: Counter[tuple[str, str]] = Counter()
        self._known: defaultdict[tuple[str, str], list[Call]] = defaultdict(list)
        self._waiting: list[Call] = []
        """The latest calls that the model has had no result of."""
        self._not_run: list[Call] = []

    def add(self, parts: Iterable[Part]) -> None:
        """Appends what is known to be new."""
        for part in parts:
            if isinstance(part, Result):
                self._answer(part)
            elif isinstance(part, Call):
                self._append(part)
                self._waiting.append(part)
                self._not_run.append(part)
            elif part.text or part.reasoning:
                self.events.append(part)
                self._said[part.role, part.text.strip()] += 1

    def catch_up(self, history: list[Part], *, new_turn: bool = False) -> None:
        """Appends what a request holds beyond what is known. With `new_turn`, a last word of the user is new."""
        met: Counter[tuple[str, str]] = Counter()
        self._waiting, self._not_run = self._waiting[-_MAX_WAITING:], self._not_run[-_MAX_WAITING:]
        for place, part in enumerate(history, 1):
            if isinstance(part, Message):
                met[key := (part.role, part.text.strip())] += 1
                said_again = new_turn and place == len(history) and part.role == "user" and self.events[-1:] != [part]
                if met[key] > self._said[key] or said_again:
                    self.add([part])
            elif isinstance(part, Call):
                by_id = (part.name, part.id)
                met[key := by_id if part.id and by_id in self._known else ("", part.signature)] += 1
                same = [c for c in self._known.get(key, ()) if not (c.id and part.id) or c.id == part.id]
                call = same[met[key] - 1] if met[key] <= len(same) else self._append(part)
                call.arguments = part.arguments if call.arguments is None else call.arguments
                self._waiting = [*(other for other in self._waiting if other is not call), call]
            else:
                self._answer(part)

    def ran(self, run: Call) -> None:
        """Takes a tool's own report, of a call that the model may be known to have asked for."""
        asked = [c for c in self._not_run if c.name == run.name and (c.id == run.id or not (c.id and run.id))]
        call = next((c for c in asked if c.signature == run.signature), asked[0] if asked else None)
        if call is None:
            self._waiting.append(self._append(run))
            return
        self._not_run.remove(call)
        call.arguments = run.arguments if call.arguments is None else call.arguments
        call.result, call.error, call.seconds = run.result, run.error, run.seconds

    def offer(self, definitions: JsonValue) -> None:
        """Takes tool definitions, in OpenAI's form or bare."""
        for entry in listed(parsed(definitions)):
            tool = mapping(mapping(parsed(entry)).get("function") or parsed(entry))
            if (name := text(tool.get("name"))) and not (name in self.tools and self.tools[name].parameters):
                schema = mapping(parsed(first(tool, "parameters", "input_schema")))
                self.tools[name] = ToolSpec(name=name, description=text(tool.get("description")), parameters=schema)

    def conversation(self, usage: Usage) -> Conversation:
        """All that was taken."""
        calls = [event for event in self.events if isinstance(event, Call)]
        said = [event for event in self.events if isinstance(event, Message) and event.text]
        answer = next((message.text for message in reversed(said) if message.role == "assistant"), None)
        absent: dict[Gap, bool] = {
            "text": not any(message.role == "user" for message in said),
            "arguments": any(call.arguments is None for call in calls),
            "results": any(call.result is None for call in calls),
            "ending": answer is None or isinstance(self.events[-1], Call),
        }
        evidence = Evidence(
            transcript=tuple(event.event() if isinstance(event, Call) else event for event in self.events),
            answer=answer,
            usage=usage.model_copy(update={"tool_calls": len(calls)}),
        )
        return Conversation(
            evidence=evidence,
            tools=tuple(self.tools.values()),
            unanswered=tuple(place for place, call in enumerate(calls) if call.result is None),
            gaps=tuple(gap for gap, is_absent in absent.items() if is_absent),
        )

    def _append(self, call: Call) -> Call:
        self.events.append(call)
        self._known[call.name, call.id].append(call)
        self._known["", call.signature].append(call)
        return call

    def _answer(self, result: Result) -> None:
        """Ids are reused within one conversation, so a result goes to a call that still waits for one."""
        by_id = [call for call in self._waiting if result.id and call.id == result.id]
        others = (c for c in self._waiting if not (c.id and result.id) and result.name in ("", c.name))
        if call := by_id[0] if by_id else next(others, None):
            self._waiting.remove(call)
            self._not_run = [other for other in self._not_run if other is not call]
            call.result, call.error = result.text, call.error or ("failed" if result.failed else None)
