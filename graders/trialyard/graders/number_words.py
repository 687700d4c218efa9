"""Reads whole numbers that are spelt out, in English or Korean: forty-two, 백이십오만 원."""

import re
from collections.abc import Iterator
from decimal import Decimal
from heapq import merge

from trialyard.graders.numbers import KOREAN_LARGE_UNITS, KOREAN_SMALL_UNITS, SCALES, Number, with_currency_after
from trialyard.graders.patterns import late_pattern

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORD_VALUES: dict[str, int] = dict(zip(f"{_ONES} {_TENS}".split(), [*range(20), *range(20, 100, 10)], strict=True))
_BELOW_100 = (
    rf"(?:(?:{_TENS.replace(' ', '|')})(?:[ -](?:{'|'.join(_ONES.split()[1:10])}))?|{_ONES.replace(' ', '|')})\b"
)
_BELOW_1000 = rf"{_BELOW_100}(?: hundred\b(?: (?:and )?{_BELOW_100})?)?"
_THOUSANDS = r"(?:thousand|million|billion|trillion)\b"
_IN_ENGLISH = late_pattern(
    rf"(?<![\w-])(?>{_BELOW_1000}(?: {_THOUSANDS} (?:and )?{_BELOW_1000}){{0,4}}(?: {_THOUSANDS})?)(?!-[a-z])",
    re.IGNORECASE | re.ASCII,
)
_PRONOUN_BEFORE = late_pattern(
    r"(?i)(?:\b(?:no|the|this|that|which|any|each|every|some|another|last|first|a \w+)|(?:\bnot|n't|\bnever) \w+) \Z"
)
_PRONOUN_AFTER = late_pattern(r"(?i) (?:of|by|can|could|may|might|must|should|would|moment|more|another|way)\b")

_KOREAN_DIGITS = "일이삼사오육칠팔구"
_DIGIT = f"[{_KOREAN_DIGITS}]"
_BELOW_10000 = rf"(?=[{_KOREAN_DIGITS}십백천])(?:{_DIGIT}?천)?(?:{_DIGIT}?백)?(?:{_DIGIT}?십)?{_DIGIT}?"
# These syllables are also ordinary words, so a numeral needs two of them, and a counter such as 원 after it.
_IN_KOREAN = late_pattern(
    rf"(?<!\w)(?<![0-9억만] )(?=[{_KOREAN_DIGITS}십백천만억]{{2}})"
    rf"(?:{_BELOW_10000}억 ?)?(?:(?:{_BELOW_10000})?만 ?)?(?:{_BELOW_10000})?(?<=[가-힣])(?= ?(?:원|개|건|명|달러))"
)


def read_number_words(text: str) -> Iterator[Number]:
    """Each whole number that is written in words, in order. The pronoun `one` is left out."""
    numbers = merge(_english_numbers(text), _korean_numbers(text), key=lambda number: number.start)
    return (with_currency_after(text, number) for number in numbers)


def _english_numbers(text: str) -> Iterator[Number]:
    for found in _IN_ENGLISH.finditer(text):
        start, end = found.span()
        is_pronoun = _PRONOUN_BEFORE.search(text, max(0, start - 20), start) or _PRONOUN_AFTER.match(text, end)
        if found[0].lower() == "one" and is_pronoun:
            continue
        total = group = 0
        for word in re.split("[ -]", found[0].lower()):
            if word == "hundred":
                group *= 100
            elif word in SCALES:
                total += group * SCALES[word]
                group = 0
            else:
                group += _WORD_VALUES.get(word, 0)
        value = Decimal(total + group)
        yield Number(value, start, end, value)


def _korean_numbers(text: str) -> Iterator[Number]:
    for found in _IN_KOREAN.finditer(text):
        total = group = digit = 0
        for syllable in found[0].replace(" ", ""):
            if syllable in KOREAN_SMALL_UNITS:
                group += (digit or 1) * KOREAN_SMALL_UNITS[syllable]
                digit = 0
            elif syllable in KOREAN_LARGE_UNITS:
                total += (group + digit or 1) * KOREAN_LARGE_UNITS[syllable]
                group = digit = 0
            else:
                digit = _KOREAN_DIGITS.index(syllable) + 1
        value = Decimal(total + group + digit)
        yield Number(value, found.start(), found.end(), value)
