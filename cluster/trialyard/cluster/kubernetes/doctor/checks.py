"""The order in which the parts of a cluster are tried. Pods are started only once what they need has been found."""

import json
from collections.abc import Iterator, Sequence

from trialyard.cluster.kubernetes.blocking_client import Kube
from trialyard.cluster.kubernetes.doctor import access, network, set_up
from trialyard.cluster.kubernetes.doctor.sandboxes import try_images
from trialyard.core.doctor import DoctorResult, failed, ok, skipped
from trialyard.core.errors import TrialyardError
from trialyard.core.settings import Settings


def examine_cluster(settings: Settings, images: Sequence[str]) -> Iterator[DoctorResult]:
    """Yields how each part of the cluster did, as it is tried."""
    try:
        with Kube(settings.namespace) as kube:
            yield from _examine(kube, settings, images)
    except TrialyardError as error:
        yield failed("kubernetes", error, "check KUBECONFIG, and that `kubectl get pods` works from here")


def _examine(kube: Kube, settings: Settings, images: Sequence[str]) -> Iterator[DoctorResult]:
    version = json.loads(kube.send("GET", "/version"))["gitVersion"]
    yield ok("kubernetes", f"{version} at {kube.api.url}")
    fix = "grant it with a Role in that namespace, as the chart does"
    results = [*access.permissions(kube, access.TO_RUN, "to run trials", fix), access.quota(kube, settings)]
    yield from results
    yield set_up.memory(settings)
    yield from set_up.karpenter(kube, settings)
    yield from set_up.processors(kube, settings)
    if not _any_failed(results):
        admission = set_up.admission(kube, settings, images[0])
        settings = admission.settings
        yield from admission.results
        for result in try_images(kube, settings, images):
            results.append(result)
            yield result
    if _any_failed(results):
        yield skipped(network.PART, "it needs working pods")
    else:
        yield network.network_policy(kube, settings, images[0])
        yield network.names(kube, settings, images[0])


def _any_failed(results: Sequence[DoctorResult]) -> bool:
    return any(result.state == "failed" for result in results)
