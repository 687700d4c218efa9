"""A sandbox laid out for a task that brings its image: the image's own folder and home, /tests, /solution and /logs."""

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
    """Only ever loaded in a pod."""

    def __init__(self, base: GuestVerbs) -> None:
        self._base = base
        self._image_has_tests = os.path.exists("/tests")

    def layout_enter(self, workdir: str | None) -> dict[str, Any]:
        """Changes are tracked in the working folder, unless that is the whole file system."""
        base = self._base
        base.folder = os.path.realpath(workdir or base.image_folder)
        base.workspace = base.workspace if base.folder == "/" else base.folder
        base.env["HOME"] = base.image_env.get("HOME", "/root")
        for folder in (base.folder, "/logs/agent", "/logs/verifier", "/logs/artifacts"):
            os.makedirs(folder, exist_ok=True)
        return {"folder": base.folder}

    def layout_clear(self) -> None:
        """Removes what the agent may have planted for the verifier, or must not find of an earlier step's."""
        for path in ("/solution", "/logs/verifier", *([] if self._image_has_tests else ["/tests"])):
            files.remove(path)
        files.ensure_folder("/logs")
        files.ensure_folder("/logs/verifier")
        self._base.is_over = False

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
            for name in [name for name, _ in files.walk(source)] if os.path.isdir(source) else [""]:
                path = os.path.join(source, name).rstrip("/")
                excluded = any(fnmatchcase(part, p) for p in artifact["exclude"] for part in (name, *name.split("/")))
                with suppress(OSError):
                    status = os.lstat(path)
                    if excluded or not stat.S_ISREG(status.st_mode) or len(found) == MAX_ARTIFACTS:
                        continue
                    kept = os.path.join("/", artifact["destination"] or source, name).rstrip("/")
                    found.append(
                        {
                            "path": shown(kept),
                            "change": "added",
                            "mode": stat.S_IMODE(status.st_mode),
                            "size_bytes": status.st_size,
                        }
                    )
                    if status.st_size <= min(room, MAX_ARTIFACT_BYTES):
                        room -= status.st_size
                        with open(path, "rb") as file:
                            found[-1]["text"] = file.read(MAX_ARTIFACT_BYTES).decode(errors="replace")
        return {"files": found}
