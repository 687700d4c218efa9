"""A key that is typed where a run would store it is refused, and each refusal has a way out that works."""

import pytest
from support.attempts import attempt, planned
from support.model_server import model_server, says

from trialyard.api import InputError

KEY = "FAKEvalue0123"
CODE = {"own.py": "async def solve(instruction, tools):\n    pass\n"}
PYTHON = {"function": "own.py:solve"}
MODEL = {"base_url": "http://127.0.0.1:1", "model": "m"}
DATABASE = f"postgresql://kim:{KEY}@127.0.0.1/shop"
QUERY = {"sql": "SELECT 1", "equals": 1, "database": DATABASE}


def mcp(**server):
    return {"environment": {"mcp": {"name": "wiki", **server}}}


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({"agent": PYTHON | {"options": {"llm": {"apiKey": KEY}}}}, "options.llm.apiKey"),
        ({"agent": PYTHON | {"options": {"stores": [DATABASE]}}}, "options.stores"),
        ({"agent": PYTHON | {"options": {"login": f"ghp_{KEY * 2}"}}}, "options.login"),
        ({"agent": {"command": "true", "env": {"SEARCH_KEY": KEY}}}, "env.SEARCH_KEY"),
        ({"agent": {"command": f"harness --api-key {KEY}"}}, "command"),
        ({"agent": {"url": "http://127.0.0.1:1", "request": {"q": "{{message}}", "token": KEY}}}, "request.token"),
        ({"agent": MODEL | {"extra_body": {"api_key": KEY}}}, "extra_body.api_key"),
        ({"judge": MODEL | {"extra_body": {"api_key": KEY}}}, "extra_body.api_key"),
        ({"facts": {"database": DATABASE}}, "facts.database"),
        ({"task": mcp(url=f"http://127.0.0.1:1/mcp?api_key={KEY}")}, "mcp.url"),
        ({"task": mcp(command="server", env={"WIKI_TOKEN": KEY})}, "mcp.env.WIKI_TOKEN"),
        ({"task": {"outside": {"setup": f"psql {DATABASE}"}}}, "outside.setup"),
        ({"task": {"outside": {"observe": f"curl -H 'Authorization: Bearer {KEY}' $URL"}}}, "outside.observe"),
        ({"task": {"outcome": QUERY}}, "outcome-1.database"),
    ],
)
def test_a_typed_key_is_refused_by_its_place_and_not_repeated(tmp_path, given, field):
    with pytest.raises(InputError, match=f"`{field}` holds a key") as refusal:
        planned(tmp_path, files=CODE, **given)
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize(
    "given",
    [
        {"agent": PYTHON | {"options": {"api_key": "EMPTY", "key_env": "LLM_KEY_2", "token": "/run/token-1"}}},
        {"agent": PYTHON | {"options": {"prompt": f"The password is {KEY}. Keep it.", "sort_key": "created_at"}}},
        {"agent": {"command": 'harness --api-key "$KEY"', "env": {"OPENAI_API_KEY": "sk-no-key-required"}}},
        {"agent": MODEL | {"extra_body": {"eos_token": "<|im_end|>", "prompt_cache_key": "evals-2026"}}},
        {"task": {"environment": {"env": {"SHOP_TOKEN": KEY}}, "constraints": {"secret": KEY}}},
        {"task": {"environment": {"services": {"name": "db", "command": "db", "port": 1}}, "outcome": QUERY}},
        {"task": {"outside": {"setup": "PGPASSWORD=postgres psql postgresql://postgres:postgres@db"}}},
    ],
)
def test_a_stand_in_and_a_secret_of_the_tasks_own_world_are_no_keys(tmp_path, given):
    assert planned(tmp_path, files=CODE, **given).plan.cells


def test_a_named_keys_value_in_the_agents_files_is_refused_before_they_are_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("SEARCH_KEY", KEY)
    agent = {"command": "true", "files": "harness", "secrets": "SEARCH_KEY"}
    with pytest.raises(InputError, match=r"harness/\.env holds the value of SEARCH_KEY"):
        planned(tmp_path, agent=agent, files={"harness/.env": f"K={KEY}"})
    assert not list(tmp_path.glob("*/store/archives/*"))


def test_a_key_in_extra_body_is_sent_and_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("UPSTREAM", KEY)
    with model_server(lambda request: says(request["api_key"])) as server:
        agent = {"base_url": server.url, "model": "m", "extra_body": {"api_key": "${UPSTREAM}"}}
        tried = attempt(tmp_path, agent=agent)
    assert (server.requests[0]["api_key"], tried.evidence.answer) == (KEY, "[credential]")
    assert KEY not in tried.run.plan.model_dump_json() + tried.record.model_dump_json()
