"""The other programs that `.ci/prepare-peers` installs."""

import os
from pathlib import Path

import pytest
from support.release import CACHE

EXAMPLES = Path(__file__).parents[2] / "examples"


def peer(name):
    if not (CACHE / name).is_dir():
        (pytest.fail if os.environ.get("TRIALYARD_TEST_REQUIRE_CLUSTER") else pytest.skip)("run .ci/prepare-peers")
    return CACHE / name
