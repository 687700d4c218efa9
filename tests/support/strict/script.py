"""What a scripted model is asked and what it says, in no protocol's terms."""

import json
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Call:
    """A tool call. Arguments that are text are sent as they are, so they can be broken."""

    name: str
    arguments: dict | str = field(default_factory=dict)
    namespace: str = ""
    """The group of tools that it belongs to. Only Responses has these."""
    custom: bool = False
    """The tool takes free text. Only Responses has these."""

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments, default=str)


@dataclass(frozen=True)
class Usage:
    """A reply's tokens. `input` includes `cached`, and `output` includes `reasoning`."""

    input: int = 10
    output: int = 5
    cached: int = 0
    reasoning: int = 0


@dataclass(frozen=True)
class Turn:
    """One reply of the model. `error` and `abort` are stops of Chat Completions only, and `context` of Messages."""

    text: str = ""
    calls: Sequence[Call] = ()
    reasoning: str = ""
    stop: Literal["end", "length", "filter", "refusal", "context", "error", "abort"] = "end"
    usage: Usage = field(default_factory=Usage)


@dataclass
class Request:
    """A request that the service accepted. The header names are in lower case."""

    path: str
    headers: dict[str, str]
    body: dict
    turn: int = 0
    """How many replies the model has already given in this conversation."""
    system: str = ""
    user: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    """The reasoning that came back in earlier turns."""


def in_turn(*replies):
    """A script that answers each conversation with these, in order, and then repeats the last."""
    return lambda request: replies[min(request.turn, len(replies) - 1)]


def after(faults, script):
    """A script that answers the first requests with these faults, once each, and the rest by `script`."""
    left = deque(faults)

    def answer(request):
        try:
            return left.popleft()
        except IndexError:
            return script(request)

    return answer


def pieces(text):
    """The text in the small parts in which a stream sends it. Tags and JSON are split in the middle."""
    return re.findall(r".{1,4}", text, re.DOTALL)
