"""Decides which reports are of the same call. An id is not enough: models reuse ids, and libraries rename them."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from trialyard.traces.calls import Call, Result

MAX_CANDIDATES = 200
"""How many of the latest calls are searched for a report that no index finds."""

_Key = tuple[str, ...]


def latest(calls: dict[Call, None], name: str) -> list[Call]:
    """The latest calls of one tool, oldest first."""
    return [call for call in islice(reversed(calls), MAX_CANDIDATES) if call.name == name][::-1]


def best_match(calls: Sequence[Call], *tests: Callable[[Call], bool]) -> Call | None:
    """The earliest call that passes the earliest test that any passes."""
    return next((call for test in tests for call in calls if test(call)), None)


def ids_agree(one: Call, other: Call) -> bool:
    """Whether they have the same id, or one has none."""
    return one.id == other.id or not (one.id and other.id)


def arguments_agree(one: Call, other: Call) -> bool:
    """Whether they ask the same thing, as far as both were recorded."""
    return one.arguments is None or other.arguments is None or one.signature == other.signature


class KnownCalls:
    """The calls so far, for finding those that a history repeats. Each is matched at most once in one history."""

    def __init__(self) -> None:
        self._by_key: defaultdict[_Key, list[Call]] = defaultdict(list)
        self._unrepeated: dict[Call, None] = {}
        """Reported by a reply or by a tool, and in no history yet."""
        self._matched: set[Call] = set()
        self._cursors: dict[_Key, Iterator[Call]] = {}
        self._ids: set[str] = set()
        self._signatures: set[str] = set()
        self._is_latest = False

    def add(self, call: Call, *, in_history: bool) -> None:
        """Takes a call that is new."""
        self._index(call, call)
        if in_history:
            self._matched.add(call)
        else:
            self._unrepeated[call] = None

    def begin_history(self, calls: Sequence[Call], *, continues: bool, is_latest: bool) -> None:
        """Starts on the calls of a history, or with `continues` on those that it adds to the history before it.

        With `is_latest`, these calls are known to be the most recent ones of the conversation.
        """
        if not continues:
            self._matched = set()
        self._cursors = {}
        self._ids = {call.id for call in calls if call.id}
        self._signatures = {call.signature for call in calls}
        self._is_latest = is_latest

    def find(self, repeat: Call) -> Call | None:
        """The known call that the next one of the history repeats, if any."""
        recent = latest(self._unrepeated, repeat.name)
        call = None
        if self._is_latest:
            same = [call for call in recent if call.signature == repeat.signature]
            call = best_match(same, lambda call: ids_agree(call, repeat), lambda call: call.id not in self._ids)
        call = call or self._by_content(repeat) or self._by_position(repeat, recent)
        if call is None:
            return None
        self._matched.add(call)
        self._unrepeated.pop(call, None)
        if (call.id, call.signature) != (repeat.id, repeat.signature):
            self._index(call, repeat)
        return call

    def _index(self, call: Call, report: Call) -> None:
        signature = report.signature
        self._by_key["exact", signature, report.id].append(call)
        self._by_key["signature", signature].append(call)
        self._by_key["id", report.name, report.id].append(call)
        if report.arguments is None:
            self._by_key["no arguments", report.name, report.id].append(call)

    def _by_content(self, repeat: Call) -> Call | None:
        """The nth call of a kind in the history is the nth known one."""
        signature = repeat.signature
        keys: list[_Key] = [("signature", signature)]
        if repeat.id:
            keys = [("exact", signature, repeat.id), ("exact", signature, ""), ("no arguments", repeat.name, repeat.id)]
            if not repeat.event().arguments:  # a long history may have them emptied or cut
                keys.append(("id", repeat.name, repeat.id))
        for key in keys:
            cursor = self._cursors.setdefault(key, iter(self._by_key.get(key, ())))
            if call := next((call for call in cursor if call not in self._matched), None):
                return call
        return None

    def _by_position(self, repeat: Call, recent: Sequence[Call]) -> Call | None:
        """A call that no history has shown must be in this one, if under another id or with its arguments respelt."""

        def is_renamed(call: Call) -> bool:
            return call.id not in self._ids and arguments_agree(call, repeat)

        def is_respelt(call: Call) -> bool:
            same_place = bool(call.id and call.id == repeat.id) or (self._is_latest and ids_agree(call, repeat))
            return same_place and call.signature not in self._signatures

        return best_match(recent, is_renamed, is_respelt)


class _Step(NamedTuple):
    number: int
    calls: deque[Call]


class WaitingCalls:
    """The calls that have had no result. Those asked for together are a step, and the latest step is answered first."""

    def __init__(self) -> None:
        self._step = 0
        self._step_is_open = False
        self._step_of: dict[Call, int] = {}
        self._steps: defaultdict[_Key, list[_Step]] = defaultdict(list)

    def add(self, call: Call, ids: Iterable[str]) -> None:
        """Takes a call, whose result may name any of these ids."""
        if not self._step_is_open:
            self._step += 1
            self._step_is_open = True
        self._step_of[call] = self._step
        keys = {("name", ""), ("name", call.name), *(("id", call_id) for call_id in ids if call_id)}
        for key in keys:
            steps = self._steps[key]
            if not steps or steps[-1].number != self._step:
                steps.append(_Step(self._step, deque()))
            steps[-1].calls.append(call)

    def end_step(self) -> None:
        """Notes that something other than a call came next."""
        self._step_is_open = False

    def take(self, result: Result) -> Call | None:
        """The call that the result answers, if one waits for it."""
        self.end_step()
        by_id = ("id", result.id)
        if by_id in self._steps:
            call = self._next(by_id)
        else:
            call = self._next(("name", result.name))
            if call and call.id and result.id:
                # The ids differ, so only its place speaks for it. A result with the call's own id may still come.
                return call if self._step_of[call] == self._step and call.result is None else None
        if call:
            del self._step_of[call]
        return call

    def _next(self, key: _Key) -> Call | None:
        steps = self._steps.get(key, [])
        while steps:
            step, calls = steps[-1]
            while calls:
                call = calls.popleft()
                if self._step_of.get(call) == step:
                    return call
            steps.pop()
        return None
