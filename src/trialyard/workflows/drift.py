"""What has changed on disk since a plan was made."""

import os
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from typing import TypeGuard

from trialyard.core.errors import InputError
from trialyard.core.plan import Plan, PlannedAgent, TaskContent
from trialyard.loaders.suite import read_suites
from trialyard.loaders.task_source import TaskFiles
from trialyard.workflows.interruptions import is_interrupted
from trialyard.workflows.plan import open_packer, read_agents, task_content


def differences(plan: Plan) -> list[str]:
    """Each condition that is no longer as the plan has it. Files that are gone are not compared: the store has them."""
    found: list[str] = []
    if plan.version != version("trialyard"):
        found.append(f"Trialyard is {version('trialyard')}, and was {plan.version}")
    for plugin in plan.plugins:
        installed = plugin.installed_version()
        change = f"{plugin.package} is {installed or 'not installed'}, and was {plugin.version}"
        if installed != plugin.version and change not in found:
            found.append(change)
    found += _task_changes(plan)
    for agent in plan.agents:
        file_of_function = agent.source.rpartition(":")[0]
        if os.path.isfile(agent.source) or os.path.isfile(file_of_function):
            found += _agent_changes(agent)
    return found


def _task_changes(plan: Plan) -> list[str]:
    found: list[str] = []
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
            found += _changes(f"task '{name}'", _as_typed(content), _as_typed(fresh))
    return found


def _as_typed(content: TaskContent) -> dict[str, object]:
    """A task's content, less the scripts that a validation added."""
    return content.model_dump(mode="json", exclude={"scripts": set(filter(is_interrupted, content.scripts))})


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
    if _is_mapping(old) and _is_mapping(new):
        for key in old | new:
            yield from _changes(owner, old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield f"{owner}: {_describe_change(path, old, new)}"


def _is_mapping(value: object) -> TypeGuard[dict[str, object]]:
    return isinstance(value, dict)


def _describe_change(path: tuple[str, ...], old: object, new: object) -> str:
    part, *keys = path
    if part in _ARCHIVES:
        return f"{_ARCHIVES[part]} changed"
    values = f" from {old!r} to {new!r}"
    return f"{'.'.join(keys)} changed{values if len(values) < 100 else ''}"
