"""Permissions and quota."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from trialyard.cluster.kubernetes.blocking_client import Kube
from trialyard.cluster.kubernetes.client import ApiError
from trialyard.cluster.kubernetes.quantities import parse_api_quantity
from trialyard.cluster.kubernetes.sizes import reserved_memory
from trialyard.core.doctor import DoctorResult, failed, ok, skipped, warning
from trialyard.core.environment import Environment
from trialyard.core.settings import Settings


class Permission(NamedTuple):
    """A verb on a resource, written as kubectl does: `pods/log`, `jobs.batch`."""

    verb: str
    resource: str
    loss: str = ""
    """What goes missing without it, if a run can do without."""


TO_RUN = (
    *(Permission(verb, "pods") for verb in ("create", "delete", "get", "list", "watch")),
    Permission("get", "nodes", "runs know no zones, and notice a lost node later"),
)
TO_SUBMIT = (
    *(Permission(verb, "jobs.batch") for verb in ("create", "delete", "get")),
    Permission("list", "pods"),
    Permission("get", "pods/log"),
)


def permissions(kube: Kube, wanted: Iterable[Permission], purpose: str, fix: str) -> Iterator[DoctorResult]:
    """Asks the API server about each permission."""
    namespace = kube.api.namespace
    granted: list[str] = []
    for verb, resource, loss in wanted:
        name, _, subresource = resource.partition("/")
        name, _, group = name.partition(".")
        where = "" if name == "nodes" else namespace
        asked = {"verb": verb, "group": group, "resource": name, "subresource": subresource, "namespace": where}
        review = {"spec": {"resourceAttributes": asked}}
        answer = json.loads(kube.send("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review))
        lack = f"may not {verb} {resource}"
        if where:
            lack += f" in namespace {where}"
        if answer["status"]["allowed"]:
            granted.append(f"{verb} {resource}")
        elif loss:
            yield warning("permissions", f"{lack}, so {loss}", "grant it with a ClusterRole (chart: rbac.readNodes)")
        else:
            yield failed("permissions", lack, fix)
    if granted:
        yield ok("permissions", f"{purpose} in {namespace}: {', '.join(granted)}")


def quota(kube: Kube, settings: Settings) -> DoctorResult:
    """How many more pods of the default size the namespace takes."""
    try:
        quotas = json.loads(kube.send("GET", f"/api/v1/namespaces/{kube.api.namespace}/resourcequotas"))["items"]
    except ApiError as error:
        return skipped("quota", str(error))
    rooms: list[_Room] = []
    for each in quotas:
        rooms += _rooms(each["spec"].get("hard", {}), each["status"].get("used", {}), settings)
    if not rooms:
        return warning("quota", "none limits the pods, so a run can fill the cluster", "add a ResourceQuota")
    tightest = min(rooms, key=lambda room: (room.total > 0, room.free))
    text = f"room for {max(tightest.free, 0)} of {tightest.total} pods of the default size, limited by {tightest.limit}"
    fix = "raise the namespace's ResourceQuota (chart: trials.quota)"
    if not tightest.total:
        return failed("quota", text, fix)
    if tightest.free < settings.concurrency:
        return warning("quota", f"{text}; a run with {settings.concurrency} at once would queue", fix)
    return ok("quota", text)


class _Room(NamedTuple):
    """The pods of the default size that one limit of a quota allows."""

    limit: str
    total: int
    free: int


def _rooms(hard: dict[str, str], used: dict[str, str], settings: Settings) -> Iterator[_Room]:
    size = Environment()
    memory = reserved_memory(size.memory, settings.pods)
    per_pod = {"pods": "1", "count/pods": "1"}
    for name, resource in (("cpu", size.cpu), ("memory", memory), ("ephemeral-storage", size.disk)):
        per_pod |= {name: resource.request, f"requests.{name}": resource.request, f"limits.{name}": resource.limit}
    for name in hard.keys() & per_pod.keys():
        one = parse_api_quantity(per_pod[name])
        total = parse_api_quantity(hard[name]) / one
        taken = parse_api_quantity(used.get(name, "0")) / one
        yield _Room(name, total=int(total), free=int(total - taken))
