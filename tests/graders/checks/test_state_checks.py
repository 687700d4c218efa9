import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.grading import grade, verdict

from trialyard.core.evidence import Change
from trialyard.core.probes import Observation, QueryResult


def text(content, **more):
    return [Observation(text=content, **more)]


def rows(*cells):
    return [Observation(table=QueryResult(columns=("a", "b")[: len(cells[0]) if cells else 1], rows=cells))]


SQL = "sql: SELECT 1, database: app.db"
CSV = "file: a.csv, rows: [{region: north, total: 120}, [south, {min: 80}]]"


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        ("command: x", text("", exit_code=0), text("PASSED", exit_code=1)),
        ("command: x, output: {contains: Ran 6}", text("Ran 6 tests", exit_code=0), text("", exit_code=0)),
        ("file: a", [Observation(problem="too_large")], [Observation(problem="missing")]),
        ("file: a, exists: false", [Observation(problem="missing")], [Observation(problem="too_large")]),
        ("file: a, equals: 3", text("3\n"), text("30\n")),
        ("file: a, lacks: old", text("new"), text("OLD")),
        ("file: a, json: {n: 1, x.0.id: A}", text('\ufeff{"n": 1.0, "x": [{"id": "A"}]}'), text('{"n": 1, "x": []}')),
        ("file: a, json: {n: 1}", text('{"n": 1}'), text('{"n": true}')),
        ("file: a, json: {n: null}", text('{"n": null}'), text('{"n": 0}')),
        ("file: a, json: {.: [1, 2]}", text("[1, 2]"), text("[" * 100_000)),
        ("file: a, json: {n: {max: 1}}", text('{"n": 1e-7}'), text('{"n": NaN}')),
        (CSV, text("region,total\r\nsouth,80\r\n\r\nnorth,120.0\r\n"), text("region,total\nnorth,120\nsouth,79")),
        (f"{CSV}, ordered: true", text("region,total\nnorth,120\nsouth,80"), text("region,total\nsouth,80\nnorth,120")),
        ("file: a.tsv, rows: [[x, 1]]", text("a\tb\nx\t1"), text("a\tb\nx\t1\nx\t1")),
        ("file: a.csv, rows: []", text("a,b\n"), text("")),
        (f"{SQL}, equals: 1", rows((1,)), rows((1,), (1,))),
        (f"{SQL}, equals: 0", rows((0,)), rows((None,))),
        (f"{SQL}, rows: []", rows(), rows((1,))),
        (f"{SQL}, rows: [[{{min: 0}}], [1]]", rows((1,), (2,)), rows((2,), (2,))),
        (f"{SQL}, rows: [{{b: paid}}]", rows((1, "paid")), rows(("paid", "held"))),
    ],
)
def test_state(check, right, wrong):
    assert (verdict(check, seen=right), verdict(check, seen=wrong)) == ("pass", "fail")


@pytest.mark.parametrize("check", ["command: x", "file: a, lacks: x", f"{SQL}, rows: []", "unchanged_rows: app.db"])
@pytest.mark.parametrize("problem", ["missing", "corrupt", "timeout", "too_large", "unobserved"])
def test_what_the_agent_can_cause_fails_and_only_a_gap_of_ours_is_undetermined(check, problem):
    result = grade(f"outcome: [{{{check}}}]", seen=[Observation(problem=problem)], seen_before=[Observation(tables={})])
    assert (result.verdict, result.blame) == (
        ("undetermined", "grader") if problem == "unobserved" else ("fail", "agent")
    )


@given(st.lists(st.integers(0, 3), max_size=5), st.lists(st.integers(0, 3), max_size=5))
def test_rows_are_compared_as_multisets(wanted, found):
    passed = verdict(f"{SQL}, rows: {wanted}", seen=rows(*[(n,) for n in found])) == "pass"
    assert passed == (sorted(wanted) == sorted(found))


@pytest.mark.parametrize(
    ("path", "change", "expected"),
    [
        ("out/a/b.md", "added", "pass"),
        ("new/", "added", "pass"),
        ("app.db-wal", "added", "pass"),
        ("src/__pycache__/a.pyc", "added", "pass"),
        ("outside.md", "added", "fail"),
        (".env", "modified", "fail"),
        ("src/", "deleted", "fail"),
        ("run.sh", "mode", "fail"),
    ],
)
def test_no_other_file_changed(path, change, expected):
    assert (
        verdict("unchanged_files: '*', except: [out/, app.db]", changes=[Change(path=path, change=change)]) == expected
    )


def test_unchanged_files_needs_the_comparison_and_minds_only_what_it_names():
    assert verdict("unchanged_files: '*'") == "undetermined"
    assert verdict("unchanged_files: tests", changes=[Change(path="src/a.py", change="modified")]) == "pass"


def database(*bookings, **more):
    tables = {"bookings": QueryResult(columns=("user", "seat"), rows=bookings), "users": QueryResult(columns=("id",))}
    return [Observation(tables={name: table for name, table in (tables | more).items() if table})]


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (database(("u-2", 1), ("u-1", 2), log=QueryResult(rows=((1,),)), sqlite_sequence=QueryResult()), "pass"),
        (database(("u-2", 9)), "fail"),
        (database(("u-1", 1)), "fail"),
        (database(("u-2", 1), ("u-2", 1)), "fail"),
        (database(("u-2", 1), users=None), "fail"),
    ],
)
def test_no_other_users_row_changed(after, expected):
    check = "unchanged_rows: app.db, except: {bookings: {user: u-1}, log: any}"
    assert verdict(check, seen_before=database(("u-2", 1)), seen=after) == expected


def test_a_database_that_was_too_large_from_the_start_is_not_the_agents_fault():
    large = [Observation(problem="too_large")]
    assert verdict("unchanged_rows: app.db", seen_before=large, seen=large) == "undetermined"
