"""`${VARIABLE}` in agent files."""

import pytest

from trialyard.core import variables
from trialyard.core.errors import InputError
from trialyard.core.inherited_keys import inherited_keys


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("SET", " a&b \n")
    monkeypatch.delenv("UNSET", raising=False)


def test_a_variable_gives_its_value_or_its_default_and_a_second_dollar_the_text_itself():
    assert variables.substitute("${SET} ${SET:-x} ${UNSET:-x} ${UNSET:-}|$${SET}") == "a&b a&b x |${SET}"
    assert variables.substitute("${UNSET}", unset_is_text=True) == "${UNSET}"
    with pytest.raises(InputError, match="set the variable UNSET"):
        variables.substitute("${UNSET}")


def test_a_value_adds_nothing_to_a_query_or_to_the_headers(monkeypatch):
    assert variables.resolve_address("http://a.internal/?key=${SET}") == "http://a.internal/?key=a%26b"
    assert variables.resolve_headers({"Key": "${SET}"}) == {"Key": "a&b"}
    monkeypatch.setenv("SET", "a\r\nOther: b")
    with pytest.raises(InputError, match="the header Key must be one line"):
        variables.resolve_headers({"Key": "${SET}"})


def test_only_a_whole_value_of_a_body_is_a_variable():
    body = {"keys": ["${SET}", 1], "prompt": "Print ${UNSET}"}
    assert variables.body_variables(body) == ["SET"]
    assert variables.resolve_body(body) == {"keys": ["a&b", 1], "prompt": "Print ${UNSET}"}


def test_an_inherited_key_is_known_by_its_name_or_its_shape(monkeypatch):
    keys = {"SHOP_TOKEN": "FAKE0123456789", "OTHER": "sk-" + "FAKE" * 5, "DATABASE": "postgresql://a:FAKE@db"}
    plain = {"SSH_KEY": "/home/kim/.ssh/id_ed25519", "USE_TOKEN": "true"}
    for name, value in (keys | plain).items():
        monkeypatch.setenv(name, value)
    assert set(inherited_keys()) & {*keys, *plain} == set(keys)
