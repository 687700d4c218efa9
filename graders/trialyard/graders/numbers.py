"""Reads numbers out of prose, exactly: 1,250.5, KRW405,000, 310k, 325 million, 3억 2,500만."""

import re
from collections.abc import Iterator
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from typing import NamedTuple

from trialyard.core.normalise import normalise

EXACT = Context(prec=1000, Emax=MAX_EMAX, Emin=MIN_EMIN)
"""Arithmetic that rounds no number that is read here. Python's own keeps 28 digits."""

CURRENCIES = {
    "KRW": ("₩", "won", "원"),
    "USD": ("$", "dollars", "dollar", "달러"),
    "EUR": ("€", "euros", "euro", "유로"),
    "GBP": ("£", "pounds", "pound", "파운드"),
    "JPY": ("¥", "yen", "엔", "円"),
    "CNY": ("yuan", "rmb", "위안", "元"),
    "INR": ("₹", "rupees", "rupee", "rs"),
}
_CODE_OF = {name: code for code, names in CURRENCIES.items() for name in (code.lower(), *names)}
_SIGN = rf"(?:(?:US|[ACS])?\$|[₩€£¥₹]|{'|'.join(CURRENCIES)}|RMB|Rs|CHF|CAD|AUD|SGD|HKD)"
_CURRENCY_NAME = rf"(?ai:{'|'.join(map(re.escape, _CODE_OF))})(?![A-Za-z])"
_CURRENCY_AFTER = re.compile(rf"[*_`]{{0,3}} ?(?:(?ai:korean|us|japanese) )?({_CURRENCY_NAME})(?! ?[0-9])")

_SMALL = {"십": 10, "백": 100, "천": 1000}
_LARGE = {"만": 10**4, "억": 10**8, "조": 10**12}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mm": 10**6, "mn": 10**6, "mil": 10**6, "b": 10**9, "bn": 10**9, "t": 10**12}
_SURE_SCALES = ("k", "K", "M", "mn", "bn")
"""Without a currency, the others are metres, seats and tonnes."""

_FRACTION = r"(?:\.[0-9]{1,100}+)?"
_DIGITS = (
    r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,33}(?![0-9])"
    r"|[0-9]{1,2}(?:,[0-9]{2}){1,4},[0-9]{3}(?![0-9]|,[0-9])"  # 12,34,567, as in India
    rf"|[0-9]{{1,100}}+){_FRACTION}"
)
# Digits glued to a Latin word, as in A320 or TRAVEL-2026, are part of a name, and so are those of 2.1.10.
_NAME = r"[A-Za-z]++(?:[-_]?[0-9]++(?:[.,][0-9]++)*+[A-Za-z]*+)*+|[0-9]++(?:\.[0-9]++){2,}+|[0-9]{101,}+"
_TOKEN = re.compile(
    rf"(?P<minus>(?<![A-Za-z0-9%)가-힣-])-)?"
    rf"(?:(?P<sign>{_SIGN}) ?(?P<inner_minus>-)?)?"
    rf"(?![0-9]++(?:\.[0-9]++){{2}})(?P<digits>{_DIGITS}|(?<![.\w)])\.[0-9]{{1,100}}+)(?![0-9])"
    rf"(?:(?:[eE]| ?[x×*] ?10\^)(?P<power>[-+]?[0-9]{{1,3}})(?![0-9]))?"
    rf"|{_NAME}"
)
_SCALE = re.compile(rf"[ -]?(?P<word>(?ai:{'|'.join(_SCALES)}))(?![A-Za-z])")
_SHORT_SCALE = re.compile(r"(?P<gap> ?)(?P<word>[A-Za-z]{1,3})(?![A-Za-z0-9-]|/s)|(?P<ranged>[kKM])(?=-[0-9₩$])")
_UNIT = r"(?:[십백천]?(?:만(?![큼족료약])|억|조(?![건항각]))|[십백천])"
_FIRST_UNIT = re.compile(rf"(?: (?={_UNIT}(?: ?원| ?[0-9]|$)))?(?P<unit>{_UNIT})")
_NEXT_PART = re.compile(rf" ?(?P<digits>{_DIGITS})(?: (?={_UNIT} ?원))?(?P<unit>{_UNIT}|(?= ?원))")

_GROUPS = r"(?<![0-9A-Za-z.,])(?<![0-9]{gap})[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}}){{1,33}}+(?![0-9]|{gap}[0-9])"
_SURELY_GROUPED = re.compile(_GROUPS.format(gap="[\u00a0\u2007\u2009\u202f'\u2019_]"))
_SPACED = re.compile(_GROUPS.format(gap=" "))
_DOTTED = re.compile(r"(?<![0-9A-Za-z.,])[1-9][0-9]{0,2}(?:\.[0-9]{3}){1,33}+(?:,[0-9]{1,2})?(?![0-9]|[.,][0-9])")
_SIGN_BEFORE = re.compile(rf"{_SIGN} ?\Z")
_LATEX_GROUP = re.compile(r"(?<=[0-9])(?:\{,\}|,?\\[,!])(?=[0-9]{3})")
_LATEX = re.compile(r"\\(?:text|mathrm|mathbf|textbf)\{([^{}]{0,80})\}|\^\{([-+]?[0-9]{1,3})\}|\\([$%])|\\[ ,;]")
_SUPERSCRIPT = re.compile("(?<=10)⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,3}")
_LOWERED = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")


class Number(NamedTuple):
    """One number, and where it stands in the text that `plain_figures` gave."""

    value: Decimal
    start: int
    end: int
    digits: Decimal
    """Its first digits as they were written: 325 of 325 million."""
    currency: str = ""
    """The code of a currency that is written before or after it."""


def numbers_in(text: str) -> Iterator[Decimal]:
    """Each number in the text, in order."""
    return (number.value for number in read_numbers(plain_figures(text)))


def plain_figures(text: str, *, one_value: bool = False) -> str:
    """The normalised text, with commas between thousands however they were set off.

    An ordinary space may part two numbers, as in `120 450`. It parts thousands where a group starts with 0, where a
    currency is named, or where the text is known to give `one_value`.
    """

    def spaced(found: re.Match[str]) -> str:
        if one_value or " 0" in found[0] or _names_a_currency(found):
            return found[0].replace(" ", ",")
        return found[0]

    text = _SURELY_GROUPED.sub(lambda found: re.sub("[^0-9]", ",", found[0]), text)
    text = normalise(text.replace("\u2014", " - "))  # an em dash is no minus sign
    text = _LATEX_GROUP.sub(",", text).replace("\\times", "×").replace("\\cdot", "×")
    text = _LATEX.sub(_without_latex, text)
    text = _SUPERSCRIPT.sub(lambda found: "^" + found[0].translate(_LOWERED), text)
    return _DOTTED.sub(_dotted, _SPACED.sub(spaced, text))


def _without_latex(found: re.Match[str]) -> str:
    if found[2]:
        return f"^{found[2]}"
    return found[1] or found[3] or " "


def _dotted(found: re.Match[str]) -> str:
    """1.234,56, 315.000.000 and 405.000 won have dots between thousands. 1.234 and 192.168.100.200 do not."""
    dots = found[0].count(".")
    is_amount = _names_a_currency(found)
    has_cents = "," in found[0] and (is_amount or dots > 1 or found[0][-3] == ",")
    is_in_won = found.string.endswith("₩", 0, found.start()) or found.string.startswith((" won", "원"), found.end())
    if has_cents or is_in_won or (dots > 1 and (is_amount or found[0].endswith(".000"))):
        return found[0].translate(str.maketrans(".,", ",."))
    return found[0]


def _names_a_currency(found: re.Match[str]) -> bool:
    before = _SIGN_BEFORE.search(found.string, max(0, found.start() - 4), found.start())
    return bool(before or _CURRENCY_AFTER.match(found.string, found.end()))


def read_numbers(text: str) -> Iterator[Number]:
    """Each number of a text that `plain_figures` gave, in order."""
    position = 0
    while found := _TOKEN.search(text, position):
        position = found.end()
        if not found["digits"]:
            continue
        digits = Decimal(found["digits"].replace(",", ""))
        value = EXACT.scaleb(digits, int(found["power"] or 0))
        value, position = _scaled(text, value, position, has_sign=bool(found["sign"]))
        currency = _currency_code(found["sign"] or "")
        if named := _CURRENCY_AFTER.match(text, position):
            currency, position = _currency_code(named[1]), named.end()
        if found["minus"] or found["inner_minus"]:
            value = value.copy_negate()
        yield Number(value, found.start(), position, digits, currency)


def _currency_code(name: str) -> str:
    return _CODE_OF.get(name.lower().replace("us$", "$"), name)


def _scaled(text: str, value: Decimal, position: int, *, has_sign: bool) -> tuple[Decimal, int]:
    """The value times the scale that follows it, and where that ends."""
    if scale := _SCALE.match(text, position):
        value, position = EXACT.multiply(value, _SCALES[scale["word"].lower()]), scale.end()
        if scale["word"].lower() == "hundred" and (larger := _SCALE.match(text, position)):
            return EXACT.multiply(value, _SCALES[larger["word"].lower()]), larger.end()
        return value, position
    if short := _SHORT_SCALE.match(text, position):
        word = short["word"] or short["ranged"]
        is_amount = has_sign or _CURRENCY_AFTER.match(text, short.end())
        if word.lower() in _SHORT_SCALES and (is_amount or (word in _SURE_SCALES and not short["gap"])):
            return EXACT.multiply(value, _SHORT_SCALES[word.lower()]), short.end()
    unit = _FIRST_UNIT.match(text, position)
    if unit and not _is_article(text, position, unit):
        return _korean(text, value, unit["unit"], unit.end())
    return value, position


def _is_article(text: str, position: int, unit: re.Match[str]) -> bool:
    """제3조 is article 3, and not three trillion."""
    return unit["unit"] == "조" and bool(re.search(r"제 ?[0-9.]+\Z", text[max(0, position - 12) : position]))


def _korean(text: str, count: Decimal, unit: str, position: int) -> tuple[Decimal, int]:
    """Adds up parts while their units fall, so that `3억 5억` stays two numbers."""
    total = group = Decimal(0)
    large = 10**16
    while True:
        small = _SMALL.get(unit[:1], 1)
        group = EXACT.fma(count, small, group)
        if unit[-1:] in _LARGE:
            large = small = _LARGE[unit[-1]]
            total, group = EXACT.fma(group, large, total), Decimal(0)
        part = _NEXT_PART.match(text, position) if unit else None
        if not part:
            return EXACT.add(total, group), position
        count, unit = Decimal(part["digits"].replace(",", "")), part["unit"]
        size = count * _SMALL.get(unit[:1], 1)
        if size >= small or size * _LARGE.get(unit[-1:], 1) >= large:
            return EXACT.add(total, group), position
        position = part.end()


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
_IN_WORDS = re.compile(
    rf"(?<![\w-])(?>{_BELOW_1000}(?: {_THOUSANDS} (?:and )?{_BELOW_1000}){{0,4}}(?: {_THOUSANDS})?)(?!-[a-z])",
    re.IGNORECASE | re.ASCII,
)
_PRONOUN_BEFORE = re.compile(r"(?i)\b(?:no|the|this|that|which|any|each|every|some|another|last|first|a \w+) \Z")
_PRONOUN_AFTER = re.compile(r"(?i) (?:of|by|can|could|may|might|must|should|would|moment|more|another|way)\b")


def read_number_words(text: str) -> Iterator[Number]:
    """Each whole number that is written in English words, such as forty-two. The pronoun `one` is left out."""
    for found in _IN_WORDS.finditer(text):
        start, end = found.span()
        is_pronoun = _PRONOUN_BEFORE.search(text, max(0, start - 20), start) or _PRONOUN_AFTER.match(text, end)
        if found[0].lower() == "one" and is_pronoun:
            continue
        total = group = 0
        for word in re.split("[ -]", found[0].lower()):
            if word == "hundred":
                group *= 100
            elif word in _SCALES:
                total, group = total + group * _SCALES[word], 0
            else:
                group += _WORD_VALUES.get(word, 0)
        value = Decimal(total + group)
        if named := _CURRENCY_AFTER.match(text, end):
            yield Number(value, start, named.end(), value, _currency_code(named[1]))
        else:
            yield Number(value, start, end, value)
