"""The RayCluster example. No KubeRay operator runs here, so it is held to KubeRay's schema."""

from pathlib import Path

import jsonschema
import pytest
import yaml

from trialyard.cluster.ray.start_node import NODE_PORT

EXAMPLE = yaml.safe_load((Path(__file__).parents[2] / "helm/examples/raycluster.yaml").read_text())
DEFINITION = Path(__file__).parents[3] / "shared/data/kuberay/ray.io_rayclusters.yaml"


def closed(schema):
    """The schema, made to refuse unknown fields as `kubectl apply` does."""
    if "properties" in schema:
        properties = {name: closed(part) for name, part in schema["properties"].items()}
        return schema | {"properties": properties, "additionalProperties": False}
    if "items" in schema:
        return schema | {"items": closed(schema["items"])}
    return schema


@pytest.mark.skipif(not DEFINITION.exists(), reason=f"needs KubeRay's {DEFINITION.name}, which is not ours to ship")
def test_the_example_fits_kuberays_schema():
    versions = yaml.load(DEFINITION.read_text(), yaml.CSafeLoader)["spec"]["versions"]
    (version,) = (each for each in versions if EXAMPLE["apiVersion"] == f"ray.io/{each['name']}")
    validator = jsonschema.Draft4Validator(closed(version["schema"]["openAPIV3Schema"]))
    validator.validate(EXAMPLE)
    assert not validator.is_valid(EXAMPLE | {"spec": EXAMPLE["spec"] | {"workerGroups": []}})


def test_each_node_has_its_own_command_and_both_probes():
    for group in (EXAMPLE["spec"]["headGroupSpec"], *EXAMPLE["spec"]["workerGroupSpecs"]):
        (container,) = group["template"]["spec"]["containers"]
        assert group["template"]["metadata"]["annotations"]["ray.io/overwrite-container-cmd"] == "true"
        assert (
            container["readinessProbe"]["tcpSocket"] == container["livenessProbe"]["tcpSocket"] == {"port": NODE_PORT}
        )
