import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trialyard.core.errors import InputError
from trialyard.loaders.yaml import Document, plain_scalar


def read(folder, text):
    (folder / "a.yaml").write_text(text)
    return Document.read(folder / "a.yaml")


def doubling(first, step):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {step.replace('@', f'*a{n}')}\n" for n in range(39))


@pytest.mark.parametrize(
    "text",
    [
        doubling("{k: v}", "{<<: @, <<: @}"),
        doubling("{}", "{<<: [@, @]}"),
        f"a: &a {'x' * 20_000}\nb: &b [{'*a, ' * 100}]\nc: [{'*b, ' * 100}]",
        f"a: &a\n  ? {'x' * 20_000}\n  : 1\nb: &b [{'*a, ' * 100}]\nc: [{'*b, ' * 100}]",
        "a: &a {<<: *a}",
        "a: &a [*a]",
        "[" * 300 + "x, " * 300_000,
        "a: " + "x" * (1 << 20),
    ],
    ids=["merges", "lists of merges", "text", "keys", "merges itself", "holds itself", "deep", "large"],
)
def test_a_file_that_multiplies_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"a\.yaml.*(over the limit|merges itself)"):
        read(tmp_path, text)


def test_own_keys_outrank_merged_ones_and_the_first_of_a_list_the_rest(tmp_path):
    document = read(tmp_path, "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 3\n  <<: [*a, *b]\nd: {'<<': *a}\n")
    assert document.data["c"] == {"x": 3, "y": 1, "z": 2}
    assert [document.lines["c", key] for key in "xyz"] == [4, 1, 2]
    assert document.data["d"] == {"<<": {"x": 1, "y": 1}}


@pytest.mark.parametrize("text", ['a: "\\UFFFFFFFF"', f"%YAML 1.{'1' * 5000}\n---\na: 1", "<<: 3"], ids=range(3))
def test_what_is_not_yaml_is_refused_with_its_line(tmp_path, text):
    with pytest.raises(InputError, match=r"a\.yaml:1: "):
        read(tmp_path, text)


@pytest.mark.parametrize("text", ["12345678901234567.89", "12e345", "1e-999", "1e" + "9" * 30, "010"])
def test_a_number_that_would_lose_digits_stays_text(text):
    assert plain_scalar(text) == text


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=9), inner), max_leaves=9))
def test_json_reads_as_itself(tmp_path, data):
    assert read(tmp_path, json.dumps({"a": data})).data == {"a": data}
