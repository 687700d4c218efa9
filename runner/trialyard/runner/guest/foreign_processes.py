"""The tree of processes on a system that has no /proc and lets no process adopt orphans, such as macOS.

Only a local sandbox runs there, so this one module of the guest may use psutil. An orphan is known as a sandbox's by
a variable that it inherited, or by its session, and is put in the tree where Linux would have put it.
"""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress

import psutil

MARK = "TRIALYARD_SANDBOX"

_FORKER = psutil.Process()
"""This module is imported before any sandbox is forked."""
_FORKER_MARK = f"{_FORKER.pid}.{os.urandom(4).hex()}"


def mark() -> dict[str, str]:
    """The variable for each process that this sandbox starts."""
    return {MARK: f"{_FORKER_MARK}/{os.getpid()}"}


def children_by_parent(sessions: Collection[int]) -> dict[int, list[int]]:
    """The living processes that are younger than the forker. `sessions` are those that this process began."""
    parents: dict[int, int] = {}
    processes: list[psutil.Process] = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.create_time() >= _FORKER.create_time() and process.status() != psutil.STATUS_ZOMBIE:
                parents[pid] = process.ppid()
                processes.append(process)
    children: dict[int, list[int]] = {}
    for process in processes:
        parent = parents[process.pid]
        if parent not in parents:
            parent = _adopter(process, sessions, parents) or parent
        children.setdefault(parent, []).append(process.pid)
    return children


def _adopter(orphan: psutil.Process, sessions: Collection[int], parents: dict[int, int]) -> int | None:
    """The sandbox that started an orphan, or the forker once that sandbox is dead."""
    with suppress(psutil.Error, OSError):
        forker, _, sandbox = orphan.environ().get(MARK, "").partition("/")
        if forker == _FORKER_MARK and sandbox.isdecimal():
            return int(sandbox) if parents.get(int(sandbox)) == _FORKER.pid else _FORKER.pid
    with suppress(OSError):  # macOS hides the variables of its own programs
        session = os.getsid(orphan.pid)
        # A leader that lives, and is not our child, is a stranger that was given an old id.
        if session in sessions and parents.get(session, os.getpid()) == os.getpid():
            return os.getpid()
    return None
