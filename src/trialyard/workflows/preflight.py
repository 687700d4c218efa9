"""What is checked of a plan's models before its trials start."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from trialyard.core.agent import Endpoint, PythonAgent, endpoint_of
from trialyard.core.errors import InputError
from trialyard.core.masking import Mask, printable
from trialyard.core.plan import Plan
from trialyard.core.settings import Settings

if TYPE_CHECKING:
    from trialyard.llm.types import Purpose

_log = logging.getLogger("trialyard")


def check_models(plan: Plan) -> Plan:
    """The plan, with what its servers refuse. Raises where every trial would fail, and warns where some may."""
    if unset := [name for name in plan.secret_names() if not os.environ.get(name, "").strip()]:
        raise InputError(f"set {unset[0]}, which an api_key_env, a header or `secrets` names")
    _warn_if_checks_are_in_sight(plan)
    endpoints = _endpoints(plan)
    if not endpoints:
        return plan
    import asyncio

    from trialyard.llm.preflight import preflight

    has_tools = any(task.content and task.content.offers_tools for task in plan.tasks)
    mask = Mask((), plan.credentials())
    with ThreadPoolExecutor(8) as pool:  # threads, since the caller may be inside an event loop
        asked = [
            pool.submit(asyncio.run, preflight(endpoint, tools=has_tools and purpose == "agent", purpose=purpose))
            for endpoint, purpose in endpoints
        ]
        try:
            found = [future.result() for future in asked]
        except InputError as error:
            raise InputError(printable(mask.without_credentials(str(error)))) from None
    declined: dict[str, tuple[str, ...]] = {}
    for (endpoint, _), learnt in zip(endpoints, found, strict=True):
        if learnt.declined:
            declined[endpoint.digest()] = (*declined.get(endpoint.digest(), ()), *learnt.declined)
        for warning in learnt.warnings:
            _log.warning("warning: %s", printable(mask(warning)))
    return plan.model_copy(update={"declined": declined})


def _warn_if_checks_are_in_sight(plan: Plan) -> None:
    from trialyard.runner.sandbox.hidden_folders import can_hide_folders

    settings = plan.settings
    has_local_shell = settings.sandbox == "local" and settings.allow_host_shell
    has_python_agent = any(isinstance(agent.spec, PythonAgent) for agent in plan.agents)
    if (has_local_shell or has_python_agent) and not settings.ray_address and not can_hide_folders():
        _log.warning(
            "warning: this machine allows no mount namespace, so an agent that searches its disk can find the checks. "
            "Allow user namespaces, or use --sandbox kubernetes with an agent that is not a Python function"
        )


def _endpoints(plan: Plan) -> "list[tuple[Endpoint, Purpose]]":
    named: list[tuple[Endpoint | None, Purpose]] = [
        (plan.settings.judge, "judge"),
        (plan.settings.user_model, "user_model"),
    ]
    for agent in plan.agents:
        named.append((endpoint_of(agent.spec), "agent"))
    return [(endpoint, purpose) for endpoint, purpose in named if endpoint]


def require_prices(plan: Plan, settings: Settings) -> None:
    """Raises InputError where a limit on cost could never be reached, since a model has no prices."""
    limited = [task.id for task in plan.tasks if task.content and task.content.task.limits.cost]
    if not (limited or settings.max_cost):
        return
    limit = "--max-cost" if settings.max_cost else f"the cost limit of task '{limited[0]}'"
    for agent in plan.agents:
        endpoint = endpoint_of(agent.spec)
        if endpoint and not endpoint.prices:
            raise InputError(
                f"{limit} cannot hold for agent '{agent.name}', whose model has no `prices`. "
                "Give them for a million tokens, such as `prices: {input: 0.2, output: 0.6}`"
            )
