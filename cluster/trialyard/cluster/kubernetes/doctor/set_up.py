"""Recognises what a cluster does to trial pods, and the add-ons that bear on them."""

import json
import secrets
from collections.abc import Iterator
from typing import Any, NamedTuple

from trialyard.cluster.kubernetes import openshift
from trialyard.cluster.kubernetes.blocking_client import Kube
from trialyard.cluster.kubernetes.client import ApiError
from trialyard.cluster.kubernetes.doctor.sandboxes import made_up_trial
from trialyard.cluster.kubernetes.manifest import ARCH_LABEL, CONTAINERS_ANNOTATION, manifest, pod_name
from trialyard.cluster.kubernetes.objects import NodeList
from trialyard.cluster.kubernetes.sizes import reserved_memory
from trialyard.core.doctor import DoctorResult, ok, skipped, warning
from trialyard.core.environment import Environment
from trialyard.core.settings import Settings

_MOST_OVERCOMMIT = 4
_NO_DISRUPTION = "karpenter.sh/do-not-disrupt"


class Admission(NamedTuple):
    """The settings under which the cluster admits a trial's pod, and what was learnt in asking."""

    settings: Settings
    results: list[DoctorResult]


def admission(kube: Kube, settings: Settings, image: str) -> Admission:
    """Asks for a pod as a dry run, which passes through the webhooks and makes nothing."""
    context, spec = made_up_trial(settings, image)
    body = manifest(context, spec, pod_name(spec.trial), secrets.token_hex(32))
    try:
        admitted = json.loads(kube.send("POST", kube.api.pods, body, dryRun="All"))
    except ApiError as error:
        if openshift.refuses_user(str(error)) and openshift.names_default_user(settings):
            second = admission(kube, openshift.with_clusters_user(settings), image)
            found = ok("OpenShift", "it refuses a fixed user id, so trial pods take the one that it gives")
            return Admission(second.settings, [found, *second.results])
        return Admission(settings, [skipped("injection", str(error))])
    return Admission(settings, list(_injected(admitted)))


def _injected(pod: Any) -> Iterator[DoctorResult]:
    own = pod["metadata"]["annotations"][CONTAINERS_ANNOTATION].split()
    containers = [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]
    if added := [container["name"] for container in containers if container["name"] not in own]:
        text = f"the cluster adds {', '.join(added)} to trial pods, and their faults count as infrastructure's"
        fix = "if pods then start slowly or not at all, opt out with a label (chart: trials.labels, trials.annotations)"
        yield warning("injection", text, fix)


def api_groups(kube: Kube) -> set[str]:
    """The API groups that the cluster serves, which tell what is installed on it."""
    try:
        return {group["name"] for group in json.loads(kube.send("GET", "/apis"))["groups"]}
    except ApiError:
        return set()


def karpenter(kube: Kube, settings: Settings) -> Iterator[DoctorResult]:
    """Says, where Karpenter is installed, whether it will leave trials alone."""
    if "karpenter.sh" not in api_groups(kube):
        return
    if settings.pods.annotations.get(_NO_DISRUPTION) == "false":
        yield warning("Karpenter", "it may evict trials to save nodes", f"take {_NO_DISRUPTION} from the annotations")
    else:
        yield ok("Karpenter", f"trial pods carry {_NO_DISRUPTION}, so it does not evict them to save nodes")


def processors(kube: Kube, settings: Settings) -> Iterator[DoctorResult]:
    """Warns where the selected nodes have more than one kind of processor."""
    try:
        nodes = NodeList.model_validate_json(kube.send("GET", "/api/v1/nodes")).items
    except ApiError:
        return
    selected = [node.metadata.labels for node in nodes]
    selected = [labels for labels in selected if settings.pods.node_selector.items() <= labels.items()]
    kinds = sorted({labels[ARCH_LABEL] for labels in selected if ARCH_LABEL in labels})
    if len(kinds) > 1:
        fix = f"build every image for each, or select one with {ARCH_LABEL} (chart: nodeSelector, trials.nodeSelector)"
        yield warning("processors", f"the nodes are a mix of {' and '.join(kinds)}", fix)


def memory(settings: Settings) -> DoctorResult:
    """How far pods of the default size can overcommit a node."""
    size = reserved_memory(Environment().memory, settings.pods)
    text = f"a pod of the default size reserves {size.request} of the {size.limit} that it may use"
    if settings.pods.memory_share * _MOST_OVERCOMMIT < 1:
        return warning("memory", f"{text}, so nodes may run out", "raise memory_share (chart: trials.memoryShare)")
    return ok("memory", text)
