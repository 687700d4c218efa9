import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    ignored = shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "tests")
    shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", packages]
    subprocess.run([sys.executable, "-m", "pip", *install, tmp_path / "source"], check=True)
    shutil.rmtree(tmp_path / "source")
    # The dependencies are borrowed. The checkout is not: its editable install is a .pth file, which this skips.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert {path.name for path in packages.iterdir() if not path.suffix} == {"bin", "trialyard"}
    demo = [tmp_path / "env/bin/python", "-m", "trialyard.cli", "demo", "--trials", "1", "--json"]
    agents = json.loads(subprocess.check_output(demo, cwd=tmp_path))["agents"]
    assert {(entry["agent"], entry["failed"] > 0) for entry in agents} == {
        ("reference", False),
        ("careless-scripted", True),
    }
