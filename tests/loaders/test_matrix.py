import pytest

from trialyard.core.errors import InputError
from trialyard.loaders.agent_file import read_agent_file, read_agent_files

HEAD = "base_url: http://a/v1\nsampling: {top_p: 0.9}\nmatrix:\n"


def read(tmp_path, matrix, reader=read_agent_files):
    (tmp_path / "m.yaml").write_text(HEAD + matrix)
    return reader(tmp_path / "m.yaml")


def test_every_combination_is_an_agent_and_keeps_the_other_settings(tmp_path):
    agents = read(tmp_path, "  model: [small, 3.10]\n  sampling.temperature: [0, 0.7]\n")
    assert [(a.name, a.model, a.sampling.temperature, a.sampling.top_p) for a in agents] == [
        ("m/small/temperature=0", "small", 0, 0.9),
        ("m/small/temperature=0.7", "small", 0.7, 0.9),
        ("m/3.10/temperature=0", "3.10", 0, 0.9),
        ("m/3.10/temperature=0.7", "3.10", 0.7, 0.9),
    ]


def test_named_sets_change_settings_together(tmp_path):
    agents = read(
        tmp_path, "  server:\n    ours: {model: x}\n    theirs: {model: y, kind: anthropic, base_url: 'http://b'}\n"
    )
    assert [(a.name, a.kind, a.base_url) for a in agents] == [
        ("m/ours", "openai", ("http://a/v1",)),
        ("m/theirs", "anthropic", ("http://b",)),
    ]


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        ("  model: [a]\n  sampling.temprature: [1]\n", "m.yaml:5: unknown key 'temprature'"),
        ("  model: []\n", "m.yaml:4: matrix: model must be a list"),
        (f"  model: {list(range(201))}\n", "from 1 to 200 agents"),
        ("  model: [a, b]\n", "makes 2 agents, and one is wanted"),
    ],
)
def test_a_bad_one_is_refused_at_its_line(tmp_path, matrix, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, matrix, read_agent_file)
