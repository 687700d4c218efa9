"""What is checked before a plan's trials start."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

from trialyard.core.agent import IN_AGENT, Endpoint
from trialyard.core.errors import InputError
from trialyard.core.masking import Mask, printable
from trialyard.core.plan import Plan
from trialyard.core.settings import Settings
from trialyard.runner.sandbox.registry import capabilities_of, option_with

if TYPE_CHECKING:
    from trialyard.llm.types import Purpose

_log = logging.getLogger("trialyard")


class _ModelInUse(NamedTuple):
    endpoint: Endpoint
    purpose: "Purpose"
    system_prompt: str = ""


def refuse_inside_agent() -> None:
    """Raises InputError in a Python agent's process, where a run would start runs without end."""
    if IN_AGENT in os.environ:
        raise InputError('the agent\'s file starts a run when imported; put that under `if __name__ == "__main__":`')


def check_models(plan: Plan) -> Plan:
    """The plan, with what its servers refuse. Raises where every trial would fail, and warns where some may."""
    unset = [name for name in plan.secret_names() if not os.environ.get(name, "").strip()]
    if unset:
        raise InputError(f"set {unset[0]}, which an api_key_env, a header, `secrets` or --pass-env names")
    _warn_if_checks_are_in_sight(plan)
    models = _models_in_use(plan)
    if not models:
        return plan
    import asyncio

    from trialyard.llm.preflight import preflight

    has_tools = any(task.content and task.content.offers_tools for task in plan.tasks)
    mask = Mask((), plan.credentials())
    with ThreadPoolExecutor(8) as pool:  # threads, since the caller may be inside an event loop
        asked = [
            pool.submit(
                asyncio.run, preflight(endpoint, tools=has_tools and purpose == "agent", system=system, purpose=purpose)
            )
            for endpoint, purpose, system in models
        ]
        try:
            found = [future.result() for future in asked]
        except InputError as error:
            raise InputError(printable(mask.without_credentials(str(error)))) from None
    declined: dict[str, tuple[str, ...]] = {}
    for model, learnt in zip(models, found, strict=True):
        endpoint = model.endpoint
        if learnt.declined:
            declined[endpoint.digest()] = (*declined.get(endpoint.digest(), ()), *learnt.declined)
        for warning in learnt.warnings:
            _log.warning("warning: %s", printable(mask(warning)))
    return plan.model_copy(update={"declined": declined})


def _warn_if_checks_are_in_sight(plan: Plan) -> None:
    from trialyard.runner.sandbox.hidden_folders import can_hide_folders

    settings = plan.settings
    has_local_shell = settings.allow_host_shell and not capabilities_of(settings).isolates
    has_python_agent = any(agent.traits.runs_on_worker for agent in plan.agents)
    if (has_local_shell or has_python_agent) and not settings.ray_address and not can_hide_folders():
        _log.warning(
            "warning: this machine allows no mount namespace, so an agent that searches its disk can find the checks. "
            "Allow user namespaces, or use %s with an agent that is not a Python function",
            option_with(lambda capabilities: capabilities.isolates),
        )


def _models_in_use(plan: Plan) -> list[_ModelInUse]:
    models: list[_ModelInUse] = []
    if plan.settings.judge:
        models.append(_ModelInUse(plan.settings.judge, "judge"))
    if plan.settings.user_model:
        models.append(_ModelInUse(plan.settings.user_model, "user_model"))
    for needs in (agent.requirements for agent in plan.agents):
        if needs.endpoint:
            models.append(_ModelInUse(needs.endpoint, "agent", needs.system_prompt))
    return models


def require_prices(plan: Plan, settings: Settings) -> None:
    """Raises InputError where a limit on cost could never be reached, since a model has no prices."""
    limited = [task.id for task in plan.tasks if task.content and task.content.task.limits.cost]
    if not (limited or settings.max_cost):
        return
    limit = "--max-cost" if settings.max_cost else f"the cost limit of task '{limited[0]}'"
    for agent in plan.agents:
        endpoint = agent.requirements.endpoint
        if endpoint and not endpoint.prices:
            raise InputError(
                f"{limit} cannot hold for agent '{agent.name}', whose model has no `prices`. "
                "Give them for a million tokens, such as `prices: {input: 0.2, output: 0.6}`"
            )
