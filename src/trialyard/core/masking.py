"""Hides secrets and personal data in what is shown or exported. Verdicts are reached before this."""

import base64
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import cast
from urllib.parse import quote, quote_plus, unquote

from trialyard.core.secret_shapes import KEY, NAMED_VALUE, NAMES_A_SECRET, SENSITIVE, is_sensitive

MIN_CREDENTIAL_CHARS = 6
CREDENTIAL_LABEL = "[credential]"
LABEL = re.compile(r"\[(?:credential|masked|secret|key|token|email|resident|card|phone)\]")
"""What a mask leaves where it hid something."""

_SECRET_LABEL = "[secret]"
_PIECE_CHARS = 16
"""So much of a long key's start or end is known for it, where an error's text or a tool's output was cut."""
_LONG_KEY = re.compile(r"[\w.+/=-]{24,}", re.ASCII)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^\s:/@]*:([^\s/]+)@|password=([^\s&;]+)", re.IGNORECASE)


class Mask:
    """Replaces the built-in kinds, the user's `patterns` and the given `credentials` with a label."""

    def __init__(self, patterns: Iterable[str] = (), credentials: Iterable[str] = ()) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]
        values = {part for credential in credentials for part in _secret_parts(credential)}
        self._long_keys = sorted(filter(_LONG_KEY.fullmatch, values))
        spellings = {spelling for value in values for spelling in _spellings(value)}
        self.credential_spellings = sorted(spellings, key=lambda spelling: (-len(spelling), spelling))
        """Each way in which a credential may be written, the longest first."""

    def __call__(self, text: str) -> str:
        """The text with everything sensitive masked."""
        text = self.without_credentials(text)
        for pattern in self._patterns:
            text = pattern.sub(lambda match: "[masked]" if match[0] else "", text)
        return SENSITIVE.sub(_label, NAMED_VALUE.sub(_without_value, text))

    def without_credentials(self, text: str) -> str:
        """The text as exact evidence may hold it."""
        for spelling in self.credential_spellings:
            text = text.replace(spelling, CREDENTIAL_LABEL)
        for key in self._long_keys:
            if key[:_PIECE_CHARS] in text:
                text = _without_starts(text, key, CREDENTIAL_LABEL)
            if key[-_PIECE_CHARS:] in text:
                text = _without_starts(text[::-1], key[::-1], CREDENTIAL_LABEL[::-1])[::-1]
        return text


def without_keys(text: str) -> str:
    """The text with keys and passwords masked and all else as it was, for a message that quotes the user's input."""

    def hide(match: re.Match[str]) -> str:
        masked = _without_value(match)
        is_our_own_colon = masked.endswith(f": {_SECRET_LABEL}")  # as in "task 'rotate-token': checks/ is missing"
        return match[0] if is_our_own_colon else masked

    return KEY.sub("[key]", NAMED_VALUE.sub(hide, text))


def mask_field(name: str, text: str, mask: Callable[[str], str]) -> str:
    """Masks the value of an argument, a column or an attribute, which may be known for a secret by its name alone."""
    if NAMES_A_SECRET.search(name[-40:]) and _SECRET_LABEL not in text:
        pair = f"{name}: {json.dumps(text, ensure_ascii=False)}"
        if _SECRET_LABEL in mask(pair):
            return _SECRET_LABEL
    return mask(text)


def _secret_parts(credential: str) -> Iterator[str]:
    """The value as clients send it, and the password in it if it is a database's address."""
    value = credential.strip()
    if len(value) >= MIN_CREDENTIAL_CHARS:
        yield value
    for found in _PASSWORD_IN_ADDRESS.finditer(value):
        password = unquote(found[1] or found[2])
        is_a_word = password.isalpha() and password.islower() and len(password) < 12  # as `postgres` is
        if len(password) >= MIN_CREDENTIAL_CHARS and not is_a_word:
            yield password


def _spellings(value: str) -> Iterator[str]:
    """The value itself, and as it stands in an address, in JSON and in base64."""
    data = os.fsencode(value)
    yield from (value, quote(data), quote(data, safe=""), quote_plus(data))
    yield quote(data, safe="/:@?!$'()*,")  # aiohttp undoes the escapes that a query does not need
    yield from (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
    for skipped in range(3):  # three bytes make four signs, so the signs depend on where the value starts
        whole = data[skipped:][: (len(data) - skipped) // 3 * 3]
        if len(whole) >= 9:
            yield base64.b64encode(whole).decode()


def _without_starts(text: str, key: str, label: str) -> str:
    first, *others = text.split(key[:_PIECE_CHARS])
    rest = key[_PIECE_CHARS:]
    shared = [len(os.path.commonprefix([part, rest])) for part in others]  # noqa: RUF071 - these are not paths
    return label.join([first, *(part[length:] for part, length in zip(others, shared, strict=True))])


def _without_value(match: re.Match[str]) -> str:
    return next(filter(None, match.groups())) + _SECRET_LABEL


def _label(match: re.Match[str]) -> str:
    return f"[{match.lastgroup}]" if is_sensitive(match) else match[0]


def map_text(value: object, change: Callable[[str], str]) -> object:
    """Nested lists and dicts with `change` applied to every string value."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in cast(dict[object, object], value).items()}
    if isinstance(value, list | tuple):
        return [map_text(item, change) for item in cast(list[object], value)]
    return value


def printable(text: str) -> str:
    """Text that cannot steer a terminal: control characters other than newline and tab are spelt out."""
    controls = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
    return re.sub(controls, lambda match: ascii(match[0])[1:-1], text)
