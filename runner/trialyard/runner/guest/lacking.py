"""Finds what a hidden command or a query needed and the sandbox never had, as against what the agent removed."""

from __future__ import annotations

import glob
import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .files import walk

MAX_NAMES = 5
MAX_SEARCHED_BYTES = 32 << 20

_NO_PROGRAM = re.compile(
    r"(?:^|[ '‘])(\w[\w.+-]{0,80})(?:: (?:command )?not found|['’]: No such file or directory)", re.MULTILINE
)
_NO_MODULE = re.compile(r"No module named '?([A-Za-z_]\w{0,80})")
_FIND_MODULE = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"
_PACKAGE_FOLDERS = ("lib/python3*/site-packages", "lib/python3*/dist-packages")


def installed_names(env: dict[str, str], workspace: str) -> frozenset[str]:
    """The names of the programs on PATH, of the Python packages beside them, and of the workspace's own."""
    names = {os.path.basename(path).partition(".")[0] for path, _ in walk(workspace)}
    for folder in env.get("PATH", os.defpath).split(os.pathsep):
        names.update(_listing(folder))
        prefix = glob.escape(os.path.dirname(folder.rstrip("/")))
        for pattern in _PACKAGE_FOLDERS:
            for packages in glob.glob(os.path.join(prefix, pattern)):
                names.update(name.partition(".")[0] for name in _listing(packages))
    return frozenset(names)


def _listing(folder: str) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)
    return []


def never_installed(
    output: str, installed: frozenset[str], workspace: str, succeeds: Callable[[str], bool]
) -> list[dict[str, Any]]:
    """The programs and modules that `output` misses, that were not `installed` before the agent, and are not now.

    The agent's code can print anything, so each is looked up. `succeeds` runs a shell command.
    """
    lookups = {name: f"command -v {name}" for name in _NO_PROGRAM.findall(output)}
    lookups.update({name: f"python3 -c '{_FIND_MODULE}' {name}" for name in _NO_MODULE.findall(output)})
    candidates = [name for name in lookups if name not in installed][:MAX_NAMES]
    return [described(name, workspace) for name in candidates if not succeeds(lookups[name])]


def described(name: str, workspace: str) -> dict[str, Any]:
    """The fields of a `Lacking`."""
    return {"subject": name, "in_workspace": _mentioned(name, workspace)}


def _mentioned(name: str, workspace: str) -> bool:
    """Whether a path or a text file has the name as a word. What is too much to search may have it."""
    word = re.compile(rb"(?<!\w)" + re.escape(os.fsencode(name)) + rb"(?!\w)", re.IGNORECASE)
    room = MAX_SEARCHED_BYTES
    for path, status in walk(workspace):
        if word.search(os.fsencode(path)):
            return True
        if not stat.S_ISREG(status.st_mode):
            continue
        with suppress(OSError), open(os.path.join(workspace, path), "rb") as file:
            start = file.read(1024)
            room -= len(start)
            if b"\0" in start:
                continue
            room -= status.st_size
            if room < 0 or word.search(start + file.read()):
                return True
    return False
