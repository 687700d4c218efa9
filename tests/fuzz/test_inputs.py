"""Replays the fuzzer's seeds, and each input on which it once found a fault."""

from pathlib import Path

import pytest
from fuzz.targets import TARGETS

INPUTS = sorted(Path(__file__).with_name("inputs").glob("*/*"))


@pytest.mark.parametrize("path", INPUTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_reader_reads_an_input_or_refuses_it_by_name(path, tmp_path):
    TARGETS[path.parent.name](path.read_bytes(), tmp_path)


def test_every_reader_has_inputs():
    assert {path.parent.name for path in INPUTS} == set(TARGETS)
