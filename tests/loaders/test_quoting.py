"""A quoted value comes back whole from a real `sh` and a real SQLite, wherever it stood."""

import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from trialyard.loaders.quoting import in_pattern, in_shell, in_sql

PIECES = [*"'\"`\\$(){}[]*?;&|<>#~!=-% \t\n.a1é가", "$(echo no)", "`echo no`", "$HOME", "--", "/*", "*/", "''", "$$"]
VALUES = st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(
    st.characters(codec="utf-8", exclude_characters="\0"), max_size=8
)

# Commands that hold a quote, a bracket or a comment, and print nothing.
SHELL_BEFORE = [
    ": 'it\"s'; ",
    ': "it\'s"; ',
    ": \\'; ",
    ": a#'\n'; ",
    ": a\\ #'\n'; ",
    "# it's\n",
    '( : ")" ); ',
    "( : )#it's\n",
    ": $(:)#'\n'; ",
    ': "$(: "\'")" ${v}; ',
    ": \\\n; ",
    "case a in a) : ;; esac; ",
]
# Where the value stands, and what is printed around it.
SHELL_PLACES = [
    ("printf %s @", "@"),
    ("printf %s a@b", "a@b"),
    ("printf %s 'a @ b'", "a @ b"),
    ('printf %s "a @ b"', "a @ b"),
    ('printf %s "it\'s \\"@"', "it's \"@"),
    ('v=x; printf %s "$v@"', "x@"),
    ("v=x; printf %s $v@", "x@"),
    ('v=@; printf %s "$v"', "@"),
    ('printf %s "$(printf %s. @)"', "@."),
    ('printf %s "$(printf %s "@.")"', "@."),
    ("printf %s \"$( (:); printf %s '@.')\"", "@."),
    ('printf %s "$(printf a)@"', "a@"),
]


def sh(command, folder):
    return subprocess.run(["sh", "-c", command], cwd=folder, capture_output=True, check=True).stdout.decode()


@settings(max_examples=250)
@given(st.lists(st.sampled_from(SHELL_BEFORE), max_size=3), st.sampled_from(SHELL_PLACES), VALUES)
def test_a_value_reaches_a_command_as_it_is(tmp_path, earlier, place, value):
    before, after = ("".join(earlier) + place[0]).split("@")
    assert sh(before + in_shell(before, value) + after, tmp_path) == place[1].replace("@", value)


@pytest.mark.parametrize(
    "before",
    ["cat <<E\n", "echo `echo ", "echo $((1 + ", "echo ${v:-", "echo \\", "echo $", "# ", 'echo "$(case a in a) echo '],
)
def test_where_no_quoting_is_safe_in_a_command_the_value_is_refused(before):
    with pytest.raises(ValueError, match="cannot be quoted"):
        in_shell(before, "$(echo no)")


@pytest.mark.parametrize("quote", [in_shell, in_sql])
def test_a_value_with_a_nul_is_refused(quote):
    with pytest.raises(ValueError, match="NUL"):
        quote("", "a\0b")


SQL_BEFORE = ["'it''s', ", "'--', ", '1 AS "it\'s", ', "/* it's */ ", "-- it's\n", "'\\', ", "'$$', ", "1 AS [a], "]
SQL_PLACES = [("'@'", "@"), ("'a @ b'", "a @ b"), ("'it''s @'", "it's @"), ("'\"@'", '"@'), ("'' || @", "@")]


def query(text):
    with closing(sqlite3.connect(":memory:")) as database:
        cursor = database.execute(text)
        return cursor.description[-1][0], cursor.fetchone()[-1]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(SQL_BEFORE), max_size=3), st.sampled_from(SQL_PLACES), VALUES)
@example([], SQL_PLACES[-1], "123456789012345678901234567890")
@example([], SQL_PLACES[-1], "12345678901234567.89")
def test_a_value_reaches_a_query_as_it_is(earlier, place, value):
    assume(not re.fullmatch(r"-?[0-9]+\.[0-9]*0|-0", value))  # a bare number keeps its value, not its spelling
    before, after = ("SELECT " + "".join(earlier) + place[0]).split("@")
    assert query(before + in_sql(before, value) + after)[1] == place[1].replace("@", value)


@given(VALUES)
def test_a_value_may_be_part_of_a_name(value):
    before = 'SELECT 1 AS "a'
    assert query(before + in_sql(before, value) + '"')[0] == "a" + value


@given(st.integers(-(2**62), 2**62))
def test_a_number_stays_a_number_even_after_a_minus(number):
    assert query("SELECT 1-" + in_sql("SELECT 1-", str(number)))[1] == 1 - number


@pytest.mark.parametrize("before", ["-- ", "/* ", "SELECT `", "SELECT [", "SELECT $$", "SELECT $a$ '", "SELECT E'"])
def test_where_no_quoting_is_safe_in_a_query_the_value_is_refused(before):
    with pytest.raises(ValueError, match="cannot be quoted"):
        in_sql(before, "] $$ $a$ \\' */")


def test_the_body_of_a_postgresql_function_is_quoted_as_a_query():
    assert [in_sql(f"DO $$ BEGIN PERFORM {start}", "it's") for start in ("", "'")] == ["'it''s'", "it''s"]


@given(VALUES)
def test_a_value_matches_itself_in_a_pattern(value):
    assert re.fullmatch(in_pattern("", value), value)
