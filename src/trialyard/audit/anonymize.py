"""Replaces what identifies a person: one person, one stand-in, wherever they appear."""

import json
import random
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import chain, count, product

from pydantic import JsonValue

from trialyard.audit.people import Kind, identifiers
from trialyard.core.evidence import Event, Message
from trialyard.core.json import parsed
from trialyard.core.masking import Mask
from trialyard.core.secret_shapes import SENSITIVE, is_sensitive
from trialyard.traces.conversation import Conversation

_MIN_ID_CHARS = 4
_NAMES = "Avery Blake Casey Drew Ellis Finley Harper Jordan Kendall Logan Morgan Parker Quinn Riley Sawyer Taylor"
_GIVEN_NAMES = "가람 나린 다온 라온 미르 바름 새론 아람 이든 하람 한결 해솔"
_ALSO_WORDS = re.compile(
    "will|may|june|april|august|mark|bill|grant|hope|rose|long|young|price|park|song|an|do|so|he|ma|no|oh|on|the|de|van"
)
_ID_WORDS = re.compile(r".|user|cust|customer|id|acct|account|member|card|credit|gift|certificate", re.I)
_DATE_FORMS = (
    "{0:%Y-%m-%d}",
    "{0:%Y.%m.%d}",
    "{0:%Y%m%d}",
    "{0:%m/%d/%Y}",
    "{0:%d/%m/%Y}",
    "{0:%B} {0.day}, {0.year}",
    "{0.day} {0:%B %Y}",
    "{0.year}년 {0.month}월 {0.day}일",
)
_TOKEN = re.compile(r"[A-Za-zÀ-ÿ]+|\d+")


class StandIns:
    """The stand-ins for one conversation's people. Each is drawn by chance, never computed from what it hides."""

    def __init__(self, conversation: Conversation, *, names: Sequence[str] = (), patterns: Sequence[str] = ()) -> None:
        self._material = conversation.evidence.model_dump_json().lower()
        self._chance = random.Random(len(conversation.evidence.transcript))
        self._mask = Mask(patterns)
        self._table: dict[str, str] = {}
        self._parts: dict[str, str] = {}
        self._korean_names = self._unused(_GIVEN_NAMES)
        self._other_names = self._unused(_NAMES)
        self._counts: Counter[str] = Counter()
        self.made: set[str] = set()
        """The stand-ins, in lower case."""
        found: list[tuple[Kind, str]] = [("id" if re.search(r"\d", name) else "name", name) for name in names]
        found += identifiers(conversation)
        for kind, value in _names_first(found):
            self._learn(kind, unicodedata.normalize("NFC", value))
        known = "|".join(map(_bounded, sorted(self._table, key=len, reverse=True))) or "(?!)"
        self._pattern = re.compile(f"(?a:{SENSITIVE.pattern})|(?P<known>(?i:{known}))")

    def conversation(self, conversation: Conversation) -> Conversation:
        """The conversation with stand-ins, and without the system prompt, reasoning, ids or attributes."""
        events = [self._event(event) for event in conversation.evidence.transcript if event.role != "system"]
        answer = conversation.evidence.answer and self.text(conversation.evidence.answer)
        evidence = conversation.evidence.model_copy(update={"transcript": tuple(events), "answer": answer, "cause": ""})
        return Conversation(evidence=evidence, tools=conversation.tools, unanswered=conversation.unanswered)

    def text(self, text: str) -> str:
        """The text with stand-ins. JSON is replaced value by value, since its escapes would hide a name."""
        value = parsed(text)
        if not isinstance(value, str):
            changed = self._value(value)
            return text if changed == value else json.dumps(changed, ensure_ascii=False)
        text = unicodedata.normalize("NFC", text)
        pieces: list[str] = []
        at = 0
        for match in self._pattern.finditer(text):
            pieces += [self._mask(text[at : match.start()]), self._replacement(match)]
            at = match.end()
        return "".join([*pieces, self._mask(text[at:])])

    def _event(self, event: Event) -> Event:
        if isinstance(event, Message):
            return Message(role=event.role, text=self.text(event.text))
        return event.model_copy(
            update={
                "arguments": {key: self._value(value) for key, value in event.arguments.items()},
                "raw_arguments": event.raw_arguments and self.text(event.raw_arguments),
                "result": self.text(event.result),
            }
        )

    def _value(self, value: JsonValue) -> JsonValue:
        if isinstance(value, dict):
            return {self.text(key): self._value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._value(item) for item in value]
        if type(value) is int and str(value) in self._table:
            digits = self._table[str(value)]
            return int(digits) if digits.isdecimal() else digits
        return self.text(value) if isinstance(value, str) else value

    def _learn(self, kind: Kind, value: str) -> None:
        if kind == "name":
            words = [word for word in re.findall(r"[^\W\d_]+", value) if len(word) > 1 and "@" not in value]
            for word in words:
                self._name(word)
            if len(words) > 1:
                self._put(value, re.sub(r"[^\W\d_]{2,}", lambda word: self._name(word[0]), value))
        elif len(value) < _MIN_ID_CHARS or (SENSITIVE.fullmatch(value) and kind != "secret"):
            return
        elif kind == "birth" and re.fullmatch(r"[12]\d{3}-(0[1-9]|1[0-2])-[0-3]\d.*", value):
            self._birthday(value[:10])
        elif kind == "secret":
            self._put(value, "[secret]")
        elif kind == "address":
            self._put(value, f"{self._next(kind)} Example Street")
        else:
            self._put(value, _TOKEN.sub(lambda token: self._part(token[0]), value))

    def _put(self, value: str, stand_in: str) -> str:
        stand_in = self._table.setdefault(value.lower(), stand_in)
        self.made.add(stand_in.lower())
        return stand_in

    def _next(self, kind: str) -> int:
        self._counts[kind] += 1
        return self._counts[kind]

    def _unused(self, names: str) -> Iterator[str]:
        longer = ("".join(parts).capitalize() for n in count(2) for parts in product(names.split(), repeat=n))
        return (name for name in chain(names.split(), longer) if name.lower() not in self._material)

    def _name(self, word: str) -> str:
        korean = "가" <= word[0] <= "힣"
        if word.lower() in self._table:
            return self._table[word.lower()]
        if korean and len(word) == 3:  # the given name is also used alone
            return self._put(word, ("김" if word[0] != "김" else "이") + self._name(word[1:]))
        return self._put(word, next(self._korean_names if korean else self._other_names))

    def _birthday(self, spelt: str) -> None:
        """The year stays, since rules go by age."""
        try:
            born = date.fromisoformat(spelt)
        except ValueError:
            return
        other = date(born.year, (born.month + self._chance.randrange(11)) % 12 + 1, self._chance.randint(1, 28))
        for form in _DATE_FORMS:
            self._put(form.format(born), form.format(other))

    def _part(self, token: str) -> str:
        """One run of letters or digits of an id, in the same shape."""
        if token.lower() in self._table and token.isalpha():
            return _cased(self._table[token.lower()], token)
        if token.isalpha() and _ID_WORDS.fullmatch(token):
            return token
        signs = "123456789" if token.isdecimal() else string.ascii_lowercase
        for length in (len(token) + tries // 50 for tries in count()):
            if token.lower() in self._parts:
                break
            drawn = "".join(self._chance.choices(signs, k=length))
            if drawn != token.lower() and drawn not in self._parts.values():
                self._parts[token.lower()] = drawn
        return _cased(self._parts[token.lower()], token)

    def _replacement(self, match: re.Match[str]) -> str:
        found, kind = match[0], match.lastgroup
        if kind == "known":
            is_a_word = _ALSO_WORDS.fullmatch(found.lower()) and not self._beside_a_name(match)
            return found if is_a_word else _cased(self._table.get(found.lower(), "[masked]"), found)
        if kind == "email":
            return self._table.get(found.lower()) or self._put(found, f"person{self._next('email')}@example.com")
        if kind in ("key", "token"):
            return self._table.get(found) or f"[{kind}]"
        if not is_sensitive(match):  # sixteen digits need not be a card
            return self._table.get(found) or found
        # The last digits decide, so that a number keeps its stand-in however it is written.
        digits = re.sub(r"\D", "", found)
        kept = _digits_kept(kind, digits)
        fake = iter(digits[:kept] + self._part(digits[kept:-4]) + self._part(digits[-4:]))
        written = re.sub(r"\d", lambda _: next(fake), found)
        self.made.add(written)
        return written

    def _beside_a_name(self, match: re.Match[str]) -> bool:
        """Will and May are replaced only where they are plainly names."""
        before, after = match.string[max(match.start() - 40, 0) : match.start()], match.string[match.end() :][:40]
        beside = [*re.findall(r"(\w+)[ _]$", before), *re.findall(r"^[ _]([^\W_]+)", after)]
        titles = ("mr", "mrs", "ms", "dr", "dear", "hi", "hello")
        return not (before or after) or any(word.lower() in self._table or word.lower() in titles for word in beside)


def _names_first(found: Iterable[tuple[Kind, str]]) -> list[tuple[Kind, str]]:
    """An id may be made of a name, and must then get that name's stand-in."""
    distinct = dict.fromkeys(found)
    names: list[tuple[Kind, str]] = [(kind, value) for kind, value in distinct if kind == "name"]
    return [*names, *((kind, value) for kind, value in distinct if kind != "name")]


def _digits_kept(kind: str | None, digits: str) -> int:
    """How many leading digits stay: a phone's country and area, a resident number's year, a card's scheme."""
    if kind == "phone":
        is_korean_mobile = len(digits) > 10 and "10" in digits[:4]
        return len(digits) - (8 if is_korean_mobile else 7)
    return 2 if kind == "resident" else 1


def _bounded(value: str) -> str:
    """Whole words only, but an underscore parts words, and Korean writes its particles against a name."""

    def edge(sign: str) -> str:
        if sign.isdigit():
            return r"\d"
        return "[가-힣]" if "가" <= sign <= "힣" else "[A-Za-zÀ-ÿ]"

    after = "" if "가" <= value[-1] <= "힣" else f"(?!{edge(value[-1])})"
    return f"(?<!{edge(value[0])}){re.escape(value)}{after}"


def _cased(stand_in: str, found: str) -> str:
    if "@" in stand_in or stand_in.startswith("[") or not re.search("[A-Za-z]", found):
        return stand_in
    if found.islower():
        return stand_in.lower()
    return stand_in.upper() if found.isupper() else stand_in
