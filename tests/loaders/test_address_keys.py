"""A key in an address is refused, whatever it is called, and works as a variable."""

import pytest
from support.attempts import attempt, planned
from support.model_server import model_server, says

from trialyard.core.errors import InputError
from trialyard.loaders.address_keys import refuse_key_in_address

KEY = "Zq8vK2mXw9Lp4Rt7Yb3Nc6Hd1Fg5Js0A"
HEX = "9f86d081884c7d659a2feaa0c55ad015"


@pytest.mark.parametrize(
    ("task", "agent"),
    [
        ({}, {"url": f"http://a.test/api/c?code={KEY}=="}),
        ({}, {"url": f"http://a.test/bot123456789:AA{KEY}x/send"}),
        ({}, {"base_url": f"http://a.test/{KEY}/v1", "model": "m"}),
        ({}, {"base_url": f"http://a.test/{HEX}/v1", "model": "m"}),
        ({"environment": {"mcp": [{"name": "s", "url": f"http://a.test/s/{KEY.lower()}/mcp"}]}}, "noop"),
    ],
)
def test_a_key_in_an_address_is_refused_and_not_repeated(tmp_path, task, agent):
    with pytest.raises(InputError, match="holds a key") as refused:
        planned(tmp_path, task, agent=agent)
    assert KEY.lower() not in str(refused.value).lower() and HEX not in str(refused.value)


@pytest.mark.parametrize(
    "path",
    [
        f"client/v4/accounts/{HEX}/ai/v1",
        f"v1/{HEX}/my-gateway/openai",
        f"chat?project_id={HEX}",
        "agents/123e4567-e89b-12d3-a456-426614174000/chat",
        "models/Meta-Llama-3.1-70B-Instruct-Turbo/v1?api-version=2024-10-21",
        "CustomerSupportAgentV2Production/chat",
        "endpoints/12345678901234567890123",
    ],
)
def test_names_and_public_ids_are_no_keys(path):
    assert refuse_key_in_address(f"https://a.test/{path}", "agent") is None


def test_a_key_in_a_path_is_sent_from_its_variable_and_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("TENANT", KEY)
    with model_server(lambda _: says("Hi.")) as server:
        tried = attempt(tmp_path, agent={"base_url": server.url + "/${TENANT}", "model": "m"})
    assert server.paths == {f"/v1/{KEY}/chat/completions"}
    assert KEY not in tried.run.plan.model_dump_json() + tried.record.model_dump_json()
