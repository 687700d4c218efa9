"""What has changed on disk since a plan was made."""

import os
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from typing import cast

from trialyard.core.errors import InputError
from trialyard.core.plan import Plan, PlannedAgent
from trialyard.loaders.suite import read_suites
from trialyard.loaders.task_source import TaskFiles
from trialyard.workflows.plan import open_packer, read_agents, task_content


def differences(plan: Plan) -> list[str]:
    """Each condition that is no longer as the plan has it. Files that are gone are not compared: the store has them."""
    found = [f"Trialyard is {version('trialyard')}, and was {plan.version}"] * (plan.version != version("trialyard"))
    contents = {task.id: task.content for task in plan.tasks if task.content and os.path.isdir(task.content.source)}
    now: dict[str, TaskFiles] = {}
    for folder in dict.fromkeys(content.source for content in contents.values()):
        try:
            for _, files in read_suites([folder]):
                if files.task.id not in contents or contents[files.task.id].source != folder:
                    files = files.with_id(files.alias or files.task.id)
                now[files.task.id] = files
        except InputError as error:
            found.append(f"a task can no longer be read: {error}")
            contents = {name: content for name, content in contents.items() if content.source != folder}
    with open_packer(None) as packer:
        for name, content in contents.items():
            if name not in now:
                found.append(f"task '{name}' is no longer in {content.source}")
                continue
            fresh = task_content(now[name], packer, content.snapshot)
            found += _changes(f"task '{name}'", content.model_dump(mode="json"), fresh.model_dump(mode="json"))
    for agent in plan.agents:
        if os.path.isfile(agent.source) or os.path.isfile(agent.source.rpartition(":")[0]):
            found += _agent_changes(agent)
    return found


def _agent_changes(agent: PlannedAgent) -> Iterable[str]:
    try:
        fresh = {each.name: each for each in read_agents([agent.source], None)}
    except InputError as error:
        return [f"agent '{agent.name}' can no longer be read: {error}"]
    if agent.name not in fresh:
        return [f"agent '{agent.name}' is no longer in {agent.source}"]
    now = fresh[agent.name]
    if now.requirements.snapshot:  # the run holds its digest, whatever was pushed since
        now = now.model_copy(update={"code": agent.code})
    return _changes(f"agent '{agent.name}'", agent.model_dump(mode="json"), now.model_dump(mode="json"))


_ARCHIVES = {
    "state": "its snapshot's files",
    "checks": "the files in checks/",
    "tools": "its tools' code",
    "services": "the files in services/",
    "code": "its code or skill files",
}


def _changes(owner: str, old: object, new: object, path: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        before, after = cast(dict[str, object], old), cast(dict[str, object], new)
        for key in before | after:
            yield from _changes(owner, before.get(key), after.get(key), (*path, key))
    elif old != new:
        what = _ARCHIVES[path[0]] if path[0] in _ARCHIVES else ".".join(path[1:])
        values = f" from {old!r} to {new!r}"
        yield f"{owner}: {what} changed{values if path[0] not in _ARCHIVES and len(values) < 100 else ''}"
