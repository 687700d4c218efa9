"""Permissions and quota."""

import json
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from kubernetes.utils.quantity import parse_quantity  # pyright: ignore[reportUnknownVariableType]

from trialyard.cluster.doctor.result import DoctorResult, failed, ok, skipped, warning
from trialyard.cluster.kubernetes.blocking_client import Kube
from trialyard.cluster.kubernetes.client import ApiError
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
    namespace, granted = kube.api.namespace, list[str]()
    for verb, resource, loss in wanted:
        name, _, subresource = resource.partition("/")
        name, _, group = name.partition(".")
        where = "" if name == "nodes" else namespace
        asked = {"verb": verb, "group": group, "resource": name, "subresource": subresource, "namespace": where}
        review = {"spec": {"resourceAttributes": asked}}
        answer = json.loads(kube.send("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review))
        lack = f"may not {verb} {resource}{where and f' in namespace {where}'}"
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
    size = Environment()
    needs = {"pods": "1", "count/pods": "1"}
    for name, resource in (("cpu", size.cpu), ("memory", size.memory), ("ephemeral-storage", size.disk)):
        needs |= {name: resource.request, f"requests.{name}": resource.request, f"limits.{name}": resource.limit}

    def pods_in(amounts: dict[str, str], name: str) -> Decimal:
        return parse_quantity(amounts.get(name, "0")) / parse_quantity(needs[name])

    rooms = [
        (int(pods_in(hard, name) - pods_in(each["status"].get("used", {}), name)), int(pods_in(hard, name)), name)
        for each in quotas
        for hard in [each["spec"].get("hard", {})]
        for name in hard.keys() & needs.keys()
    ]
    fix = "raise the namespace's ResourceQuota (chart: trials.quota)"
    if not rooms:
        return warning("quota", "none limits the pods, so a run can fill the cluster", "add a ResourceQuota")
    room, most, name = min(rooms, key=lambda each: (each[1] > 0, each[0]))
    text = f"room for {max(room, 0)} of {most} pods of the default size, limited by {name}"
    if not most:
        return failed("quota", text, fix)
    if room < settings.concurrency:
        return warning("quota", f"{text}; a run with {settings.concurrency} at once would queue", fix)
    return ok("quota", text)
