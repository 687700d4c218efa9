"""Whose fault a pod's end is, from statuses in the forms that kubelets give."""

import pytest

from trialyard.cluster.kubernetes import pod_status
from trialyard.cluster.kubernetes.objects import Pod
from trialyard.core.stops import Stop


def pod(sandbox=None, service=None, **status):
    containers = [{"name": "sandbox", "image": "i", "state": sandbox or {"running": {}}}]
    services = [{"name": "service-db", "state": {"running": {}}, "lastState": service}] if service else []
    status = {"phase": "Running", "containerStatuses": containers, "initContainerStatuses": services} | status
    return Pod.model_validate({"spec": {"nodeName": "n1"}, "status": status})


def ended(code, reason="Error"):
    return {"terminated": {"exitCode": code, "reason": reason}}


def disrupted(reason):
    return [{"type": "DisruptionTarget", "status": "True", "reason": reason}]


def evicted(message, **status):
    return pod(ended(137), phase="Failed", reason="Evicted", message=message, **status)


@pytest.mark.parametrize(
    ("seen", "stop"),
    [
        (pod(ended(137, "OOMKilled"), phase="Failed"), Stop.OUT_OF_MEMORY),
        (pod(ended(137), phase="Failed"), Stop.SANDBOX_KILLED),
        (pod(service=ended(1)), Stop.SANDBOX_DIED),
        (pod(ended(0, "Completed"), phase="Succeeded"), Stop.SANDBOX_DIED),
        (pod(service=ended(137, "OOMKilled")), Stop.OUT_OF_MEMORY),
        (evicted("Pod ephemeral local storage usage exceeds the total limit of containers 2Gi."), Stop.DISK_LIMIT),
        (evicted('Container sandbox exceeded its local ephemeral storage limit "2Gi".'), Stop.DISK_LIMIT),
        (evicted("The node was low on resource: ephemeral-storage."), Stop.EVICTED),
        (
            evicted("The node had condition: [DiskPressure].", conditions=disrupted("TerminationByKubelet")),
            Stop.EVICTED,
        ),
        (pod(ended(137, "OOMKilled"), conditions=disrupted("PreemptionByScheduler")), Stop.EVICTED),
        (pod(conditions=disrupted("DeletionByTaintManager")), Stop.NODE_LOST),
        (pod(ended(255, "Unknown"), phase="Failed"), Stop.NODE_LOST),
        (pod(ended(pod_status.LEASE_EXIT_STATUS), phase="Failed"), Stop.NODE_LOST),
    ],
)
def test_a_pods_end_is_blamed_by_the_clusters_own_word(seen, stop):
    assert pod_status.ending(seen).stopped.stop is stop


def test_a_running_pod_has_no_ending_until_someone_deletes_it():
    assert pod_status.ending(pod()) is None
    assert pod_status.ending(pod(ended(137)), deleted=True).stopped.stop is Stop.EVICTED


def test_a_killed_container_is_not_blamed_on_the_agent_before_the_pod_gives_its_reason():
    assert not pod_status.ending(pod(ended(137))).sure


@pytest.mark.parametrize(
    ("message", "lasting"), [("manifest unknown", True), ("i/o timeout", False), ("pull QPS exceeded", None)]
)
def test_a_missing_image_is_told_from_a_slow_or_busy_registry(message, lasting):
    failure = pod_status.pull_failure(pod({"waiting": {"reason": "ErrImagePull", "message": message}}))
    assert (failure and failure.lasting) == lasting


@pytest.mark.parametrize(("requested", "never"), [("1Gi", False), ("1025Mi", True)])
def test_a_full_quota_is_told_from_one_that_no_pod_fits(requested, never):
    amounts = f"requested: limits.memory={requested},pods=1, used: limits.memory=1Gi,pods=2"
    message = f'pods "p" is forbidden: exceeded quota: q, {amounts}, limited: limits.memory=1Gi,pods=2'
    assert pod_status.never_fits_quota(message) is never
