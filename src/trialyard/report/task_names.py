"""Pairs a task that one run knows by its folder with the same task under its own name in another."""

from collections import defaultdict
from collections.abc import Sequence

from trialyard.core.plan import Plan


def renames(plan: Plan, others: Sequence[Plan]) -> dict[str, str]:
    """The plan's ids that are the folder of a task in another plan, each with that task's id.

    A folder name that could mean two tasks, or that is itself an id there, is left as it is.
    """
    meanings: defaultdict[str, set[str]] = defaultdict(set)
    for other in others:
        for task in other.tasks:
            folder = task.folder or _folder_in_early_import(plan, other, task.id)
            if folder in plan.task and folder not in other.task and task.id not in plan.task:
                meanings[folder].add(task.id)
    found = {folder: min(ids) for folder, ids in meanings.items() if len(ids) == 1}
    folders: defaultdict[str, list[str]] = defaultdict(list)
    for folder, task in found.items():
        folders[task].append(folder)
    return {folder: task for folder, task in found.items() if len(folders[task]) == 1}


def _folder_in_early_import(plan: Plan, other: Plan, task_id: str) -> str:
    """An import that recorded no folders has `org/name`, which is taken for the task that `plan` ran as `name`."""
    name = task_id.partition("/")[2]
    content = plan.task[name].content if name in plan.task else None
    may_have_prefix = content is not None and content.task.traits.imported_with_prefix
    return name if may_have_prefix and other.purpose == "import" else ""


def renamed(plan: Plan, names: dict[str, str]) -> Plan:
    """The plan with those ids replaced, and its cells in their order. A renamed task keeps its old id as its folder."""
    if not names:
        return plan
    tasks = [
        task.model_copy(update={"id": names[task.id], "folder": task.id}) if task.id in names else task
        for task in plan.tasks
    ]
    cells = [cell._replace(task=names.get(cell.task, cell.task)) for cell in plan.cells]
    # Built anew, since a copy would keep the look-ups that the plan has cached.
    fields = {name: getattr(plan, name) for name in Plan.model_fields}
    return Plan.model_construct(None, **fields | {"tasks": tuple(tasks), "cells": tuple(cells)})
