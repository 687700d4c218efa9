"""Kinds of agent and model APIs as registered classes."""

import json
import os
import subprocess
import sys

import pytest
from support.attempts import planned, write
from support.model_server import model_server, says

from trialyard.core.errors import InputError
from trialyard.core.plan import PlannedAgent
from trialyard.runner.agents.base import runnable

READ_EVERY_KIND = """
import sys
from trialyard.core.plan import PlannedAgent
for spec in (
    {"kind": "anthropic", "base_url": ["http://a.test"], "model": "m"},
    {"kind": "python", "function": "a.py:f"},
    {"kind": "http", "url": "http://a.test"},
    {"kind": "command", "command": "true"},
    {"kind": "scripted"},
):
    PlannedAgent(name="a", spec=spec).requirements
print(*sys.modules)
"""
GATEWAY = {
    "gateway.py": """
from trialyard.api.plugins import ChatCompletions
class Gateway(ChatCompletions):
    path = "generate"
    def auth_headers(self, key):
        return {"X-Gateway-Key": key}
""",
    "gateway-2.dist-info/METADATA": "Metadata-Version: 2.1\nName: gateway\nVersion: 2\n",
    "gateway-2.dist-info/entry_points.txt": "[trialyard.model_apis]\ngateway = gateway:Gateway\n",
}
ONE_ATTEMPT = """
import json, pathlib, sys
from support.attempts import attempt
model = {"kind": "gateway", "base_url": sys.argv[2], "model": "m", "api_key_env": "KEY"}
task = {"user": {"persona": "Brief.", "max_turns": 1}}
tried = attempt(pathlib.Path(sys.argv[1]), task, agent=model, user_model=model)
print(json.dumps([tried.evidence.answer, tried.run.plan.model_dump(mode="json")]))
"""


def test_reading_a_plan_imports_nothing_that_runs_an_agent():
    modules = subprocess.check_output([sys.executable, "-c", READ_EVERY_KIND], text=True).split()
    assert not {"aiohttp", "opentelemetry", "trialyard.llm", "trialyard.runner.episode"} & set(modules)


def test_an_agent_whose_plugin_is_gone_keeps_its_keys_and_cannot_run():
    stored = {"name": "a", "kind": "gone", "facts": {}, "depth": [1, {"x": None}]}
    agent = PlannedAgent.model_validate_json(json.dumps({"name": "a", "spec": stored}))
    assert agent.model_dump(mode="json")["spec"] == stored
    with pytest.raises(InputError, match="plugin for its kind, 'gone'"):
        runnable(agent)


def test_a_misspelt_model_api_is_refused_at_its_line(tmp_path):
    file = "command: run\nendpoint:\n  base_url: http://a.test\n  kind: antropic\n  model: m\n"
    with pytest.raises(InputError, match=r"a.yaml:4: unknown model API 'antropic'; did you mean 'anthropic'"):
        planned(tmp_path, agent=write(tmp_path, {"a.yaml": file}) / "a.yaml")


@pytest.mark.slow
def test_a_plugins_model_api_is_a_kind_of_agent_and_of_endpoint(tmp_path):
    paths = [str(write(tmp_path / "site", GATEWAY)), os.path.dirname(os.path.dirname(__file__))]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "KEY": "FAKEvalue0123456"}
    with model_server(lambda _: says("Hi.")) as server:
        printed = subprocess.check_output([sys.executable, "-c", ONE_ATTEMPT, tmp_path, server.url], env=env)
    answer, plan = json.loads(printed)
    keys = [request["headers"]["x-gateway-key"] for request in server.requests]
    assert (answer, server.paths, keys) == ("Hi.", {"/v1/generate"}, ["FAKEvalue0123456"] * 3)
    assert plan["plugins"] == [
        {"group": "trialyard.model_apis", "kind": "gateway", "package": "gateway", "version": "2"}
    ]
    assert PlannedAgent.model_validate(plan["agents"][0]).requirements.endpoint.model == "m"
