"""Chooses the tasks that a change is verified on."""

from collections.abc import Sequence
from pathlib import Path

from trialyard.audit.verify.compare import TARGET
from trialyard.core.errors import InputError
from trialyard.core.text import counted, listed
from trialyard.loaders.suite import read_suites, select
from trialyard.loaders.task_source import TaskFiles


def choose(task: str | Path, suites: Sequence[str | Path]) -> tuple[list[TaskFiles], dict[str, str], list[str]]:
    """The target and its neighbours, why each was chosen, and what was left out."""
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
        if shared := [tag for tag in files.task.tags if tag.casefold() in tags]:
            roles.setdefault(files.task.id, f"tag {shared[0]}")
    drafts = [files.task.id for _, files in found if files.task.draft and roles.pop(files.task.id, None)]
    others = [files.task.id for _, files in found if files.task.id not in roles and files.task.id not in drafts]
    left_out = [
        f"{counted(len(ids), what)}: {listed(ids, 5)}."
        for what, ids in (("unrelated task", others), ("draft", drafts))
        if ids
    ]
    return [files for _, files in found if files.task.id in roles], roles, left_out
