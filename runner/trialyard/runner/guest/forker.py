"""Starts local sandboxes by forking, which costs a tenth of starting Python, and clears up after those that die."""

from __future__ import annotations

import array
import os
import select
import signal
import socket
import sys
import tempfile
import time
from contextlib import suppress

from . import mounts
from .files import remove
from .processes import harden, kill_descendants
from .server import GuestServer
from .verbs import GuestVerbs

_HASH_BYTES = 64


def main() -> None:
    """Forks a sandbox for each request on standard input: a token's hash, with a listener and a lifeline attached.

    The arguments are this process's own folder, which has a `view.json` for `mounts`, and the folder that holds all
    such folders. A sandbox sees nothing of the second but itself.
    """
    scratch, scratch_root = sys.argv[1:3]
    is_hiding = mounts.take_view(os.path.join(scratch, "view.json"))
    harden()
    requests = socket.socket(fileno=os.dup(0))
    roots: dict[int, str] = {}
    serving = True
    while serving or roots:
        if not serving:
            time.sleep(0.01)
        elif requests in select.select([requests], [], [], 0.5)[0]:
            token_hash, attached, _, _ = requests.recvmsg(_HASH_BYTES, socket.CMSG_SPACE(8))
            serving = bool(token_hash)
            if serving:
                ((_, _, descriptors),) = attached
                listener, lifeline = (socket.socket(fileno=file) for file in array.array("i", descriptors))
                root = tempfile.mkdtemp(prefix="", dir=scratch)
                with listener, lifeline:
                    pid = os.fork()
                    if not pid:
                        requests.close()
                        _serve(root, scratch_root if is_hiding else None, token_hash.decode(), listener, lifeline)
                roots[pid] = root
        _clear_up(roots)
    remove(scratch)


def _serve(root: str, hidden: str | None, token_hash: str, listener: socket.socket, lifeline: socket.socket) -> None:
    """Serves until the worker lets go of the lifeline, or dies."""
    status = 1
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        if hidden:
            mounts.enter_namespace()
            mounts.hide([hidden], kept=[root])
            mounts.give_up_powers()
        harden()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        listener.set_inheritable(False)
        lifeline.set_inheritable(False)
        listener.setblocking(True)
        GuestServer(GuestVerbs(root, dict(os.environ), in_container=False), token_hash).start(listener)
        with suppress(OSError):
            lifeline.recv(1)
        kill_descendants()
        remove(root)
        status = 0
    finally:
        os._exit(status)


def _clear_up(roots: dict[int, str]) -> None:
    with suppress(ChildProcessError):
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
            if not pid:
                return
            if os.WIFSTOPPED(status):
                os.kill(pid, signal.SIGKILL)
            elif root := roots.pop(pid, None):
                if status:
                    kill_descendants(frozenset(roots))  # its orphans have come to this process
                remove(root)  # to the sandbox it was a mount, which it could only empty
