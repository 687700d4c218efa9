"""Starts a session, and sees that neither its processes nor its files outlive it."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from trialyard.cluster.ray.guard import NO_ADDRESS_LOOKUP, guarded_env
from trialyard.store.scratch import make_scratch, remove_scratch

_RUN_SESSION = f"""
import runpy
from trialyard.core.collector import collect_less_often
collect_less_often()
runpy.run_module("{__package__}.session", run_name="__main__", alter_sys=True)
"""


@contextmanager
def spawn_session(*, private: bool) -> Generator[tuple[socket.socket, Path]]:
    """The channel to a new session, and its log. It has a process group of its own, which Ctrl-C does not reach."""
    # Ray's sockets go in here, and a socket's path must be short.
    scratch = Path(tempfile.mkdtemp(prefix="ty-", dir=None if len(tempfile.gettempdir()) <= 20 else "/tmp"))
    temporary = str(make_scratch())  # for what a killed worker cannot delete
    log = scratch / "session.log"
    ours, theirs = socket.socketpair()
    with theirs, log.open("wb") as output:
        child = subprocess.Popen(
            [sys.executable, "-c", _RUN_SESSION, str(theirs.fileno()), str(scratch), temporary],
            cwd=scratch,
            env=guarded_env(scratch, private=private) | NO_ADDRESS_LOOKUP | {"TMPDIR": temporary},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    # On an exception, such as a second Ctrl-C, the closed channel tells the session to delete its pods and end itself.
    with ours:
        yield ours, log
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    clear_session(child.pid, scratch, temporary)
    child.wait()


def clear_session(leader: int, *folders: Path | str) -> None:
    """Kills the session's other processes, and only then deletes its folders.

    Each Ray worker has a process group of its own. One that outlived its local sandboxes' folders would grade them
    empty, and fail the agent.
    """
    import psutil

    for pid in set(psutil.pids()) - {os.getpid()}:
        with suppress(OSError):
            if os.getsid(pid) == leader:
                os.kill(pid, signal.SIGKILL)
    for folder in folders:
        remove_scratch(Path(folder))
