"""Which plugins a run uses."""

from collections.abc import Iterable, Iterator
from typing import Any

from trialyard.core.agent import AGENTS, MODEL_APIS, AgentSpec
from trialyard.core.check import CHECKS
from trialyard.core.plan import PlannedAgent, PlannedTask
from trialyard.core.registry import Plugin, Registry
from trialyard.core.settings import Settings
from trialyard.loaders.task_source import TASK_SOURCES
from trialyard.runner.sandbox.registry import SANDBOXES


def plugins_of(tasks: Iterable[PlannedTask], agents: Iterable[PlannedAgent], settings: Settings) -> tuple[Plugin, ...]:
    """Each kind in a run that comes from another package, once."""
    found = (registry.used(kind) for registry, kind in dict.fromkeys(_kinds(tasks, agents, settings)))
    return tuple(plugin for plugin in found if plugin)


def is_plugin(spec: AgentSpec) -> bool:
    """Whether an agent's kind, or the model API that is its kind, comes from another package."""
    return spec.kind not in (*AGENTS.built_in_names(), *MODEL_APIS.built_in_names())


def _kinds(
    tasks: Iterable[PlannedTask], agents: Iterable[PlannedAgent], settings: Settings
) -> Iterator[tuple[Registry[Any], str]]:
    yield SANDBOXES, settings.sandbox
    endpoints = [settings.judge, settings.user_model]
    for agent in agents:
        endpoints.append(agent.requirements.endpoint)
        if agent.spec and is_plugin(agent.spec):
            yield AGENTS, agent.spec.kind
    for endpoint in filter(None, endpoints):
        yield MODEL_APIS, endpoint.kind
    for task in (planned.content.task for planned in tasks if planned.content):
        for _, _, check in task.checks():
            yield CHECKS, check.kind
        if task.source_spec:
            yield TASK_SOURCES, task.source_spec.source
