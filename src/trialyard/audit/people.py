"""Finds what identifies a person in a conversation. These are rules of thumb, so a person reads the rest."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, cast

from pydantic import JsonValue

from trialyard.core.evidence import Message
from trialyard.core.json import parsed
from trialyard.traces.conversation import Conversation

Kind = Literal["name", "id", "birth", "address", "phone", "secret"]

_PERSON = (
    "user|enduser|customer|client|member|passenger|guest|patient|employee|applicant|borrower|holder|recipient|payee"
)
_FIELDS: dict[Kind, str] = {
    "name": rf"(?:first|last|full|given|family|middle|sur|nick|{_PERSON})name|이름|성명|고객명|예금주",
    "id": rf"(?:{_PERSON}|account|passport|licen[cs]e|national|tax|card|payment)(?:id|no|number)|username|login"
    r"|passport|ssn|iban|lastfour|last4|zip|zipcode|postcode|postalcode|(?:고객|회원|계좌|여권|우편)번호",
    "birth": r"^dob|birthdate|dateofbirth|birthday|생년월일",
    "address": r"address\d?|addressline\d|street|주소",
    "phone": r"(?:phone|mobile|^tel)(?:no|number)?|전화번호|연락처",
    "secret": r"password|passwd|secret|token|apikey|^pin|^cv[cv]",
}
_FIELD = re.compile("|".join(f"(?P<{kind}>{pattern})$" for kind, pattern in _FIELDS.items()))
_OF_A_PERSON = re.compile(rf"(?:{_PERSON}|profile|contact|owner)s?$")
_WORD = r"[A-ZÀ-Þ][a-zà-ÿ]{1,30}(?:[-'’][A-Za-z][a-z]{1,30})?"
_HANGUL_NAME = r"[김이박최정강조윤장임한오서신권황안송류전홍고문양손배백허유남심노하곽성차주우구민진][가-힣]{2}"
_INTRODUCED = re.compile(
    rf"(?:(?i:\bname is|\bname's|\bname:|\bdear|\bmy (?:wife|husband|friend|son|daughter|mother|father),?)"
    rf"|\b(?:Mr|Mrs|Ms|Dr)\.?)"
    rf" ({_WORD}(?: {_WORD}){{0,2}})\b"
    rf"|(?i:\bI am|\bI['’]m|\bthis is) ({_WORD}(?: {_WORD}){{1,2}})\b"
    rf"|(?:이름은|성함은|저는) ({_HANGUL_NAME})(?=입니다|이고|이에요|예요|이?라고|인데)"
    rf"|(?<![가-힣])({_HANGUL_NAME})(?= ?고객님| ?씨[가는의,. ]| 님)"
)
_MAYBE = {
    "names and places": rf"(?<=[a-z,:] ){_WORD}(?: {_WORD}){{0,3}}|(?<![가-힣])[가-힣]{{2,4}}(?= ?(?:님|씨))"
    r"|(?<![가-힣])[가-힣]{1,8}(?:시|구|동|로|길|아파트)(?= \d|에서|에 | [가-힣]{1,8}(?:구|동|로|길)\b)",
    "addresses on a network": r"https?://[^\s\"'<>]{1,200}|(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?!\d)",
    "dates": r"(?<!\d)(?:\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./]\d{4}|\d{4}년 ?\d\d?월 ?\d\d?일)",
    "codes": r"(?<![\w-])(?=[\w-]{0,60}\d)(?=[\w-]{0,60}[A-Za-z]|\d{1,20}-\d)[A-Za-z0-9_-]{5,60}",
    "amounts and numbers": r"(?<![\w.,])\d[\d,.]{0,30}(?: ?(?:million|billion)|억|만|[\d,]{3}\d)",
}
_ANY_MAYBE = re.compile("|".join(f"({pattern})" for pattern in _MAYBE.values()))


def identifiers(conversation: Conversation) -> Iterator[tuple[Kind, str]]:
    """The values of fields whose names say that they are personal, and names that the talk introduces."""
    yield from _fields(dict(conversation.attributes), "")
    for event in conversation.evidence.transcript:
        if not isinstance(event, Message):
            yield from _fields([event.arguments, event.result], event.tool)
        elif event.role != "system":
            yield from _fields(event.text, "")


def _fields(value: JsonValue, key: str, *, personal: bool = False) -> Iterator[tuple[Kind, str]]:
    value, key = parsed(value), _bare(key)
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, key)
    elif isinstance(value, dict):
        siblings = (_FIELD.search(name) or "email" in name for name in map(_bare, value))
        personal = bool(re.search(_PERSON, key) or _OF_A_PERSON.search(key)) or any(siblings)
        for name, item in value.items():
            yield from _fields(item, name, personal=personal and (name != "id" or bool(_OF_A_PERSON.search(key))))
    elif isinstance(value, str | int) and not isinstance(value, bool):
        text = str(value).strip()
        field = _FIELD.search(key)
        if field:
            yield cast(Kind, field.lastgroup), text
        elif len(text) < 60 and (_OF_A_PERSON.fullmatch(key) or (personal and key in ("name", "id"))):
            yield "id" if re.search(r"\d", text) else "name", text
        for match in _INTRODUCED.finditer(text):
            yield "name", match[match.lastindex or 0]


def _bare(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())


def leftovers(texts: Iterable[str]) -> dict[str, list[str]]:
    """What could still point to someone, alone or together, by its kind."""
    found: dict[str, dict[str, None]] = {kind: {} for kind in _MAYBE}
    for text in texts:
        for match in _ANY_MAYBE.finditer(text):
            kind = list(_MAYBE)[(match.lastindex or 1) - 1]
            found[kind][match[0]] = None
    return {kind: list(values) for kind, values in found.items() if values}
