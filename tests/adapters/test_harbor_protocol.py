"""What a verifier's run comes to. A Harbor task needs a pod, so a stand-in gives the sandbox's replies."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from trialyard.adapters.harbor.protocol import HarborProtocol
from trialyard.adapters.harbor.spec import HarborSpec, Stage
from trialyard.core.checks.state import RewardCheck
from trialyard.graders.state import reward
from trialyard.runner.observer import Observed


@pytest.mark.parametrize(
    ("timed_out", "written", "output", "verdict"),
    [
        (False, "1", "", "pass"),
        (True, None, "collected 3 items", "fail"),
        (True, "1", "", "fail"),
        (True, None, "Could not resolve host", "undetermined"),
        (False, None, "", "undetermined"),
    ],
)
def test_a_solution_that_hangs_the_verifier_fails(timed_out, written, output, verdict):
    files = {"/tests/test.sh": "pip install pytest", "/logs/verifier/reward.txt": written}

    async def call(verb, probe=None, **_):
        replies = {
            "layout_enter": {"folder": "/app"},
            "layout_run": {"text": output, "exit_code": 0, "timed_out": timed_out},
            "layout_artifacts": {"files": []},
        }
        return {"text": files.get(probe["path"])} if probe else replies.get(verb)

    harbor = HarborSpec(stages=[Stage(instruction="Go.", seconds=5, verifier_seconds=5)])
    supplies, sandbox = (
        SimpleNamespace(part=AsyncMock(return_value=None), folder=AsyncMock(return_value=None)),
        SimpleNamespace(link=SimpleNamespace(call=call), extend=AsyncMock()),
    )
    protocol = HarborProtocol(SimpleNamespace(checks=None, task=SimpleNamespace(source_spec=harbor)), supplies)
    asyncio.run(protocol.prepare(sandbox))
    observer = SimpleNamespace(capture=AsyncMock(), observed=Observed())
    assert not asyncio.run(protocol.observe(protocol.steps()[0], observer))
    assert reward(RewardCheck(reward=1), *observer.observed.after.values()).verdict == verdict
