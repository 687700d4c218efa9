"""Temporary folders for copies of checks and for sandboxes. One user's are all under one, so that it can be hidden."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from trialyard.core.errors import InputError

_USER = None if sys.platform == "win32" else os.geteuid()
"""On Windows each user has a temporary folder of their own."""
_ROOT_NAME = "trialyard" if sys.platform == "win32" else f"trialyard-{_USER}"


class Scratch:
    """A new temporary folder, which is deleted by `close` or with this object."""

    def __init__(self) -> None:
        self.path = make_scratch()
        self.close = weakref.finalize(self, remove_scratch, self.path)


def scratch_root() -> Path:
    """The folder that holds all the others. It is there only while one of them is."""
    temporary = Path(tempfile.gettempdir()).resolve()
    # A session's processes have one of these folders as their TMPDIR.
    return next((folder for folder in temporary.parents if folder.name == _ROOT_NAME), temporary / _ROOT_NAME)


def make_scratch() -> Path:
    """A new folder, for `remove_scratch` to delete."""
    root, temporary = scratch_root(), Path(tempfile.gettempdir()).resolve()
    if temporary.is_relative_to(root):
        return Path(tempfile.mkdtemp(prefix="", dir=temporary))
    while True:
        with suppress(FileExistsError):
            root.mkdir(mode=0o700)
        with suppress(FileNotFoundError):  # another process has just removed it
            _require_own(root)
            return Path(tempfile.mkdtemp(prefix="", dir=root))


def remove_scratch(folder: Path) -> None:
    """Deletes a folder, and the root if that leaves it empty."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder) and not os.path.islink(folder):
        # An agent has locked folders in it, or nested them deeper than Python goes. These programs go to any depth.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            with suppress(OSError):
                subprocess.run([*command, folder], stderr=subprocess.DEVNULL, check=False)
    if folder.parent.name == _ROOT_NAME:
        with suppress(OSError):
            folder.parent.rmdir()


def _require_own(root: Path) -> None:
    """Its name can be guessed, so another user could have made it."""
    status = root.lstat()
    if not stat.S_ISDIR(status.st_mode) or _USER not in (None, status.st_uid):
        raise InputError(f"{root} is not a folder of your own; delete it, or set TMPDIR to another folder")
