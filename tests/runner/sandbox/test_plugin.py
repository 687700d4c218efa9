"""A kind of sandbox from another package: one class and one entry point, and its runs open without it."""

import json
import subprocess
import sys
import time

import pytest
from support.attempts import planned, run_all, write

from trialyard.api import InputError
from trialyard.cluster.clean import clean_up
from trialyard.core import registry
from trialyard.core.progress import Heartbeat, Progress
from trialyard.runner.sandbox.registry import SANDBOXES, known_sandbox

PLUGIN = """
from contextlib import asynccontextmanager

from trialyard.api.plugins import Capabilities, Cleaned, FoundSandbox, Place, SandboxBackend
from trialyard.runner.sandbox.local import LocalBackend

FOUND = {
    "of the dead": FoundSandbox("dead", "w", has_stopped=False),
    "of the living": FoundSandbox("living", "w", has_stopped=True),
    "of a shell": FoundSandbox("shell", "w", has_stopped=False),
    "of a shell that ended": FoundSandbox("shell", "w", has_stopped=True),
}

class Shed(SandboxBackend):
    capabilities = Capabilities(isolates=True, images=True, sidecars=True, outlives_worker=True)

    @asynccontextmanager
    async def open(self, spec, token_hash, on_place):
        local = LocalBackend(self.context)
        try:
            async with local.open(spec, token_hash, on_place) as handle:
                on_place(Place(node="shed", image=" ".join(container.image for container in spec.containers)))
                yield handle
        finally:
            await local.close()

    async def sweep(self, is_left_over):
        return Cleaned(tuple(name for name, found in FOUND.items() if is_left_over(found)))
"""


@pytest.fixture
def shed(tmp_path, monkeypatch):
    """Installs the plugin for this process alone."""
    files = {
        "shed_plugin.py": PLUGIN,
        "shed-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: shed\nVersion: 1.0\n",
        "shed-1.0.dist-info/entry_points.txt": "[trialyard.sandboxes]\nshed = shed_plugin:Shed\n",
    }
    monkeypatch.syspath_prepend(write(tmp_path / "site", files))
    monkeypatch.setattr(SANDBOXES, "_loaded", {})
    registry._installed.cache_clear()
    yield
    registry._installed.cache_clear()


def test_a_plugins_capabilities_decide_what_may_run_and_its_run_opens_without_it(tmp_path, shed):
    task = {"environment": {"image": "own:1", "services": [{"name": "db", "image": "db:2", "ready": "true"}]}}
    with pytest.raises(InputError, match="is a container; use --sandbox docker or --sandbox kubernetes"):
        planned(tmp_path, task)
    run = planned(tmp_path, task, sandbox="shed")
    (tried,) = run_all(run)
    assert (tried.outcome[0], tried.record.place.node, tried.record.place.image) == ("pass", "shed", "own:1 db:2")
    assert [(plugin.kind, plugin.package) for plugin in run.plan.plugins] == [("shed", "shed")]

    report = [sys.executable, "-m", "trialyard.cli", "report", run.id, "--json", "--store", run.blobs.url]
    assert json.loads(subprocess.check_output(report))["agents"][0]["passed"] == 1


def test_cleaning_takes_only_what_no_driver_can_be_using(tmp_path, shed):
    beats = [
        Heartbeat(driver=driver, state=state, time=time.time(), machine="m", pid=1, progress=Progress(planned=1))
        for driver, state in (("dead", "dead"), ("living", "running"))
    ]
    assert clean_up(planned(tmp_path, sandbox="shed"), beats).deleted == ("of the dead", "of a shell that ended")


def test_a_kind_is_named_in_any_case_and_an_unknown_one_is_refused_with_the_nearest(tmp_path):
    assert known_sandbox("Kubernetes") == "kubernetes"
    with pytest.raises(InputError, match=r"unknown sandbox 'kubernets'.*kubernetes"):
        planned(tmp_path, sandbox="kubernets")
