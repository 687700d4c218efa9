"""Figures and lists in sentences."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trialyard.core import text
from trialyard.core.excerpts import excerpt


def test_a_list_that_is_cut_says_how_much_is_left_out():
    assert text.join_some(list("abc")) == "a, b, c"
    assert text.join_some(list("abcd"), 2) == "a, b and 2 more"
    assert text.join_some(list("abc"), 2, "; ") == "a; b; and 1 more"
    assert text.first_lines(["a"] * 1201, 1, "retry") == ["a", "and 1,200 more retries"]
    assert text.indented_list(["a", "b"], 1, "task") == "\n  a\n  and 1 more task"
    assert text.indented_list(["a"], 1) == "\n  a"
    assert [text.first_of("a", total) for total in (1, 3)] == ["a", "a (and 2 more)"]


@given(st.floats(1e-9, 1 - 1e-9))
def test_a_share_is_never_rounded_to_all_or_to_none(share):
    assert text.percent(share) not in ("0%", "100%")


@pytest.mark.parametrize(("value", "written"), [(None, "-"), (1234.5, "1,234"), (0.00001234, "0.0000123"), (2, "2")])
def test_an_amount_has_about_three_figures_and_no_exponent(value, written):
    assert text.amount(value) == written


def test_a_period_gives_what_its_ends_share_once():
    assert text.period(0, 0) == "1970-01-01 00:00:00 UTC"
    assert text.period(0, 60) == "1970-01-01 00:00:00 to 00:01:00 UTC"
    assert text.period(0, 86_400) == "1970-01-01 00:00:00 to 1970-01-02 00:00:00 UTC"


@given(st.integers(10, 90))
def test_an_excerpt_never_holds_part_of_a_word(chars):
    head, _, tail = excerpt("secret " * 20, chars).partition("[")
    assert {*head.split(), *tail.partition("]")[2].split()} <= {"secret"}
    assert "characters left out" in tail
