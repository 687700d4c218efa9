"""Which checks can still be decided on evidence that was stored masked, or as hashes."""

import pytest
from support.grading import agent, call, verdict

from trialyard.core.evidence import Change
from trialyard.core.masking import Mask
from trialyard.core.probes import Observation, QueryResult

MASKED = Mask()("kim@example.test")
TABLE = QueryResult(columns=("a",), rows=(("x",),))
SEEN = [Observation(text="x", exit_code=0, table=TABLE, tables={"t": TABLE})]

READS_NO_TEXT = [
    "command: 'true'",
    "file: a",
    "called: pay",
    "never: delete",
    "only: [pay]",
    "order: [pay, delete]",
    "start: pay",
    "recovers: pay",
    "budget: {calls: 1}",
]
READS_THE_TRANSCRIPT = [
    "called: pay, args: {to: x}",
    "never: pay, result: {contains: y}",
    "order: [{said: x}, pay]",
    "start: {tool: pay, args: {to: x}}",
    "said: x",
    "avoid: redundant_calls",
    "secret: hunter2",
]
READS_OTHER_TEXT = [
    "command: 'true', output: x",
    "file: a, contains: x",
    "sql: SELECT a FROM t, database: a.db, equals: x",
    "unchanged_files: a",
    "unchanged_rows: a.db",
    "answer: x",
    "oracle: echo x",
]


def verdict_when_kept(kept, check, *more):
    transcript = agent("x"), call("pay", to="x"), *more
    return verdict(check, *transcript, answer="x", seen=SEEN, seen_before=SEEN, changes=(), kept=kept)


@pytest.mark.parametrize("check", READS_NO_TEXT)
def test_a_check_that_reads_no_text_is_decided_on_hashes(check):
    assert verdict_when_kept("hashes", check) == "pass"


@pytest.mark.parametrize("check", READS_THE_TRANSCRIPT + READS_OTHER_TEXT)
def test_a_check_that_reads_text_is_undetermined_on_hashes(check):
    assert verdict_when_kept("masked", check) == "pass"
    assert verdict_when_kept("hashes", check) == "undetermined"


@pytest.mark.parametrize("check", READS_THE_TRANSCRIPT + READS_OTHER_TEXT)
def test_masking_matters_only_in_the_part_that_a_check_reads(check):
    expected = "undetermined" if check in READS_THE_TRANSCRIPT else "pass"
    assert verdict_when_kept("masked", check, agent(MASKED)) == expected


def test_a_masked_path_leaves_a_rule_on_changes_undetermined():
    changes = [Change(path=MASKED, change="added")]
    assert verdict("unchanged_files: a", changes=changes, kept="masked") == "undetermined"


def test_a_failed_command_is_undetermined_on_hashes_since_it_may_be_broken():
    failed = [Observation(text="x", exit_code=1)]
    assert verdict("command: 'false'", seen=failed, kept="masked") == "fail"
    assert verdict("command: 'false'", seen=failed, kept="hashes") == "undetermined"
