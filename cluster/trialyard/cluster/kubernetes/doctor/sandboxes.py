"""Starts a real sandbox of each image on each node, and knocks on it."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel

from trialyard.cluster.kubernetes.blocking_client import Kube
from trialyard.cluster.kubernetes.client import ApiError
from trialyard.cluster.kubernetes.manifest import image_name
from trialyard.cluster.kubernetes.objects import Node
from trialyard.cluster.kubernetes.routes import Route
from trialyard.cluster.kubernetes.starter import PodStarter
from trialyard.core.doctor import DoctorResult, failed, ok, warning
from trialyard.core.environment import Environment
from trialyard.core.errors import InputError
from trialyard.core.plan import AttemptRequest, Plan, TrialId
from trialyard.core.pods import PodSettings, Toleration
from trialyard.core.settings import Settings
from trialyard.core.stops import Stopped
from trialyard.core.task import Task
from trialyard.core.text import and_more
from trialyard.runner.sandbox.backend import BackendContext
from trialyard.runner.sandbox.bootstrap import PORT
from trialyard.runner.sandbox.spec import SandboxSpec, sandbox_spec

START_SECONDS = 120
KNOCK_SECONDS = 20
_AT_ONCE = 8
_HOSTNAME = "kubernetes.io/hostname"
_ANY_NODE = ""
_MOST_NAMED = 5


class _Spec(BaseModel):
    unschedulable: bool = False
    taints: tuple[dict[str, str], ...] = ()


class _Node(Node):
    spec: _Spec = _Spec()


class _Nodes(BaseModel):
    items: tuple[_Node, ...]


class _Tried(NamedTuple):
    """How a sandbox answered, or why it did not start. With neither, it started and was silent."""

    route: str = ""
    fault: str = ""


def made_up_trial(settings: Settings, image: str) -> tuple[BackendContext, SandboxSpec]:
    """A trial that no run has, whose pod is placed and locked down as a real one's."""
    plan = Plan(run="doctor", created=time.time(), version="", settings=settings, tasks=(), agents=(), cells=())
    task = Task.model_construct(instruction="", environment=Environment(image=image))
    request = AttemptRequest(id=TrialId("doctor", "doctor", 1), driver="doctor")
    return BackendContext(plan=plan, driver="doctor", worker="doctor"), sandbox_spec(request, task, settings)


def tolerates(toleration: Toleration, taint: dict[str, str]) -> bool:
    """Whether a toleration covers a taint, by Kubernetes' rule."""
    same_value = toleration.operator == "Exists" or (toleration.value or "") == taint.get("value", "")
    return toleration.effect in (None, taint["effect"]) and toleration.key in (None, taint["key"]) and same_value


def _takes_trials(node: _Node, pods: PodSettings) -> bool:
    taints = [taint for taint in node.spec.taints if taint["effect"] != "PreferNoSchedule"]
    return (
        not node.spec.unschedulable
        and pods.node_selector.items() <= node.metadata.labels.items()
        and all(any(tolerates(each, taint) for each in pods.tolerations) for taint in taints)
    )


def try_images(kube: Kube, settings: Settings, images: Sequence[str]) -> Iterator[DoctorResult]:
    """Yields a result for each image, then one for the route."""
    try:
        listed = _Nodes.model_validate_json(kube.send("GET", "/api/v1/nodes")).items
        nodes = [node.metadata.labels[_HOSTNAME] for node in listed if _takes_trials(node, settings.pods)]
    except ApiError:
        yield warning("image", "may not list nodes, so only one is tried", "grant it (chart: rbac.readNodes)")
        nodes = [_ANY_NODE]
    if not nodes:
        fix = "check the node selector and tolerations (chart: trials.nodeSelector, trials.tolerations)"
        yield failed("image", "no ready node takes trial pods", fix)
        return
    routes: dict[str, set[str]] = defaultdict(set)
    for image in images:
        faults: dict[str, str] = {}
        for node, tried in zip(nodes, kube.run(_try_nodes(settings, image, nodes)), strict=True):
            if tried.fault:
                faults[node] = tried.fault
            else:
                routes[tried.route].add(node)
        yield _image_result(image_name(settings, image), nodes, faults)
    if silent := routes.pop("", None):
        fix = f"let this machine reach port {PORT} of trial pods (chart: networkPolicy.sandboxIngress), or pods/proxy"
        yield failed("route", f"sandboxes on {_listed(sorted(silent), nodes)} do not answer", fix)
    for route, reached in routes.items():
        yield ok("route", f"sandboxes on {_listed(sorted(reached), nodes)} answer {route}")


def _image_result(image: str, nodes: list[str], faults: dict[str, str]) -> DoctorResult:
    if not faults:
        return ok("image", f"{image} starts on {_listed(nodes, nodes)}")
    first = next(iter(faults.values()))
    fix = "see the cause above; an image needs python3, and the namespace must admit its pod"
    if "cannot pull" in first:
        fix = "push it to the registry, and check the chart's registry and trials.pullSecrets"
    return failed("image", f"{image} did not start on {_listed(list(faults), nodes)}: {first}", fix)


def _listed(some: list[str], nodes: list[str]) -> str:
    if nodes == [_ANY_NODE]:
        return "a node"
    if len(some) == len(nodes) > 1:
        return f"all {len(nodes)} nodes"
    named = ", ".join(some[:_MOST_NAMED])
    if len(some) > _MOST_NAMED:
        return f"{named} {and_more(len(some) - _MOST_NAMED)}"
    return named


async def _try_nodes(settings: Settings, image: str, nodes: list[str]) -> list[_Tried]:
    room = asyncio.Semaphore(_AT_ONCE)

    async def try_node(node: str) -> _Tried:
        async with room:
            return await _try_sandbox(_on_node(settings, node), image)

    return await asyncio.gather(*map(try_node, nodes))


def _on_node(settings: Settings, node: str) -> Settings:
    if node == _ANY_NODE:
        return settings
    pods = settings.pods.model_copy(update={"node_selector": settings.pods.node_selector | {_HOSTNAME: node}})
    return settings.model_copy(update={"pods": pods})


async def _try_sandbox(settings: Settings, image: str) -> _Tried:
    last_note = "a large image may need longer"

    def keep_note(note: str, _undeleted: int) -> None:
        nonlocal last_note
        last_note = note or last_note

    context, spec = made_up_trial(settings, image)
    starter = PodStarter(replace(context, worker=secrets.token_hex(4), on_status=keep_note))
    try:
        async with asyncio.timeout(START_SECONDS), starter.open(spec, secrets.token_hex(32), lambda _: None) as pod:
            return await _knock(pod.transport)
    except InputError as error:
        return _Tried(fault=str(error))
    except Stopped as stopped:
        return _Tried(fault=stopped.cause)
    except TimeoutError:
        return _Tried(fault=f"not in {START_SECONDS} s; {last_note}")
    finally:
        await starter.close()


async def _knock(route: Route) -> _Tried:
    deadline = time.monotonic() + KNOCK_SECONDS
    while await route.probe(5) != "answers":
        if time.monotonic() > deadline:
            return _Tried()
        await asyncio.sleep(0.3)
    if route.through:
        return _Tried(route="through the API server's proxy")
    return _Tried(route="at their own IPv6 addresses" if "[" in route.url else "at their own addresses")
