import secrets
import sys

import pytest
from support.drills import Drill, kubectl


@pytest.fixture
def drill(tmp_path):
    """A run in local sandboxes."""
    if sys.platform != "linux":
        pytest.skip("finds a run's processes in /proc")
    drill = Drill(tmp_path)
    yield drill
    drill.close()


@pytest.fixture
def namespace():
    """A fresh namespace that enforces the restricted Pod Security profile."""
    name = f"trialyard-test-{secrets.token_hex(3)}"
    kubectl("create", "namespace", name)
    kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
    yield name
    kubectl("delete", "namespace", name, "--wait=false")


@pytest.fixture
def pod_drill(tmp_path, s3_store, namespace):
    """A run in pods, from S3."""
    drill = Drill(tmp_path, s3_store, namespace)
    yield drill
    drill.close()
