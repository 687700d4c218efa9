"""Applies a patch to a stand-in for the user's files, which stay as they are."""

import os
import shutil
import subprocess
from collections.abc import Collection
from pathlib import Path

from trialyard.core.errors import InputError


class PatchedTree:
    """A tree under `scratch` of links to the user's files, with real copies of those that the patch touches."""

    def __init__(self, patch: Path, agent_file: Path, known: Collection[Path], scratch: Path) -> None:
        """`known` are the files that the agent and the tools are made of. All paths are absolute."""
        self._patch, self._scratch = patch, scratch
        scratch.mkdir()
        root, strip, self.touched = self._locate(agent_file, known)
        top = Path(os.path.commonpath([root, *(file.parent for file in known)]))
        files = (root, *known, *self.touched)
        real = {root} | {folder for file in files for folder in file.parents if folder.is_relative_to(top)}
        try:
            for folder in real:
                self.at(folder).mkdir(parents=True, exist_ok=True)
            for entry in (entry for folder in real if folder.is_dir() for entry in folder.iterdir()):
                if entry in self.touched:
                    shutil.copy(entry, self.at(entry))
                elif entry not in real:
                    self.at(entry).symlink_to(entry)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
        self._git(f"-p{strip}", cwd=self.at(root))

    def at(self, path: Path) -> Path:
        """Where a file is with the patch applied."""
        return self._scratch / path.relative_to(path.anchor)

    def _locate(self, agent_file: Path, known: Collection[Path]) -> tuple[Path, int, set[Path]]:
        """A patch's paths start from wherever it was made, with or without git's `a/` and `b/`."""
        rows = self._git("-p0", "--numstat", "-z", cwd=self._scratch).split("\0")
        rows += self._git("-p0", "--numstat", "-z", "--reverse", cwd=self._scratch).split("\0")
        last_fields = (row.rpartition("\t")[2] for row in rows)
        names = [Path(field) for field in last_fields if field]
        if any(name.is_absolute() or ".." in name.parts for name in names):
            raise InputError(f"{self._patch}: its paths must be relative, with no '..'; make it with `git diff`")
        for root in (*agent_file.parents, Path.cwd()):
            for strip in (1, 0):
                touched = {root.joinpath(*name.parts[strip:]) for name in names if name.parts[strip:]}
                if not touched.isdisjoint(known):
                    return root, strip, touched
        raise InputError(f"{self._patch} changes none of the agent's files, and no tools file of these tasks")

    def _git(self, *options: str, cwd: Path) -> str:
        # With no repository to find, git reads the paths from the working folder.
        environment = os.environ | {"GIT_DIR": str(self._scratch / "no-repository"), "LC_ALL": "C"}
        try:
            done = subprocess.run(
                ["git", "apply", *options, self._patch], cwd=cwd, env=environment, capture_output=True
            )
        except FileNotFoundError:
            raise InputError("a patch needs git installed; or give the changed agent file instead") from None
        if done.returncode:
            raise InputError(f"{self._patch} does not apply: {' '.join(os.fsdecode(done.stderr).split())}")
        return os.fsdecode(done.stdout)
