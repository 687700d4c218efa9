import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pydantic
import pytest

ROOT = Path(__file__).parents[1]


PROGRAM = """
from trialyard import api
from trialyard.api.plugins import Check

report = api.run("tasks", ["noop"], settings=api.Settings(trials=2))
reveal_type(report.agents[0].passed)
reveal_type(api.doctor()[0].part)
reveal_type(api.audit("traces").audited)
reveal_type(api.verify("task", "a.yaml", "b.yaml").created)
reveal_type(api.submit("tasks").run)
reveal_type(Check.kind)
api.report(7)
"""


def install(folder, *options):
    """Installs a copy of the checkout into a new environment, with no network, and returns its site-packages."""
    ignored = shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "tests")
    shutil.copytree(ROOT, folder / "source", ignore=ignored, symlinks=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
    (packages,) = (folder / "env").glob("lib/*/site-packages")
    pip = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", packages]
    subprocess.run([sys.executable, "-m", "pip", *pip, *options, folder / "source"], check=True)
    # The dependencies are borrowed. The checkout is not: its editable install is a .pth file, which this skips.
    (packages / "borrowed.pth").write_text(str(Path(pydantic.__file__).parents[1]))
    return packages


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    packages = install(folder)
    shutil.rmtree(folder / "source")
    assert {path.name for path in packages.iterdir() if not path.suffix} == {"bin", "trialyard"}
    return folder


@pytest.fixture
def editable(tmp_path):
    packages = install(tmp_path, "--editable")
    assert not (packages / "trialyard").exists()
    return tmp_path


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_outside_the_checkout(from_wheel):
    demo = [from_wheel / "env/bin/python", "-m", "trialyard.cli", "demo", "--trials", "1", "--json"]
    agents = json.loads(subprocess.check_output(demo, cwd=from_wheel))["agents"]
    assert {(entry["agent"], entry["failed"] > 0) for entry in agents} == {
        ("reference", False),
        ("careless-scripted", True),
    }


@pytest.mark.slow
@pytest.mark.parametrize("installed", ["from_wheel", "editable"])
def test_mypy_finds_the_real_types_of_the_api(request, installed):
    folder = request.getfixturevalue(installed)
    (folder / "program.py").write_text(PROGRAM)
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", folder / "env/bin/python", "program.py"]
    said = subprocess.run(mypy, cwd=folder, capture_output=True, text=True).stdout
    assert re.findall(r'Revealed type is "(?:builtins\.)?(.*)"', said) == [
        "int",
        "str",
        "int",
        "float",
        "str",
        "str",
    ], said
    assert re.findall(r"error: .*\[(.*)\]", said) == ["arg-type"], said
