"""Looks through a snapshot for answers that an agent could find."""

import hashlib
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from trialyard.store.archives import Archives, extract

_ANSWER = re.compile(
    r"(^|/)(solutions?|answers?|answer[-_ ]?keys?|ground[-_]truth|정답|counterexamples)(\.\w+)?(/|$)"
    r"|(^|/)(reference|task)\.ya?ml$",
    re.IGNORECASE,
)
_LIKE_AN_ANSWER = re.compile(r"(^|[/_.-])(solutions?|answers?|expected|golden|gold)([/_.-]|$)", re.IGNORECASE)
_TELLING_BYTES = 20
_GIT_SECONDS = 120


class Leak(NamedTuple):
    """A path of the snapshot, and what is wrong with it. One that is not `sure` may well be innocent."""

    path: str
    what: str
    sure: bool


def leaks(archives: Archives, snapshot: str, checks: str | None) -> list[Leak]:
    """What in a snapshot may give an answer away: files named as answers, copies of hidden checks, and git history."""
    found: list[Leak] = []
    hidden = _names_by_size_and_digest(archives.folder(checks)) if checks else {}
    repositories: dict[str, list[tarfile.TarInfo]] = {}
    with tarfile.open(archives.file(snapshot)) as archive:
        for member in (member for member in archive if member.isfile()):
            if ".git/" in member.name:
                repositories.setdefault(member.name.partition(".git/")[0] + ".git", []).append(member)
            elif _ANSWER.search(member.name):
                found.append(Leak(member.name, "is named like an answer", sure=True))
            elif member.size in hidden and (name := hidden[member.size].get(_digest(archive, member))):
                found.append(Leak(member.name, f"is a copy of the hidden {name}", sure=False))
            elif _LIKE_AN_ANSWER.search(member.name):
                found.append(Leak(member.name, "may be an answer, by its name", sure=False))
        for folder, members in repositories.items():
            found += _history(archive, folder, members)
    return found


def _names_by_size_and_digest(folder: Path) -> dict[int, dict[bytes, str]]:
    names: dict[int, dict[bytes, str]] = {}
    for path in folder.rglob("*"):
        size_bytes = path.stat().st_size if path.is_file() else 0
        if size_bytes >= _TELLING_BYTES:
            with path.open("rb") as file:
                names.setdefault(size_bytes, {})[hashlib.file_digest(file, "sha256").digest()] = path.name
    return names


def _digest(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    digest, file = hashlib.sha256(), archive.extractfile(member)
    while file and (block := file.read(1 << 20)):
        digest.update(block)
    return digest.digest()


def _history(archive: tarfile.TarFile, folder: str, members: list[tarfile.TarInfo]) -> Iterator[Leak]:
    """Deleting a branch leaves its commits readable, so this counts objects and not references."""
    parts = ("HEAD", "packed-refs", "shallow", "refs/", "objects/")  # never its config or hooks, which git would obey
    wanted = [member for member in members if member.name[len(folder) + 1 :].startswith(parts)]
    with tempfile.TemporaryDirectory(prefix="trialyard-") as scratch:
        extract(archive, wanted, Path(scratch))
        copy = Path(scratch, folder)
        (copy / "refs").mkdir(parents=True, exist_ok=True)
        try:
            stored = _git(copy, "cat-file", "--batch-all-objects", "--batch-check=%(objecttype)").count(b"commit")
            reached = int(_git(copy, "rev-list", "--count", "HEAD")) if stored else 0
        except (OSError, subprocess.SubprocessError):
            yield Leak(folder, "is git history that git could not read here, and may hold the answer", sure=False)
            return
    if stored > reached:
        yield Leak(
            folder, f"holds commits outside the history of HEAD ({stored - reached:,}), where a fix may be", sure=True
        )
    elif stored:
        yield Leak(folder, "is git history; make sure that no earlier commit holds the answer", sure=False)


def _git(repository: Path, *arguments: str) -> bytes:
    command = [shutil.which("git") or "git", f"--git-dir={repository}", *arguments]
    env = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(command, env=env, capture_output=True, check=True, timeout=_GIT_SECONDS).stdout
