"""Server-sent events, kept with their own bytes so that the relay can pass them on unchanged."""

import json
from typing import NamedTuple

from pydantic import JsonValue


class ServerEvent(NamedTuple):
    """One event. `data` is empty for a comment, and `name` is `error` where a server reports one by name alone."""

    raw: bytes
    name: bytes
    data: bytes


class EventSplitter:
    """Cuts a stream of bytes into events."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []
        self._lines: list[bytes] = []

    def feed(self, chunk: bytes) -> list[ServerEvent]:
        """The events that this chunk completes."""
        *lines, rest = chunk.split(b"\n")
        if lines and self._unfinished:
            lines[0] = b"".join((*self._unfinished, lines[0]))
            self._unfinished = []
        if rest:
            self._unfinished.append(rest)
        events: list[ServerEvent] = []
        for line in lines:
            line = line.rstrip(b"\r")
            if line:
                self._lines.append(line)
            elif self._lines:
                events.append(_event(self._lines))
                self._lines = []
        return events

    def finish(self) -> list[ServerEvent]:
        """The last event, where the server left out the empty line after it."""
        return self.feed(b"\n\n")


def _event(lines: list[bytes]) -> ServerEvent:
    name = b""
    data: list[bytes] = []
    for line in lines:
        key, _, value = line.partition(b":")
        if key == b"event":
            name = value.strip()
        elif key in (b"data", b"error"):  # llama.cpp has used a field named `error`
            name = key if key == b"error" else name
            data.append(value.strip())
    return ServerEvent(b"\n".join(lines) + b"\n\n", name, b"\n".join(data))


def encode_event(data: JsonValue, name: JsonValue = None) -> bytes:
    """One event, as it is sent."""
    heading = f"event: {name}\n" if name else ""
    return f"{heading}data: {json.dumps(data)}\n\n".encode()
