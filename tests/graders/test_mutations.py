"""`validate` tries the checks on variants of the reference's answer."""

import asyncio

import pytest
from support.grading import grade, task_of

from trialyard.core.evidence import Evidence
from trialyard.graders.mutations import mutation_faults, typographic

ANSWER = "On 2026-03-14, TRAVEL-2026 allows 3 nights for 405,000 won.\nRESULT: 405,000 won"


def faults(checks, folder=None):
    assert grade(f"outcome: [{checks}]", answer=ANSWER, folder=folder).verdict in ("pass", "review")
    return asyncio.run(mutation_faults(task_of(f"outcome: [{checks}]"), folder, Evidence(answer=ANSWER)))


@pytest.mark.parametrize(
    "checks",
    [
        "{answer: {field: RESULT, number: 405000}}",
        "{answer: {number: 405000, tolerance: 5000}}",
        "{answer: {pattern: 'RESULT\\W*:(.+)', number: 405000}}",
        "{answer: {contains: ['405,000', '2026-03-14'], word: [TRAVEL-2026, '3']}}",
        "{answer: {pattern: 'RESULT: [0-9]'}}",
        "{answer: {pattern: 'RESULT: 405,000'}}, {judge: The answer gives one amount.}",
    ],
)
def test_checks_that_read_what_is_stated_have_no_fault(checks):
    assert faults(checks) == []


def test_a_check_that_passes_a_hedge_is_named():
    (fault,) = faults("{answer: {word: nights}}, {name: amount, answer: {pattern: 'RESULT: 405,000'}}")
    assert "'405000 or 1215007' for 405000; in amount," in fault


def test_a_python_check_must_read_through_typography(tmp_path):
    (tmp_path / "c.py").write_text(
        "from trialyard.api import normalise\n"
        "def raw(evidence): return 'TRAVEL-2026' in evidence.answer\n"
        "def plain(evidence): return 'TRAVEL-2026' in normalise(evidence.answer)\n"
    )
    task = task_of("outcome: [{name: plain, python: 'c.py:plain'}, {name: raw, python: 'c.py:raw'}]")
    (fault,) = asyncio.run(mutation_faults(task, tmp_path, Evidence(answer="See TRAVEL-2026.")))
    assert "has U+2011, as models write: raw: " in fault and "more)" not in fault


def test_code_and_json_keep_their_spelling():
    assert typographic("It's -5 in A-1: `ls a-b`") == "It\u2019s \u22125\u202fin A\u20111: `ls a-b`"
    assert typographic('["A-1", -5]') == '["A-1", -5]'
