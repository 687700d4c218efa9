"""Finds the tasks of suites, in whichever form each folder has."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from importlib import resources
from pathlib import Path

from trialyard.adapters.harbor.tasks import read_harbor_folder
from trialyard.core.base import nearest
from trialyard.core.errors import InputError
from trialyard.loaders.task_folder import TaskFiles, read_task_folder

FOLDER_KINDS: dict[str, Callable[[Path], list[TaskFiles]]] = {
    "task.yaml": read_task_folder,
    "task.yml": read_task_folder,
    "task.toml": read_harbor_folder,
}
"""By the file that marks a folder as a task, the reader that is given that file."""

STARTER = Path(str(resources.files("trialyard.tasks") / "starter")).resolve()


def read_suites(suites: Iterable[str | Path]) -> list[tuple[str, TaskFiles]]:
    """Every task under these folders, with its suite's name. A folder that is reached twice is read once."""
    found: list[tuple[str, TaskFiles]] = []
    seen: set[Path] = set()
    for suite in suites:
        root = _root(suite)
        markers = list(_markers(root, set()))
        if not markers:
            raise InputError(f"{suite} holds no task: a task is a folder with a task.yaml. `trialyard init` makes one")
        for marker in markers:
            if marker.resolve() in seen:
                continue
            seen.add(marker.resolve())
            found += [(root.resolve().name, files) for files in FOLDER_KINDS[marker.name.lower()](marker)]
    return _with_distinct_ids(found)


def _with_distinct_ids(tasks: list[tuple[str, TaskFiles]]) -> list[tuple[str, TaskFiles]]:
    """Harbor tasks that share a `[task] name`, as copies of a template do, are named by their folders."""
    uses = Counter(files.task.id for _, files in tasks)
    found: dict[str, tuple[str, TaskFiles]] = {}
    for suite, files in tasks:
        if uses[files.task.id] > 1 and files.other_name:
            files = replace(files, task=files.task.model_copy(update={"id": files.other_name}))
        _, first = found.setdefault(files.task.id, (suite, files))
        if first is not files:
            places = f"{first.folder} and {files.folder}"
            raise InputError(f"two tasks have the id '{files.task.id}': {places}; give one another `id:`")
    return list(found.values())


def select(tasks: list[tuple[str, TaskFiles]], ids: Sequence[str], tags: Sequence[str]) -> list[tuple[str, TaskFiles]]:
    """Those with one of the ids and one of the tags. An id may be a pattern, and a task's id takes in its cases."""

    def has_id(files: TaskFiles, wanted: str) -> bool:
        names = filter(None, (files.task.id, files.other_name))
        return any(name == wanted or fnmatchcase(name, wanted) or fnmatchcase(name, f"{wanted}/*") for name in names)

    def has_tag(files: TaskFiles, wanted: str) -> bool:
        return wanted.casefold() in map(str.casefold, files.task.tags)

    for wanted in ids:
        if not any(has_id(files, wanted) for _, files in tasks):
            raise InputError(f"no task has the id '{wanted}'; {nearest(wanted, (f.task.id for _, f in tasks))}")
    for wanted in tags:
        if not any(has_tag(files, wanted) for _, files in tasks):
            known = {tag for _, files in tasks for tag in files.task.tags}
            raise InputError(f"no task has the tag '{wanted}'; {nearest(wanted, known)}")
    chosen = [
        (suite, files)
        for suite, files in tasks
        if (not ids or any(has_id(files, i) for i in ids)) and (not tags or any(has_tag(files, t) for t in tags))
    ]
    if not chosen:
        raise InputError("no task has both one of those ids and one of those tags" if tasks else "name a suite")
    return chosen


def refuse_unsupported(tasks: list[tuple[str, TaskFiles]]) -> None:
    """Names all that these tasks ask for and cannot have."""
    if reasons := [files.unsupported for _, files in tasks if files.unsupported]:
        more = [f"and {len(reasons) - 20:,} more tasks"] * (len(reasons) > 20)
        hint = ["Choose the others with --task or --tag"] * (len(reasons) < len(tasks))
        raise InputError("\n".join([*reasons[:20], *more, *hint]))


def without_drafts(tasks: list[tuple[str, TaskFiles]], ids: Sequence[str]) -> list[tuple[str, TaskFiles]]:
    """Leaves drafts out and says so. One that was asked for by its id is an error."""
    drafts = [files.task.id for _, files in tasks if files.task.draft]
    if wanted := drafts if len(drafts) == len(tasks) else [name for name in drafts if name in ids]:
        raise InputError(f"task '{wanted[0]}' is a draft: read it, then accept it with `trialyard accept`")
    if drafts:
        more = f" and {len(drafts) - 5:,} more" if len(drafts) > 5 else ""
        logging.getLogger("trialyard").warning("Left out as drafts: %s%s", ", ".join(drafts[:5]), more)
    return [(suite, files) for suite, files in tasks if not files.task.draft]


def _root(suite: str | Path) -> Path:
    path = Path(suite).expanduser()
    if not os.path.exists(path) and path.parts[:1] == ("starter",):
        path = STARTER.joinpath(*path.parts[1:])
    if path.name.lower() in FOLDER_KINDS and os.path.isfile(path):
        return path.parent
    if not os.path.isdir(path):
        raise InputError(f"{suite} is not a folder. A suite is a folder of tasks, or `starter` for the shipped one")
    return path


def _markers(root: Path, visited: set[Path]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    for name, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        folder = Path(name)
        markers = sorted(file for file in files if file.lower() in FOLDER_KINDS)
        again = folder.resolve() in visited
        visited.add(folder.resolve())
        folders[:] = [] if markers or again else sorted(sub for sub in folders if not sub.startswith("."))
        if len(markers) > 1:
            raise InputError(f"{folder} has both {markers[0]} and {markers[1]}; keep one")
        if markers and not again:
            yield folder / markers[0]
