"""Serves a container's verbs on its standard input and output, for an engine whose containers are out of reach.

Only whoever started the container holds those streams, so no token is asked for, and no port is open to the agent.
"""

from __future__ import annotations

import ctypes
import os
import sys
import threading
import time
from contextlib import suppress

from . import wire
from .server import GuestServer, container_verbs, exit_when_lease_lapses

_PR_CAPBSET_DROP = 24
_CAPABILITIES = range(64)
_BUSY = 503


def serve(root: str, user: str, lease_seconds: str) -> None:
    """Runs as process 1, until its input is closed or the lease lapses. It starts as root, and goes on as `user`."""
    _make_folders(root)
    if int(user):
        _become(int(user))
    server = GuestServer(container_verbs(root), token_hash="")
    threading.Thread(target=_Streams(server).serve, daemon=True).start()
    exit_when_lease_lapses(server, float(lease_seconds))


def _make_folders(root: str) -> None:
    """An engine's volumes belong to root, and a tmpfs would count files as memory, so these are plain folders."""
    for folder, mode in ((root, 0o777), ("/tmp", 0o1777)):
        os.makedirs(folder, exist_ok=True)
        with suppress(PermissionError):  # the image gave it to another user
            os.chmod(folder, mode)


def _become(user: int) -> None:
    """Gives up root and every capability, for good."""
    prctl = ctypes.CDLL(None).prctl
    for capability in _CAPABILITIES:
        prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0)
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)


class _Streams:
    """Reads requests, and writes each response when it is ready, in any order."""

    def __init__(self, server: GuestServer) -> None:
        self._server = server
        self._writing = threading.Lock()

    def serve(self) -> None:
        while True:
            number, call_id, verb, size = wire.REQUEST_HEAD.unpack(_read(wire.REQUEST_HEAD.size))
            request = (number, _text(call_id), _text(verb), _read(size))
            self._server.heard = time.monotonic()
            try:
                threading.Thread(target=self._answer, args=request, daemon=True).start()
            except RuntimeError:  # the agent has used up the threads, for now
                self._respond(number, _BUSY, b"")

    def _answer(self, number: int, call_id: str, verb: str, body: bytes) -> None:
        try:
            status, reply = self._server.answer(call_id, verb, body)
        except RuntimeError:
            status, reply = _BUSY, b""
        self._respond(number, status, reply)

    def _respond(self, number: int, status: int, body: bytes) -> None:
        with self._writing:
            sys.stdout.buffer.write(wire.RESPONSE_HEAD.pack(number, status, len(body)) + body)
            sys.stdout.buffer.flush()


def _read(size: int) -> bytes:
    """The end of the input means that the worker is done or dead, so it ends the container."""
    data = sys.stdin.buffer.read(size)
    if len(data) < size:
        os._exit(0)
    return data


def _text(field: bytes) -> str:
    return field.rstrip(b"\0").decode()
