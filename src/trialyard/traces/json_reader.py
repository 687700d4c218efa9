"""Reads JSON a value at a time, counting lines, and can go on after damage."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

from pydantic import JsonValue

from trialyard.core.json import DECODER, fix_surrogates

MAX_VALUE_CHARS = 64 << 20
_CHUNK_CHARS = 1 << 16
_SPACE = re.compile(r"\s*")
_NEXT_LINE = re.compile(r"\n(?=[{\[])")


class JsonReader:
    """A place in a file of JSON or JSON Lines."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text = ""
        self._at = 0
        self._fresh_line = False
        self.line = 1

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        upcoming = self._text[self._at : self._at + 1]
        if upcoming and not upcoming.isspace():
            return upcoming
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

    def members(self, closing: str) -> Iterator[None]:
        """Steps into a list or an object, and stops before each of its members for the caller to read it."""
        self._advance(self._at + 1)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._advance(self._at + 1)
                yield
        self.expect(closing)

    def expect(self, sign: str) -> None:
        """Steps over the sign. Raises ValueError where another comes."""
        if (found := self.peek()) != sign:
            raise ValueError(f"not valid JSON: expected '{sign}'" if found else "the file ends too early")
        self._advance(self._at + 1)

    def value(self) -> JsonValue:
        """The next value, whole. Raises ValueError where it is not valid or too large."""
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
                if end + 3 < len(self._text) or not self._more():  # a number may go on
                    value = fix_surrogates(value, self._text[self._at : end])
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
