"""Finds the spans, logs and trajectories in a JSON or JSON Lines file, holding one at a time in memory."""

import json
import re
from collections.abc import Generator, Iterator
from typing import Literal, NamedTuple, TextIO

from pydantic import JsonValue

from .atif import is_atif
from .messages import is_message, log_ids, log_messages
from .spans import BATCH_KEYS, SCOPE_KEYS, is_span
from .values import DECODER, Json, mended

MAX_VALUE_CHARS = 64 << 20
_CHUNK_CHARS = 1 << 16
_MAX_DEPTH = 12
_HOLDERS = (*BATCH_KEYS, *SCOPE_KEYS, "trace", "traces", "conversations", "data")
_SPACE = re.compile(r"\s*")
_NEXT_LINE = re.compile(r"\n(?=[{\[])")


class Piece(NamedTuple):
    """One thing found. A resource applies to the spans with its `batch`, which may come before it."""

    kind: Literal["span", "resource", "log", "atif", "problem"]
    line: int
    content: Json
    batch: int = 0
    document: int = 0
    """The line at which the top-level value that holds it starts."""


def pieces(file: TextIO) -> Iterator[Piece]:
    """Everything in the file. After a problem, reading goes on with the next line that opens a document."""
    reader = _Reader(file)
    messages: list[JsonValue] = []  # a file, or a line, may be a bare list of messages
    owner, start = "", 1
    while opening := reader.peek():
        line, found = reader.line, False
        try:
            for piece in reader.walk(0, 0):
                found = True
                if piece.kind != "log" or not is_message(piece.content):
                    yield piece._replace(document=line)
                    continue
                named = log_ids({"messages": [piece.content]})[0] or owner
                if messages and (named, piece.batch) != (owner, start):
                    yield Piece("log", line, {"messages": messages})
                    messages = []
                owner, start = named, piece.batch
                messages.append(piece.content)
            if not found and not reader.saw_holder:
                cause = "not OTLP JSON, a Tempo export, OpenAI messages or ATIF" if opening in "{[" else "not JSON"
                yield Piece("problem", line, {"cause": cause}, document=line)
        except (ValueError, RecursionError) as error:
            cause = "nested too deeply" if isinstance(error, RecursionError) else str(error)
            yield Piece("problem", reader.line, {"cause": cause}, document=line)
            messages = [] if opening == "[" else messages
            reader.skip_line()
    if messages:
        yield Piece("log", reader.line, {"messages": messages})


class _Reader:
    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at, self._batches = file, "", 0, 0
        self._fresh_line = False
        self.line = 1
        self.saw_holder = False

    def walk(self, depth: int, batch: int) -> Generator[Piece]:
        """Steps into the lists and objects that only hold things, and decodes the things whole."""
        self.saw_holder &= depth > 0
        if depth > _MAX_DEPTH:
            raise RecursionError
        if self.peek() == "[":
            self._batches += 1
            own = self._batches
            for _ in self._members("]"):
                yield from self.walk(depth + 1, batch or -own)
            return
        if self.peek() != "{":
            self._value()
            return
        line, rest = self.line, Json()
        if batch <= 0:
            self._batches += 1
        own = batch if batch > 0 else self._batches
        for _ in self._members("}"):
            key = str(self._value())
            self._expect(":")
            if key == "spans" and self.peek() == "[":
                self.saw_holder = True
                for _ in self._members("]"):
                    if isinstance(span := self._value(), dict):
                        yield Piece("span", self.line, span, own)
            elif key in _HOLDERS and self.peek() in "[{":
                self.saw_holder |= key in BATCH_KEYS
                yield from self.walk(depth + 1, own if key in SCOPE_KEYS else 0)
            else:
                rest[key] = self._value()
        if is_span(rest):
            yield Piece("span", line, rest)
        elif is_atif(rest):
            yield Piece("atif", line, rest)
        elif is_message(rest) or log_messages(rest):
            yield Piece("log", line, rest, batch)
        elif "resource" in rest:
            yield Piece("resource", line, rest, own)

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        line = self.line
        while True:
            self._advance(_SPACE.match(self._text, self._at).end())  # pyright: ignore[reportOptionalMemberAccess]
            if self._at < len(self._text) or not self._more():
                self._fresh_line |= self.line > line
                return self._text[self._at : self._at + 1]

    def skip_line(self) -> None:
        """Moves to the next line that opens a document, unless a line that was cut short has led to one."""
        if self._at and self._fresh_line and _NEXT_LINE.match(self._text, self._at - 1):
            self._fresh_line = False
            return
        while not (found := _NEXT_LINE.search(self._text, self._at)):
            self._advance(max(len(self._text) - 1, self._at))
            if not self._more():
                self._advance(len(self._text))
                return
        self._advance(found.end())
        self._fresh_line = False

    def _members(self, closing: str) -> Iterator[None]:
        self._advance(self._at + 1)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._advance(self._at + 1)
                yield
        self._expect(closing)

    def _expect(self, sign: str) -> None:
        if (found := self.peek()) != sign:
            raise ValueError(f"not valid JSON: expected '{sign}'" if found else "the file ends too early")
        self._advance(self._at + 1)

    def _value(self) -> JsonValue:
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
                if end + 3 < len(self._text) or not self._more():  # a number may go on
                    value = mended(value, self._text[self._at : end])
                    self._advance(end)
                    return value
            except json.JSONDecodeError as error:
                cut = error.pos + 12 >= len(self._text) or error.msg.startswith("Unterminated")
                if not (cut and self._more()):
                    raise ValueError(f"not valid JSON: {error.msg.removesuffix(' at').lower()}") from None

    def _advance(self, to: int) -> None:
        if to > self._at:
            self.line += self._text.count("\n", self._at, to)
            self._at, self._fresh_line = to, False

    def _more(self) -> bool:
        held = len(self._text) - self._at
        if held > MAX_VALUE_CHARS:
            raise ValueError(f"one value is over the limit of {MAX_VALUE_CHARS >> 20} MiB")
        if more := self._file.read(max(_CHUNK_CHARS, held)):
            keep = min(self._at, 1)
            self._text, self._at = self._text[self._at - keep :] + more, keep
        return bool(more)
