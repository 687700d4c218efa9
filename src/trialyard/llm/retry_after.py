"""How long a server asks us to wait, in each of the forms that servers use."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from trialyard.core.json import moment, number

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h)")
_IN_WORDS = re.compile(r"(?:try again|retry) (?:in|after) ((?:\d{1,9}(?:\.\d+)? ?(?:ms|s|m|h))+)", re.IGNORECASE)
_EPOCH_SECONDS = 1e9


def retry_after_seconds(headers: Mapping[str, str], words: str) -> float:
    """The wait that a response's headers or its message ask for, or 0. `headers` ignores letter case."""
    milliseconds = number(headers.get("retry-after-ms", "").strip())
    if milliseconds is not None:
        return milliseconds / 1000
    value = headers.get("retry-after", "").strip()
    if value:
        return max(_header_seconds(value, headers.get("date", "")), 0)
    found = _IN_WORDS.search(words)
    return _duration(found[1].lower()) if found else 0


def _header_seconds(value: str, date: str) -> float:
    """A date is measured from the server's own clock, which may differ from ours."""
    seconds = number(value)
    if seconds is not None and seconds < _EPOCH_SECONDS:
        return seconds
    until = moment(value) or _http_date(value)
    if until:
        return until - (_http_date(date) or time.time())
    return _duration(value)


def _http_date(value: str) -> float | None:
    try:
        return moment(parsedate_to_datetime(value).isoformat())
    except (ValueError, OverflowError):
        return None


def _duration(value: str) -> float:
    return sum(float(amount) * _SECONDS[unit] for amount, unit in _DURATION.findall(value))
