"""A task's background services: their ports, and waiting until they are ready."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress

from .processes import Child
from .wire import GuestError

_reserved: list[socket.socket] = []


def free_port() -> int:
    """A port for a local sandbox's service. Holding the UDP port of that number keeps other sandboxes off it."""
    while True:
        port = 20_000 + int.from_bytes(os.urandom(2), "big") % 12_000  # below those that the kernel hands out
        token = socket.socket(type=socket.SOCK_DGRAM)
        with suppress(OSError), socket.socket() as trial:
            token.bind(("127.0.0.1", port))
            trial.bind(("127.0.0.1", port))
            _reserved.append(token)
            return port
        token.close()


def listens(port: int) -> bool:
    """Whether a connection to the port is taken."""
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


def await_ready(name: str, is_ready: Callable[[], bool], seconds: float, child: Child | None) -> None:
    """Raises where the service fails or takes too long."""
    start = time.monotonic()
    while not is_ready():
        waited = time.monotonic() - start
        if (child and child.exit_code) or waited > seconds:
            time.sleep(0.05)  # for its last words
            message = f"service '{name}' was not ready in {seconds:g} s (one with `port` must listen on $PORT)"
            if child and child.exit_code:
                message = f"service '{name}' exited with status {child.exit_code}"
            raise GuestError(child.with_last_words(message) if child else message)
        time.sleep(min(0.02 + waited / 10, 0.5))
