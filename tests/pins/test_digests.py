"""Stored evidence is keyed by the digests of probes, and grades by those of checks. None may ever move."""

import json
from pathlib import Path

import pytest
from pins import internals

PINNED = json.loads(Path(__file__).with_name("digests.json").read_text())


@pytest.mark.parametrize("case", PINNED["cases"], ids=lambda case: next(iter(case["check"])))
def test_a_check_and_its_probes_keep_their_digests(case):
    assert internals.check_digests(case["check"], PINNED["task"]) == case["digests"]
