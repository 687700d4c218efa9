"""Which paths of this machine an agent must not see, when it works in a local sandbox or as a Python function."""

import json
import os
import site
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import trialyard
from trialyard.core.plan import Plan
from trialyard.runner.guest import mounts

HIDING_COMMAND = (sys.executable, "-I", "-S", mounts.__file__)
"""Takes a view's file and a command, and runs the command with that view."""

_STORE_PARTS = ("runs", "archives", "private", "verifications")


def hidden_folders(plan: Plan, store: str) -> list[str]:
    """The run's tasks, and the parts of a folder store that hold checks, solutions or others' answers."""
    sources = {task.content.source for task in plan.tasks if task.content and task.content.source}
    paths = [*sources, *(f"{source}/checks" for source in sources)]  # that may be a link to a shared folder
    paths += {file for task in plan.tasks for file in task.answer_files}
    if os.path.isabs(store):
        with suppress(OSError):  # a folder that is not there yet cannot be covered
            os.mkdir(f"{store}/private", 0o700)
        paths += [f"{store}/{part}" for part in _STORE_PARTS]
    return _resolved(paths)


def write_view(file: Path, hidden: Iterable[str | Path], kept: Iterable[str | Path]) -> None:
    """Writes what `guest.mounts` reads. Python, Trialyard and the programs on PATH stay in sight wherever they are."""
    programs = [sys.prefix, sys.base_prefix, site.getuserbase(), *trialyard.__path__, *os.get_exec_path()]
    file.write_text(json.dumps({"hidden": _resolved(hidden), "kept": _resolved([*programs, *kept])}))


def can_hide_folders() -> bool:
    """Whether this machine allows it. Containers and some distributions forbid the namespaces that it takes."""
    return subprocess.run(HIDING_COMMAND, capture_output=True).returncode == 0


def _resolved(paths: Iterable[str | Path]) -> list[str]:
    return sorted({os.path.realpath(path) for path in paths if os.path.exists(path)} - {"/"})
