"""Starts a real sandbox of each image on each node, and knocks on it."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from trialyard.cluster.doctor.result import DoctorResult, failed, ok, warning
from trialyard.cluster.kubernetes.backend import PodHosts
from trialyard.cluster.kubernetes.blocking_client import Kube
from trialyard.cluster.kubernetes.client import Api, ApiError
from trialyard.cluster.kubernetes.manifest import image_name
from trialyard.cluster.kubernetes.objects import Node
from trialyard.cluster.kubernetes.routes import Route
from trialyard.core.environment import Environment
from trialyard.core.errors import InputError
from trialyard.core.plan import AttemptRequest, Plan, TrialId
from trialyard.core.pods import PodSettings, Toleration
from trialyard.core.settings import Settings
from trialyard.core.stops import Stopped
from trialyard.core.task import Task
from trialyard.runner.sandbox.backend import PORT, SandboxSpec

START_SECONDS = 120
KNOCK_SECONDS = 20
_AT_ONCE = 8
_HOSTNAME = "kubernetes.io/hostname"


class _Spec(BaseModel):
    unschedulable: bool = False
    taints: tuple[dict[str, str], ...] = ()


class _Node(Node):
    spec: _Spec = _Spec()


class _Nodes(BaseModel):
    items: tuple[_Node, ...]


def trial_of(settings: Settings, image: str) -> tuple[Plan, SandboxSpec]:
    """A made-up trial, whose pod is placed and locked down as a real one's."""
    plan = Plan(run="doctor", created=time.time(), version="", settings=settings, tasks=(), agents=(), cells=())
    task = Task.model_construct(instruction="", environment=Environment(image=image))
    return plan, SandboxSpec(
        AttemptRequest(id=TrialId("doctor", "doctor", 1), driver="doctor"), task, secrets.token_hex(32)
    )


def tolerates(toleration: Toleration, taint: dict[str, str]) -> bool:
    """Kubernetes' rule."""
    same_value = toleration.operator == "Exists" or (toleration.value or "") == taint.get("value", "")
    return toleration.effect in (None, taint["effect"]) and toleration.key in (None, taint["key"]) and same_value


def _takes_trials(node: _Node, pods: PodSettings) -> bool:
    taints = [taint for taint in node.spec.taints if taint["effect"] != "PreferNoSchedule"]
    return (
        not node.spec.unschedulable
        and pods.node_selector.items() <= node.metadata.labels.items()
        and all(any(tolerates(each, taint) for each in pods.tolerations) for taint in taints)
    )


def sandboxes(kube: Kube, settings: Settings, images: Sequence[str]) -> Iterator[DoctorResult]:
    """A finding for each image, then one for the route."""
    try:
        listed = _Nodes.model_validate_json(kube.send("GET", "/api/v1/nodes")).items
        nodes = [node.metadata.labels[_HOSTNAME] for node in listed if _takes_trials(node, settings.pods)]
    except ApiError:
        yield warning("image", "may not list nodes, so only one is tried", "grant it (chart: rbac.readNodes)")
        nodes = [""]
    if not nodes:
        fix = "check the node selector and tolerations (chart: trials.nodeSelector, trials.tolerations)"
        yield failed("image", "no ready node takes trial pods", fix)
        return
    routes: dict[str, set[str]] = defaultdict(set)
    for image in images:
        faults: dict[str, str] = {}
        for node, (route, fault) in zip(nodes, kube.run(_try_all(kube.api, settings, image, nodes)), strict=True):
            if fault:
                faults[node] = fault
            else:
                routes[route].add(node)
        name = image_name(settings, image)
        if faults:
            fix = (
                "push it to the registry, and check the chart's registry and trials.pullSecrets"
                if "cannot pull" in (first := next(iter(faults.values())))
                else "see the cause above; an image needs python3, and the namespace must admit its pod"
            )
            yield failed("image", f"{name} did not start on {_listed(list(faults), nodes)}: {first}", fix)
        else:
            yield ok("image", f"{name} starts on {_listed(nodes, nodes)}")
    if silent := routes.pop("", None):
        fix = f"let this machine reach port {PORT} of trial pods (chart: networkPolicy.sandboxIngress), or pods/proxy"
        yield failed("route", f"sandboxes on {_listed(sorted(silent), nodes)} do not answer", fix)
    for route, reached in routes.items():
        yield ok("route", f"sandboxes on {_listed(sorted(reached), nodes)} answer {route}")


def _listed(some: list[str], nodes: list[str]) -> str:
    if nodes == [""]:
        return "a node"
    more = f" and {len(some) - 5} more" * (len(some) > 5)
    return f"all {len(nodes)} nodes" if len(some) == len(nodes) > 1 else ", ".join(some[:5]) + more


async def _try_all(api: Api, settings: Settings, image: str, nodes: list[str]) -> list[tuple[str, str]]:
    room = asyncio.Semaphore(_AT_ONCE)

    async def try_one(node: str) -> tuple[str, str]:
        """How the sandbox answered, if it did, and why it did not start."""
        selector = settings.pods.node_selector | ({_HOSTNAME: node} if node else {})
        pods = settings.pods.model_copy(update={"node_selector": selector})
        plan, order = trial_of(settings.model_copy(update={"pods": pods}), image)
        notes: list[str] = []
        hosts = PodHosts(plan, "doctor", secrets.token_hex(4), lambda note, _: notes.append(note))
        try:
            async with room, asyncio.timeout(START_SECONDS), hosts.open(order, []) as host:
                route = Route(host.url, host.session, api if host.url.endswith("/proxy") else None)
                deadline = time.monotonic() + KNOCK_SECONDS
                while await route.probe(5) != "answers":
                    if time.monotonic() > deadline:
                        return "", ""
                    await asyncio.sleep(0.3)
                return "through the API server's proxy" if route.through else "at their own addresses", ""
        except (InputError, Stopped) as error:
            return "", error.cause if isinstance(error, Stopped) else str(error)
        except TimeoutError:
            return (
                "",
                f"not in {START_SECONDS} s; {next(filter(None, reversed(notes)), 'a large image may need longer')}",
            )
        finally:
            await hosts.close()

    return await asyncio.gather(*map(try_one, nodes))
