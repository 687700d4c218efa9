"""A cell gives the value that its writer meant, or a refusal where it could mean two things."""

from datetime import UTC, datetime

import pytest

from trialyard.adapters.csv import values

NOON = datetime(2026, 2, 3, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "pass_at", "verdict"),
    [("TRUE", None, "pass"), ("0.0", None, "fail"), ("#N/A", None, "undetermined"), ("0,5", 0.5, "pass")],
)
def test_verdicts(text, pass_at, verdict):
    assert values.verdict(text, pass_at) == verdict


@pytest.mark.parametrize(
    ("read", "text", "decimal_comma", "number"),
    [
        (values.amount, "$1,234.5", False, 1234.5),
        (values.amount, "1.234,5 €", True, 1234.5),
        (values.amount, "1,234", True, 1.234),
        (values.count, "1,234", False, 1234),
        (values.count, "12.000", False, 12),
        (values.count, "12.000", True, 12_000),
    ],
)
def test_numbers(read, text, decimal_comma, number):
    assert read(text, decimal_comma) == number


@pytest.mark.parametrize(
    ("text", "day_first"),
    [
        ("2026-02-03T21:00:00+09:00", None),
        ("2026/02/03 12:00", True),
        ("03.02.2026 12:00", None),
        ("03/02/2026 12:00", True),
        ("2/3/2026 12:00 PM", False),
        (str(int(NOON * 1000)), None),
        ("46056.5", None),
    ],
)
def test_times(text, day_first):
    assert values.moment(text, day_first, days=values.is_day_number(text)) == NOON


@pytest.mark.parametrize(
    ("read", "words"),
    [
        (lambda: values.verdict("0.5", None), "--pass-at"),
        (lambda: values.verdict("maybe", None), "not true/false"),
        (lambda: values.amount("1,234", False), "could be 1234 or 1.234"),
        (lambda: values.amount("-1", False), "0 or more"),
        (lambda: values.count("1.5", False), "not a whole number"),
        (lambda: values.moment("03/02/2026", None, days=False), "--day-first or --month-first"),
        (lambda: values.moment("3 Feb 2026 12:00 CST", None, days=False), "is not a time"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(read, words):
    with pytest.raises(ValueError, match=words):
        read()
