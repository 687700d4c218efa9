"""Builds one transcript from reports that overlap: requests repeat the history, and spans repeat the calls."""

from collections import Counter
from collections.abc import Sequence

from pydantic import JsonValue

from trialyard.core.evidence import Evidence, Message, Usage
from trialyard.core.json import first, listed, mapping, parsed, text
from trialyard.core.text import counted
from trialyard.traces.call_matching import KnownCalls, WaitingCalls, arguments_agree, best_match, ids_agree, latest
from trialyard.traces.calls import Call, Part, Result
from trialyard.traces.conversation import Conversation, Gap, OfferedTool
from trialyard.traces.text_commands import has_text_commands

_Outline = list[tuple[str, str]]


class Transcript:
    """The builder of one conversation. It takes the reports in the order of their time."""

    def __init__(self) -> None:
        self.events: list[Message | Call] = []
        self.tools: dict[str, OfferedTool] = {}
        self._said: Counter[tuple[str, str]] = Counter()
        self._known = KnownCalls()
        self._waiting = WaitingCalls()
        self._not_run: dict[Call, None] = {}
        """Asked for by the model, with no report from the tool and no result."""
        self._last_history: _Outline = []
        self._least_calls = 0
        """The most results that one report held. Each shows a call, even where that call is not reported."""

    def add(self, parts: Sequence[Part]) -> None:
        """Appends what is known to be new."""
        self._add(parts, in_history=False)

    def continues(self, history: Sequence[Part]) -> bool:
        """Whether the history is the one before it with more at its end."""
        return self._is_continued_by(_outline(history))

    def add_turn(self, turn: Sequence[Part]) -> None:
        """Appends a history that holds only a new turn, even if its words or its calls have been seen before."""
        self._known.begin_history([], continues=False, is_latest=False)
        self._last_history = _outline(turn)
        self._add(turn, in_history=True)

    def catch_up(self, history: list[Part], *, new_turn: bool = False) -> None:
        """Appends what a request holds beyond what is known. With `new_turn`, a last word of the user is new."""
        outline = _outline(history)
        continues = self._is_continued_by(outline)
        start = _place_after(history, len(self._last_history)) if continues else 0
        self._last_history = outline or self._last_history
        has_user = any(role == "user" for role, _ in outline)
        calls = [part for part in history[start:] if isinstance(part, Call)]
        self._known.begin_history(calls, continues=continues or not outline, is_latest=continues or not has_user)
        has_stray_result = False
        met: Counter[tuple[str, str]] = Counter()
        for place, part in enumerate(history):
            if isinstance(part, Message):
                key = (part.role, part.text.strip())
                met[key] += 1
                opens_turn = new_turn and place == len(history) - 1 and part.role == "user"
                if met[key] > self._said[key] or (opens_turn and self.events[-1:] != [part]):
                    self._say(part)
                self._waiting.end_step()
            elif place < start:
                continue
            elif isinstance(part, Call):
                self._repeat(part)
            elif not self._answer(part):
                has_stray_result = True
        if has_stray_result:
            self._count_results(history)

    def add_run(self, run: Call) -> None:
        """Takes a tool's own report, of a call that the model may be known to have asked for."""
        call = best_match(
            latest(self._not_run, run.name),
            lambda asked: ids_agree(asked, run) and asked.signature == run.signature,
            lambda asked: bool(run.id) and asked.id == run.id,
            lambda asked: arguments_agree(asked, run),
            lambda asked: ids_agree(asked, run),
        )
        if call is None:
            self._append(run, in_history=False)
            return
        del self._not_run[call]
        if call.arguments is None:
            call.arguments = run.arguments
        call.result, call.error, call.seconds = run.result, run.error, run.seconds

    def add_tools(self, definitions: JsonValue) -> None:
        """Takes tool definitions, in OpenAI's form or bare."""
        for entry in listed(parsed(definitions)):
            tool = mapping(mapping(parsed(entry)).get("function") or parsed(entry))
            name = text(tool.get("name"))
            is_described = name in self.tools and self.tools[name].parameters
            if name and not is_described:
                schema = mapping(parsed(first(tool, "parameters", "input_schema", "inputSchema")))
                self.tools[name] = OfferedTool(name=name, description=text(tool.get("description")), parameters=schema)

    def conversation(
        self,
        usage: Usage,
        *,
        conversation_id: str = "",
        started: float | None = None,
        traces: tuple[str, ...] = (),
        attributes: dict[str, str] | None = None,
    ) -> Conversation:
        """The conversation that the reports make, with what they lack."""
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
            calls_seen=bool(calls) or not has_text_commands(said),
            answer=answer,
            usage=usage.model_copy(update={"tool_calls": len(calls)}),
        )
        conversation = Conversation(
            id=conversation_id,
            started=started,
            traces=traces,
            attributes=attributes or {},
            evidence=evidence,
            tools=tuple(self.tools.values()),
            unanswered=tuple(place for place, call in enumerate(calls) if call.result is None),
            gaps=tuple(gap for gap, is_absent in absent.items() if is_absent),
        )
        nameless = sum(not call.name for call in calls)
        if nameless:  # a rule about one tool would miss them
            return conversation.with_unread_part(f"the tool's name could not be read in {counted(nameless, 'call')}")
        if self._least_calls > len(calls):
            return conversation.with_stated_calls(self._least_calls, "it holds only the results of the others")
        return conversation

    def _count_results(self, parts: Sequence[Part]) -> None:
        results = {part.id or place for place, part in enumerate(parts) if isinstance(part, Result)}
        self._least_calls = max(self._least_calls, len(results))

    def _add(self, parts: Sequence[Part], *, in_history: bool) -> None:
        self._waiting.end_step()
        has_stray_result = False
        for part in parts:
            if isinstance(part, Result):
                has_stray_result |= not self._answer(part)
            elif isinstance(part, Call):
                self._append(part, in_history=in_history)
                self._not_run[part] = None
            else:
                self._say(part)
        if has_stray_result:
            self._count_results(parts)

    def _is_continued_by(self, outline: _Outline) -> bool:
        known = len(self._last_history)
        return 0 < known < len(outline) and outline[:known] == self._last_history

    def _say(self, message: Message) -> None:
        self._waiting.end_step()
        if message.text or message.reasoning:
            self.events.append(message)
            self._said[message.role, message.text.strip()] += 1

    def _append(self, call: Call, *, in_history: bool) -> None:
        self.events.append(call)
        self._known.add(call, in_history=in_history)
        self._waiting.add(call, [call.id])

    def _repeat(self, repeat: Call) -> None:
        call = self._known.find(repeat)
        if call is None:
            self._append(repeat, in_history=True)
            return
        if call.arguments is None:
            call.arguments = repeat.arguments
        self._waiting.add(call, [call.id, repeat.id])

    def _answer(self, result: Result) -> bool:
        """Gives a result to its call, and says whether one was waiting for it."""
        call = self._waiting.take(result)
        if call is None:
            return False
        self._not_run.pop(call, None)
        call.result = result.text
        if result.failed and not call.error:
            call.error = "failed"
        return True


def _is_instruction(part: Part) -> bool:
    return isinstance(part, Message) and part.role == "system"


def _outline(history: Sequence[Part]) -> _Outline:
    """A history without what may change between requests: system prompts, ids and the text of results."""
    outline: _Outline = []
    for part in history:
        if isinstance(part, Call):
            outline.append(("call", part.signature))
        elif isinstance(part, Result):
            outline.append(("result", ""))
        elif not _is_instruction(part):
            outline.append((part.role, part.text.strip()))
    return outline


def _place_after(history: Sequence[Part], count: int) -> int:
    """Where the history goes on after that many entries of its outline."""
    return [place for place, part in enumerate(history) if not _is_instruction(part)][count]
