"""Picks the kind of sandbox that a plan asks for."""

from collections.abc import Callable

from trialyard.core.plan import Plan
from trialyard.runner.sandbox.backend import SandboxBackend

OnStatus = Callable[[str, int], object]
"""Told what new sandboxes are waiting for, if anything, and how many old ones could not be deleted."""


def open_backend(
    plan: Plan, driver_id: str, *, store: str = "", worker: str | None = None, on_status: OnStatus | None = None
) -> SandboxBackend:
    """Starts sandboxes for one process. Nothing is contacted until the first is opened.

    `store` is the run's, which local sandboxes must not see where an agent works in them.
    """
    if plan.settings.sandbox == "local":
        from trialyard.runner.sandbox.hidden_folders import hidden_folders
        from trialyard.runner.sandbox.local import LocalBackend

        return LocalBackend(hidden_folders(plan, store))
    from trialyard.cluster.kubernetes.backend import PodHosts

    return PodHosts(plan, driver_id, worker or driver_id, on_status)
