"""Chooses the tasks that a change is verified on."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from trialyard.audit.verify.compare import TARGET
from trialyard.core.errors import InputError
from trialyard.core.text import counted, join_some
from trialyard.loaders.suite import read_suites, select
from trialyard.loaders.task_source import TaskFiles


class ChosenTasks(NamedTuple):
    """The target of a change, and its neighbours."""

    tasks: list[TaskFiles]
    roles: dict[str, str]
    """Why each was chosen, by its id."""
    left_out: list[str]
    """A sentence for each group of tasks that were passed over."""


def choose_tasks(task: str | Path, suites: Sequence[str | Path]) -> ChosenTasks:
    """The task, with those in `suites`, or else beside it, that it names or that share a tag with it."""
    targets = [files for _, files in read_suites([task])]
    target = targets[0]
    if any(files.folder != target.folder for files in targets):
        raise InputError(f"{task} holds several tasks; name the one that the change should fix")
    if target.task.draft:
        raise InputError(f"{task} is a draft; read it, then run `trialyard accept {task}`")
    found = read_suites([task, *(suites or [target.folder.absolute().parent])])
    roles = dict.fromkeys((files.task.id for files in targets), TARGET)
    try:
        declared = select(found, target.task.neighbours, ()) if target.task.neighbours else []
    except InputError as error:
        raise InputError(f"{task}: neighbours: {error} Name the folder that holds it with --suite") from None
    for _, files in declared:
        roles.setdefault(files.task.id, "declared")
    tags = {tag.casefold() for files in targets for tag in files.task.tags}
    for _, files in found:
        shared = [tag for tag in files.task.tags if tag.casefold() in tags]
        if shared:
            roles.setdefault(files.task.id, f"tag {shared[0]}")
    unrelated = [files.task.id for _, files in found if files.task.id not in roles]
    drafts = [files.task.id for _, files in found if files.task.draft and files.task.id in roles]
    for draft in drafts:
        del roles[draft]
    left_out = [
        f"{counted(len(ids), what)}: {join_some(ids, 5)}."
        for what, ids in (("unrelated task", unrelated), ("draft", drafts))
        if ids
    ]
    return ChosenTasks([files for _, files in found if files.task.id in roles], roles, left_out)
