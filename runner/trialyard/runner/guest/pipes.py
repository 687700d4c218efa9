"""Programs that the worker talks to in lines, on their standard input and output."""

from __future__ import annotations

import socket
from contextlib import suppress
from typing import IO, Any

from .processes import Child
from .verbs import GuestVerbs
from .wire import MAX_REQUEST_BYTES


class Verbs:
    """Each program has a name."""

    def __init__(self, box: GuestVerbs) -> None:
        self._box = box
        self._open: dict[str, tuple[Child, socket.socket, IO[bytes]]] = {}

    def pipe_open(self, name: str, command: str, env: dict[str, str]) -> None:
        """Starts one."""
        box, (ours, theirs) = self._box, socket.socketpair()
        with theirs:
            argv = [box.shell_path, "-c", f"exec <&3 >&3 3>&-\n{command}"]
            child = box.processes.spawn(argv, {**box.env, **env}, box.folder, theirs.fileno())
        child.release()
        self._open[name] = child, ours, ours.makefile("rb")

    def pipe_write(self, name: str, payload: bytes) -> None:
        """Sends a line. If the program has ended, the next read says so."""
        with suppress(OSError):
            self._open[name][1].sendall(payload + b"\n")

    def pipe_read(self, name: str) -> dict[str, Any]:
        """The next line, or how the program ended."""
        child, _, lines = self._open[name]
        with suppress(OSError):
            if line := lines.readline(MAX_REQUEST_BYTES):
                return {"payload": line}
        child.ended.wait(1)
        return {"exit_code": child.exit_code, "text": str(child.output.fields()["text"]).strip()[-500:]}
