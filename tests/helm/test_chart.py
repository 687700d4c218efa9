"""What the chart renders, its alert rules and its dashboard. None of this needs a cluster."""

import json
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from support.release import helm

from trialyard.cluster.deploy.release import Installation

CHART = Path(__file__).parents[2] / "helm"
STORE = {"store": {"url": "s3://b/p"}}
needs_helm = pytest.mark.skipif(not shutil.which("helm"), reason="needs helm")


def rendered(**values):
    objects = filter(None, yaml.safe_load_all(helm("template", "t", CHART, "-n", "ns", values=STORE | values)))
    return {(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]): each for each in objects}


def installation(objects):
    return Installation.model_validate_json(objects["ConfigMap", "ns", "t"]["data"]["installation.json"])


@needs_helm
def test_every_option_reaches_its_place_and_nothing_names_an_outside_host():
    trials = {"runtimeClass": "gvisor", "nodeSelector": {"pool": "eval"}, "gpus": 4, "tolerations": [{"key": "gpu"}]}
    metrics = {"podMonitor": {"enabled": True}, "rules": {"enabled": True}}
    objects = rendered(
        registry="registry.internal", ca={"configMap": "ca"}, trials=trials, metrics=metrics, viewer={"enabled": True}
    )
    pods, text = installation(objects).settings.pods, json.dumps(list(objects.values()))
    assert (pods.runtime_class, pods.node_selector, pods.tolerations[0].key) == ("gvisor", {"pool": "eval"}, "gpu")
    assert pods.pull_name("docker.io/library/python:3") == "registry.internal/library/python:3"
    assert objects["ResourceQuota", "ns-trials", "t"]["spec"]["hard"]["requests.nvidia.com/gpu"] == 4
    assert "restricted" in objects["Namespace", None, "ns-trials"]["metadata"]["labels"].values()
    assert "egress" not in objects["NetworkPolicy", "ns-trials", "t-deny"]["spec"]
    assert {"PodMonitor", "PrometheusRule"} <= {kind for kind, _, _ in objects} and "AWS_CA_BUNDLE" in text
    assert {image.partition("/")[0] for image in re.findall(r'"image": "(.+?)"', text)} == {"registry.internal"}
    assert not re.findall(r"https?://[\w.]+", text)


@needs_helm
def test_an_existing_ray_replaces_the_head_and_workers():
    objects = rendered(ray={"existing": {"address": "head.ray:6379", "namespace": "ray"}})
    assert "Deployment" not in {kind for kind, _, _ in objects}
    assert installation(objects).settings.ray_address == "head.ray:6379"
    assert objects["RoleBinding", "ns-trials", "t-runner"]["subjects"][1]["namespace"] == "ray"


@needs_helm
@pytest.mark.parametrize(("values", "words"), [({"store": {"url": ""}}, "url"), ({"trails": {}}, "trails")])
def test_the_schema_refuses_wrong_values(values, words):
    with pytest.raises(AssertionError, match=words):
        rendered(**values)


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_each_alert_fires_when_it_should_and_not_before():
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yaml")], check=True)


def test_the_dashboard_is_what_grafanas_sdk_builds():
    built = json.loads(runpy.run_path(CHART / "dashboard.py")["build"]())
    assert built == json.loads((CHART / "files/dashboard.json").read_text())
    assert built["panels"][0]["title"] == "Throughput and time left"
