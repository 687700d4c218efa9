"""Hides secrets and personal data in what is shown or exported. Verdicts are reached before this."""

import re
from collections.abc import Callable, Iterable
from typing import cast

MIN_CREDENTIAL_CHARS = 6

# Every repeat is bounded or anchored by a look-behind, so the time is linear in the text.
_BUILT_IN = {
    "key": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[A-Za-z0-9+/=\s\\]*(?:-----END [A-Z ]{0,30}PRIVATE KEY-----)?"
    r"|(?<![\w-])(?:sk-[\w-]{16,}|(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}"
    r"|hf_\w{20,}|xox[abprs]-[\w-]{10,}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})",
    "token": r"(?<=[Bb]earer )[\w.~+/=-]{12,}",
    "email": r"(?<![\w.+%-])[\w.+%-]{1,64}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}",
    "resident": r"(?<![\d.])\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])[- ]?[1-8]\d{6}(?!\d)",
    "card": r"(?<![\d.])[2-6]\d{3}(?:[ -]?\d{4}[ -]?\d{4}[ -]?\d{4}|[ -]?\d{6}[ -]?\d{5})(?!\d)",
    "phone": r"(?<![\w.+-])(?:\+\d{1,3}[ .-]?\(?\d{1,4}\)?(?:[ .-]?\d{3,4}){2}|01[016789][ .-]?\d{3,4}[ .-]?\d{4}"
    r"|0\d{1,2}-\d{3,4}-\d{4}|\(\d{3}\) ?\d{3}-\d{4}|\d{3}-\d{3}-\d{4})(?!\d)",
}
# ASCII, so that a Korean particle written against a number or an address does not hide it.
SENSITIVE = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _BUILT_IN.items()), re.ASCII)
_ASSIGNED = re.compile(
    r"""((?:api[_-]?key|access[_-]?key|secret|token|password|passwd)\\?["']? ?[:=] ?\\?["']?)"""
    r"""(?!expected )[^\s"'\\,;&\[]{6,}"""  # a reason starts with a check's name, as in `no-secret: expected ...`
    r"""|(://[^\s:/@]{1,64}:)[^\s/@]{1,200}(?=@)""",
    re.IGNORECASE,
)


class Mask:
    """Replaces the built-in kinds, the user's `patterns` and the given `credentials` with a label."""

    def __init__(self, patterns: Iterable[str] = (), credentials: Iterable[str] = ()) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._credentials = sorted((c for c in credentials if len(c) >= MIN_CREDENTIAL_CHARS), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        """The text with everything sensitive masked."""
        text = self.without_credentials(text)
        for pattern in self._patterns:
            text = pattern.sub(lambda match: "[masked]" if match[0] else "", text)
        return SENSITIVE.sub(_label, _ASSIGNED.sub(lambda match: f"{match[1] or match[2]}[secret]", text))

    def without_credentials(self, text: str) -> str:
        """The text as exact evidence may hold it."""
        for credential in self._credentials:
            text = text.replace(credential, "[credential]")
        return text


def _label(match: re.Match[str]) -> str:
    return match[0] if match.lastgroup == "card" and not _luhn(match[0]) else f"[{match.lastgroup}]"


def _luhn(number: str) -> bool:
    digits = [int(c) for c in reversed(number) if c.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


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
