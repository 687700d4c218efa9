"""Forgiving access to JSON that other programs wrote."""

import pytest

from trialyard.core import json


@pytest.mark.parametrize(
    ("value", "read"),
    [
        (' {"a": NaN}', {"a": None}),
        ('["cut \\ud83d", "\\ud83d\\ude00"]', ["cut ?", "\U0001f600"]),
        ("[not JSON", "[not JSON"),
        ("42", "42"),
    ],
)
def test_a_text_is_parsed_only_where_it_spells_an_object_or_a_list(value, read):
    assert json.parsed(value) == read


def test_a_value_of_the_wrong_shape_gives_the_nearest_of_the_right_one():
    assert [json.mapping(value) for value in ({"a": 1}, [1])] == [{"a": 1}, {}]
    assert [json.objects(value) for value in (None, {"a": 1}, [1, {}])] == [[], [{"a": 1}], [{}]]
    assert [json.text(value) for value in (None, "a", ["값"])] == ["", "a", '["값"]']


def test_null_is_no_value_and_zero_is_one():
    source = {"a": None, "b": 0, "c": 1}
    assert (json.first(source, "x", "a", "b", "c"), json.first(source, "a")) == (0, None)
    assert json.present(source) == {"b": 0, "c": 1}


@pytest.mark.parametrize(
    "time",
    [1767225600, 1767225600000, "1767225600000000000", "2026-01-01T00:00:00", "2026-01-01T09:00:00+09:00"],
)
def test_a_time_is_read_in_any_unit_and_as_utc_where_it_has_no_zone(time):
    assert json.moment(time) == 1767225600


@pytest.mark.parametrize("value", [None, True, "soon", {}])
def test_what_is_no_time_or_number_is_unknown(value):
    assert (json.moment(value), json.number(value)) == (None, None)
