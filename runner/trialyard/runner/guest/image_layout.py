"""A sandbox laid out for a task that brings its image: the agent has the image's own folder and home."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from . import files
from .verbs import GuestVerbs
from .workspace import shown

MAX_ARTIFACTS = 200
MAX_ARTIFACT_BYTES = 1 << 20
MAX_ARTIFACTS_BYTES = 16 << 20


class Verbs:
    """The verbs for paths outside the workspace. They are only ever loaded in a container."""

    def __init__(self, base: GuestVerbs) -> None:
        self._base = base

    def layout_enter(self, workdir: str | None) -> dict[str, Any]:
        """Moves to the working folder. Changes are tracked there, unless that is the whole file system."""
        base = self._base
        base.folder = os.path.realpath(workdir or base.image_folder)
        if base.folder != "/":
            base.workspace = base.folder
        base.env["HOME"] = base.image_env.get("HOME", "/root")
        os.makedirs(base.folder, exist_ok=True)
        return {"folder": base.folder}

    def layout_exists(self, path: str) -> dict[str, Any]:
        """Whether there is anything at a path."""
        return {"exists": os.path.exists(path)}

    def layout_reset(self, remove: list[str], make: list[str]) -> None:
        """Deletes some paths, and then makes each of the others a usable folder."""
        for path in remove:
            files.remove(path)
        for path in make:
            files.ensure_folder(path)

    def layout_resume(self) -> None:
        """Lets the agent work again."""
        self._base.is_over = False

    def layout_run(self, command: str, env: dict[str, str], seconds: float) -> dict[str, Any]:
        """Runs one of the task's own commands."""
        return self._base.run(command, {**self._base.env, **env}, seconds)

    def layout_artifacts(self, wanted: list[dict[str, Any]]) -> dict[str, Any]:
        """The files at or below each source, as changes."""
        found: list[dict[str, Any]] = []
        room = MAX_ARTIFACTS_BYTES
        for artifact in wanted:
            source = os.path.join(self._base.folder, artifact["source"])
            for name in _names_below(source, artifact["exclude"]):
                path = os.path.join(source, name).rstrip("/")
                with suppress(OSError):
                    status = os.lstat(path)
                    if not stat.S_ISREG(status.st_mode) or len(found) == MAX_ARTIFACTS:
                        continue
                    reported_path = os.path.join("/", artifact["destination"] or source, name).rstrip("/")
                    change: dict[str, Any] = {
                        "path": shown(reported_path),
                        "change": "added",
                        "mode": stat.S_IMODE(status.st_mode),
                        "size_bytes": status.st_size,
                    }
                    found.append(change)
                    if status.st_size <= min(room, MAX_ARTIFACT_BYTES):
                        room -= status.st_size
                        with open(path, "rb") as file:
                            change["text"] = file.read(MAX_ARTIFACT_BYTES).decode(errors="replace")
        return {"files": found}


def _names_below(source: str, exclude: list[str]) -> list[str]:
    """The paths below a folder, less those that a pattern matches whole or in one part. A file gives one empty name."""
    names = [name for name, _ in files.walk(source)] if os.path.isdir(source) else [""]

    def is_excluded(name: str) -> bool:
        return any(fnmatchcase(part, pattern) for pattern in exclude for part in (name, *name.split("/")))

    return [name for name in names if not is_excluded(name)]
