import os

import pytest
from hypothesis import HealthCheck, settings

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.pop("TRIALYARD_STORE", None)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

CLUSTER_SETTINGS = ("TRIALYARD_TEST_IMAGE", "AWS_ENDPOINT_URL")


def pytest_runtest_setup(item):
    if item.get_closest_marker("chaos") and not os.environ.get("TRIALYARD_TEST_CHAOS"):
        pytest.skip("takes minutes, or breaks parts of the test bed: run `make chaos`")
    if item.get_closest_marker("cluster") and not all(map(os.environ.get, CLUSTER_SETTINGS)):
        reason = "no cluster is configured: set KUBECONFIG, TRIALYARD_TEST_IMAGE and AWS_ENDPOINT_URL"
        (pytest.fail if os.environ.get("TRIALYARD_TEST_REQUIRE_CLUSTER") else pytest.skip)(reason)


@pytest.fixture
def s3_store():
    from support.drills import fresh_s3_store

    return fresh_s3_store()


@pytest.fixture
def trialyard(tmp_path):
    from support.command import Command

    return Command(tmp_path)


def pytest_make_parametrize_id(val, argname):
    """Bytes stay out of a test's name. An archive's hold the time, and xdist's workers must agree on every name."""
    return argname if isinstance(val, bytes) else None
