"""Reads numbers out of prose, exactly: 1,250.5, KRW405,000, 310k, 325 million, 3억 2,500만."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from typing import NamedTuple

from trialyard.core.normalise import normalise
from trialyard.graders.patterns import late_pattern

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
_CURRENCY_NAME = rf"(?ai:{'|'.join(map(re.escape, _CODE_OF))}|chf|cad|aud|sgd|hkd)(?![A-Za-z])"
_CURRENCY_AFTER = late_pattern(rf"[*_`]{{0,3}} ?(?:(?ai:korean|us|japanese) )?({_CURRENCY_NAME})(?! ?[0-9])")

KOREAN_SMALL_UNITS = {"십": 10, "백": 100, "천": 1000}
KOREAN_LARGE_UNITS = {"만": 10**4, "억": 10**8, "조": 10**12}
SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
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
_TOKEN = late_pattern(
    rf"(?P<minus>(?<![A-Za-z0-9%)가-힣-])-)?"
    rf"(?:(?P<sign>{_SIGN}) ?(?P<inner_minus>-)?)?"
    rf"(?![0-9]++(?:\.[0-9]++){{2}})(?P<digits>{_DIGITS}|(?<![.\w)])\.[0-9]{{1,100}}+)(?![0-9])"
    rf"(?:(?:[eE]| ?[x×*] ?10\^)(?P<power>[-+]?[0-9]{{1,3}})(?![0-9]))?"
    rf"|{_NAME}"
)
_SCALE = late_pattern(rf"[ -]?(?P<word>(?ai:{'|'.join(SCALES)}))(?![A-Za-z])")
_SHORT_SCALE = late_pattern(r"(?P<gap> ?)(?P<word>[A-Za-z]{1,3})(?![A-Za-z0-9-]|/s)|(?P<ranged>[kKM])(?=-[0-9₩$])")
_UNIT = r"(?:[십백천]?(?:만(?![큼족료약])|억|조(?![건항각]))|[십백천])"
_FIRST_UNIT = late_pattern(rf"(?: (?={_UNIT}(?: ?원| ?[0-9]|$)))?(?P<unit>{_UNIT})")
_NEXT_PART = late_pattern(rf" ?(?P<digits>{_DIGITS})(?: (?={_UNIT} ?원))?(?P<unit>{_UNIT}|(?= ?원))")

_GROUPS = r"(?<![0-9A-Za-z.,])(?<![0-9]{gap})[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}}){{1,33}}+(?![0-9]|{gap}[0-9])"
_SURELY_GROUPED = late_pattern(_GROUPS.format(gap="[\u00a0\u2007\u2009\u202f'\u2019_]"))
_SPACED = late_pattern(_GROUPS.format(gap=" "))
_DOTTED = late_pattern(r"(?<![0-9A-Za-z.,])[1-9][0-9]{0,2}(?:\.[0-9]{3}){1,33}+(?:,[0-9]{1,2})?(?![0-9]|[.,][0-9])")
_SIGN_BEFORE = late_pattern(rf"{_SIGN} ?\Z")
_LATEX_GROUP = late_pattern(r"(?<=[0-9])(?:\{,\}|,?\\[,!])(?=[0-9]{3})")
_LATEX = late_pattern(r"\\(?:text|mathrm|mathbf|textbf)\{([^{}]{0,80})\}|\^\{([-+]?[0-9]{1,3})\}|\\([$%])|\\[ ,;]")
_SUPERSCRIPT = late_pattern("(?<=10)⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,3}")
_LOWERED = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_LATEX_FRACTION = late_pattern(r"\\[dt]?frac\{([0-9]{1,9})\}\{([0-9]{1,9})\}")
_FRACTION_SIGN = late_pattern("(?<![0-9.])(?:([0-9]{1,9}) ?)?([¼½¾⅛⅜⅝⅞])")
_SLASHED = late_pattern(
    r"(?<![\w./])(?:(?P<whole>[0-9]{1,9}) )?(?P<top>[0-9]{1,9})/(?P<bottom>[1-9][0-9]{0,8})(?![0-9/]|[.,][0-9]| ?=)"
)
_DECIMAL_COMMA = late_pattern(r"(?<![\w.,(\[])[0-9]{1,9},[0-9]{1,2}(?![0-9]|[.,][0-9])")
_MINUS_IN_WORDS = late_pattern(
    r"(?im)(?:(?P<lead>^[*_ ]{0,4}|[:=] [*_]{0,2}|\b(?:is|was|of|to|at|be|equals|it's) [*_]{0,2})minus"
    r"|\bnegative|마이너스) (?=[$₩€£]?[0-9])"
)
_FLOAT_DIGITS = 15
_WITHOUT_NOISE = Context(prec=13)

STRUCK_OUT = late_pattern(r"(?<!~)~~[^~\n]{1,200}~~")
"""Markdown's way to take words back."""


class Number(NamedTuple):
    """One number, and where it stands in the text that `plain_figures` gave."""

    value: Decimal
    start: int
    end: int
    digits: Decimal
    """Its first digits as they were written: 325 of 325 million."""
    currency: str = ""
    """The code of a currency that is written before or after it."""


Wanted = Callable[[Number], bool]
"""Whether a number is the one that a check asks for."""


def numbers_in(text: str) -> Iterator[Decimal]:
    """Each number in the text, in order."""
    return (number.value for number in read_numbers(plain_figures(text)))


def plain_figures(text: str, *, one_value: bool = False) -> str:
    """The normalised text, with commas between thousands however they were set off.

    An ordinary space may part two numbers, as in `120 450`. It parts thousands where a group starts with 0, where a
    currency is named, or where the text is known to give `one_value`. The comma of `3,5` is likewise a decimal point
    only in an amount or in one value.
    """

    def with_point(found: re.Match[str]) -> str:
        return found[0].replace(",", ".") if one_value or _names_a_currency(found) else found[0]

    def spaced(found: re.Match[str]) -> str:
        if one_value or " 0" in found[0] or _names_a_currency(found):
            return found[0].replace(" ", ",")
        return found[0]

    text = _SURELY_GROUPED.sub(lambda found: re.sub("[^0-9]", ",", found[0]), text)
    text = normalise(text.replace("\u2014", " - "))  # an em dash is no minus sign
    text = _LATEX_GROUP.sub(",", text).replace("\\times", "×").replace("\\cdot", "×")
    text = _LATEX.sub(_without_latex, text)
    text = _SUPERSCRIPT.sub(lambda found: "^" + found[0].translate(_LOWERED), text)
    text = _LATEX_FRACTION.sub(r"\1/\2", text)
    text = _FRACTION_SIGN.sub(_fraction_sign_as_decimal, text)
    text = _MINUS_IN_WORDS.sub(r"\g<lead>-", text)
    text = _DOTTED.sub(_dotted, _SPACED.sub(spaced, text))
    return _DECIMAL_COMMA.sub(with_point, text)


def with_wanted_decimals(text: str, wanted: Wanted) -> str:
    """The text with `1/2` and `0,5` written as 0.5, where that is the wanted number.

    Each may also be two numbers, as in `42/57 tests pass`, so it is left alone where it is not the wanted one.
    """

    def if_wanted(found: re.Match[str], value: Decimal) -> str:
        is_negative = found.string.endswith("-", 0, found.start())
        signed = -value if is_negative else value
        is_whole = value == value.to_integral_value()
        return f"{value:f}" if not is_whole and wanted(Number(signed, *found.span(), value)) else found[0]

    def fraction(found: re.Match[str]) -> str:
        return if_wanted(found, int(found["whole"] or 0) + Decimal(found["top"]) / Decimal(found["bottom"]))

    text = _SLASHED.sub(fraction, text)
    return _DECIMAL_COMMA.sub(lambda found: if_wanted(found, Decimal(found[0].replace(",", "."))), text)


def without_float_noise(number: Decimal) -> Decimal:
    """The decimal that binary arithmetic missed by a hair: 0.3 for 0.30000000000000004. Any other number is kept.

    Noise is told by its shape: the number is a float's full length, and has a run of 0s or 9s before its last digits.
    """
    _, digits, exponent = number.as_tuple()
    if len(digits) < _FLOAT_DIGITS or int(exponent) > -7 or Decimal(repr(float(number))) != number:
        return number
    rounded = _WITHOUT_NOISE.normalize(number)
    return Decimal(f"{rounded:f}") if len(rounded.as_tuple().digits) <= _WITHOUT_NOISE.prec - 2 else number


def _fraction_sign_as_decimal(found: re.Match[str]) -> str:
    return str(int(found[1] or 0) + unicodedata.numeric(found[2]))


def _without_latex(found: re.Match[str]) -> str:
    if found[2]:
        return f"^{found[2]}"
    return found[1] or found[3] or " "


def _dotted(found: re.Match[str]) -> str:
    """1.234,56, 315.000.000 and 405.000 won have dots between thousands. 1.234 and 192.168.100.200 do not."""
    dots = found[0].count(".")
    is_amount = _names_a_currency(found)
    has_cents = "," in found[0] and (is_amount or dots > 1 or found[0][-3] == ",")
    is_in_won = found.string.endswith("₩", 0, found.start()) or found.string.startswith(
        (" won", " KRW", "원"), found.end()
    )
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
        sign = found["sign"] or ""
        value, position = _scaled(text, value, position, has_sign=bool(sign))
        if found["minus"] or found["inner_minus"]:
            value = value.copy_negate()
        number = with_currency_after(text, Number(value, found.start(), position, digits, currency_code(sign)))
        position = number.end
        yield number


def with_currency_after(text: str, number: Number) -> Number:
    """The number, extended over the name of a currency if one follows it."""
    name = _CURRENCY_AFTER.match(text, number.end)
    return number._replace(end=name.end(), currency=currency_code(name[1])) if name else number


def currency_code(name: str) -> str:
    """The code for a currency's sign or name: KRW for ₩ or won. A name that is not known is its own code."""
    return _CODE_OF.get(name.lower().replace("us$", "$"), name.upper())


def _scaled(text: str, value: Decimal, position: int, *, has_sign: bool) -> tuple[Decimal, int]:
    """The value times the scale that follows it, and where that ends."""
    if scale := _SCALE.match(text, position):
        value, position = EXACT.multiply(value, SCALES[scale["word"].lower()]), scale.end()
        if scale["word"].lower() == "hundred" and (larger := _SCALE.match(text, position)):
            return EXACT.multiply(value, SCALES[larger["word"].lower()]), larger.end()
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
        small = KOREAN_SMALL_UNITS.get(unit[:1], 1)
        group = EXACT.fma(count, small, group)
        if unit[-1:] in KOREAN_LARGE_UNITS:
            large = small = KOREAN_LARGE_UNITS[unit[-1]]
            total, group = EXACT.fma(group, large, total), Decimal(0)
        part = _NEXT_PART.match(text, position) if unit else None
        if not part:
            return EXACT.add(total, group), position
        count, unit = Decimal(part["digits"].replace(",", "")), part["unit"]
        size = count * KOREAN_SMALL_UNITS.get(unit[:1], 1)
        if size >= small or size * KOREAN_LARGE_UNITS.get(unit[-1:], 1) >= large:
            return EXACT.add(total, group), position
        position = part.end()
