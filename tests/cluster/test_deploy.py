"""A release's Jobs and its ports for spans, against scripted pods."""

import json
from types import SimpleNamespace

import pytest

from trialyard.cluster.deploy import spans
from trialyard.cluster.deploy.jobs import KubeJob
from trialyard.cluster.deploy.release import Installation
from trialyard.cluster.doctor.installation import examine_installation
from trialyard.cluster.kubernetes.objects import Node, Pod
from trialyard.core.errors import InputError

RUNNING = {"running": {}}


def release(*pods, is_from_argo=False, **values):
    api = SimpleNamespace(list=lambda _: (list(pods), ""))
    groups = json.dumps({"groups": [{"name": "ray.io"}]})
    kube = SimpleNamespace(api=api, run=lambda done: done, get=lambda *_: Node(), send=lambda *_: groups)
    installation = Installation(store="s3://b", network_policy=True, settings={}, jobs={}, span_ports=[4318], **values)
    return SimpleNamespace(name="t", namespace="ns", kube=kube, installation=installation, is_from_argo=is_from_argo)


def driver(phase, **states):
    labels = {"app.kubernetes.io/component": "driver", "job-name": "run-a"}
    containers = [{"name": name, "state": state} for name, state in states.items()]
    status = {"phase": phase, "containerStatuses": containers}
    return Pod.model_validate({"metadata": {"labels": labels}, "status": status})


@pytest.mark.parametrize(("status", "faulty"), [(0, False), (1, True)])
def test_a_job_is_over_when_its_own_container_ends_though_an_injected_one_runs_on(status, faulty):
    assert not KubeJob(release(driver("Running", agent=RUNNING, driver=RUNNING)), "run-a").standing().over
    pod = driver("Running", agent=RUNNING, driver={"terminated": {"exitCode": status}})
    standing = KubeJob(release(pod), "run-a").standing()
    assert (standing.over, standing.faulty) == (True, faulty)


@pytest.mark.parametrize(("cause", "faulty"), [("not found", True), ("503 Service Unavailable", False)])
def test_a_job_outlasts_a_registry_in_trouble(cause, faulty):
    pod = driver("Pending", driver={"waiting": {"reason": "ErrImagePull", "message": cause}})
    assert KubeJob(release(pod), "run-a").standing().faulty is faulty


@pytest.mark.parametrize(("address", "words"), [("0.0.0.0:4400", "spans.ports"), ("localhost:4318", "0.0.0.0:4318")])
def test_an_address_that_no_span_could_reach_is_refused(address, words):
    with pytest.raises(InputError, match=words):
        spans.ports_for(release(), ["", address])


def test_one_run_at_a_time_listens_on_a_port():
    listening = release(driver("Running", driver=RUNNING))
    spans.refuse_taken(listening, [4318], "run-a")
    spans.refuse_taken(release(driver("Succeeded")), [4318], "run-b")
    with pytest.raises(InputError, match="Job run-a is listening"):
        spans.refuse_taken(listening, [4318], "run-b")


def test_doctor_recognises_kuberay_argo_spans_and_schedules():
    assert list(examine_installation(release(makes_tokens=True), [])) == []
    found = release(is_from_argo=True, makes_tokens=True, has_own_ray=False, schedules={"nightly": "0 2 * * *"})
    results = {result.part: result for result in examine_installation(found, ["0.0.0.0:4318"])}
    states = {part: result.state for part, result in results.items()}
    assert states == {"KubeRay": "ok", "Argo CD": "warning", "spans": "ok", "schedule": "ok"}
    assert "http://t-spans.ns.svc:4318" in results["spans"].text
