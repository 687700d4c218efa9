"""Picks the kind of sandbox that a plan asks for."""

from collections.abc import Callable

from ..contracts.plan import Plan
from ..runner.host import Hosts

OnStatus = Callable[[str, int], object]
"""Told what new sandboxes are waiting for, if anything, and how many old ones could not be deleted."""


def open_hosts(plan: Plan, driver_id: str, *, worker: str | None = None, on_status: OnStatus | None = None) -> Hosts:
    """Starts sandboxes for one process. Nothing is contacted until the first is opened."""
    if plan.settings.sandbox == "local":
        from ..runner.local import LocalHosts

        return LocalHosts()
    from .kube.pods import PodHosts

    return PodHosts(plan, driver_id, worker or driver_id, on_status)
