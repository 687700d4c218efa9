import os

import pytest
from hypothesis import HealthCheck, settings

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.pop("TRIALYARD_STORE", None)

# A run may choose a container engine by itself, so only a test that takes the fixture `docker` can find one.
os.environ.setdefault("TRIALYARD_TEST_DOCKER_HOST", os.environ.get("DOCKER_HOST", ""))
os.environ["DOCKER_HOST"] = os.environ["CONTAINER_HOST"] = f"unix://{os.devnull}/no-engine"
os.environ.pop("DOCKER_CONTEXT", None)
os.environ.pop("CONTAINER_CONNECTION", None)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

CLUSTER_SETTINGS = ("TRIALYARD_TEST_IMAGE", "AWS_ENDPOINT_URL")


def pytest_runtest_setup(item):
    if item.get_closest_marker("chaos") and not os.environ.get("TRIALYARD_TEST_CHAOS"):
        pytest.skip("takes minutes, or breaks parts of the test bed: run `make chaos`")
    if item.get_closest_marker("cluster") and not all(map(os.environ.get, CLUSTER_SETTINGS)):
        skip_or_fail("no cluster is configured: set KUBECONFIG, TRIALYARD_TEST_IMAGE and AWS_ENDPOINT_URL")


def skip_or_fail(reason):
    (pytest.fail if os.environ.get("TRIALYARD_TEST_REQUIRE_CLUSTER") else pytest.skip)(reason)


@pytest.fixture
def s3_store():
    from support.drills import fresh_s3_store

    return fresh_s3_store()


@pytest.fixture
def docker(monkeypatch):
    """The settings that move an attempt to the test engine. They never let it pull."""
    host = os.environ["TRIALYARD_TEST_DOCKER_HOST"]
    if not host:
        skip_or_fail("no container engine is configured: set DOCKER_HOST")
    monkeypatch.setenv("DOCKER_HOST", host)
    return {"sandbox": "docker", "image": os.environ["TRIALYARD_TEST_IMAGE"], "pods": {"pull_policy": "Never"}}


@pytest.fixture
def trialyard(tmp_path):
    from support.command import Command

    return Command(tmp_path)


def pytest_make_parametrize_id(val, argname):
    """Bytes stay out of a test's name. An archive's hold the time, and xdist's workers must agree on every name."""
    return argname if isinstance(val, bytes) else None
