"""The part that each number plays in a text: a list marker, one of two guesses, a term of a sum, a conclusion.

The parts are told by English and Korean word lists, from the few words on either side of a number.
"""

import re
from dataclasses import dataclass
from decimal import Decimal
from heapq import merge
from itertools import pairwise

from trialyard.graders.dates import DATE_OR_TIME
from trialyard.graders.number_words import read_number_words
from trialyard.graders.numbers import Number, read_numbers
from trialyard.graders.patterns import late_pattern

_CONTEXT_CHARS = 80


def _words(pattern: str) -> re.Pattern[str]:
    return late_pattern(pattern, re.IGNORECASE)


SENTENCE_END = late_pattern(r"[.!?][*_]*\s|\n")

_EMPHASIS = late_pattern(r"\*\*|__|`|(?<![\w\s)])[*_]|(?<=\s)[*_](?!\s)|(?<=\w)[*_](?=[\s.,;:)])")
_BOLD = late_pattern(r"\*\*[^*\n]{1,120}\*\*")
_BRACKETS = late_pattern(r"(?<!\\)\([^()\n]{1,200}\)")
_CHECKING = _words(
    r"\b(?:check|to check|checking|double-check|verify|verification|to verify)[:,][^\n]{0,200}|검산[^\n]{0,200}"
)

_UNIT = _words(
    r" ?(%|percent\b|퍼센트|개월|(?!이[다고며나라]|입니|[은는이가을를로와과의나에]|또는|혹은|아니|으로)[가-힣])"
    r"|[ -]?([a-z]{1,30})"
)
_FUNCTION_WORDS = (
    "a after altogether an and are as at be because before but by can could do does exactly for from has have here "
    "however i if in is it left maybe minus more not now of on or otherwise overall per perhaps plus possibly remain "
    "should since so than that the then there though through to too total was were when which while will with would x"
)
_NO_UNITS = frozenset(_FUNCTION_WORDS.split())
_RATE = _words(r" ?(?:an?|per|each|/) ?([a-z]+)")
_REFERENCE = _words(
    r"(?:\b(?:step|section|sec\.|clause|article|tier|level|table|figure|page|chapter|option|part"
    r"|line|row|version)|§|제) ?\Z"
)
_REFERENCE_AFTER = late_pattern(r"급지|단계|조|항|번째|(?:st|nd|rd|th)\b")

_ITEM_BEFORE = late_pattern(r"(?:(?P<line>(?:\A|\n)[ \t#>*_-]*)|[.:;,] +|\w )\(?\Z")
_ITEM_AFTER = late_pattern(r"[.)][*_]* +\S")
_STEP_BEFORE = _words(r"(?:\A|\n|[.!] )[ \t#>*_-]*step \Z")
_FOOTNOTE_BEFORE = late_pattern(r"[a-z.]\[\^?\Z|[.0-9] ?\[\^?\Z|(?<!\bis)(?<!\bare)(?<=[a-z]) \[\Z")

_ROUGHLY = r"(?:(?:about|around|roughly|approximately|exactly|just|only|약|총) ?|[~≈$] ?)?"
_NOUN = r"[ %]*+(?:[A-Za-z]++[ /]?|[가-힣]{1,3}? ?){0,3}?"
_DOUBT = r"maybe|perhaps|possibly|alternatively|(?:could|might|may)(?: also| well)? be"
_ALTERNATIVE = _words(
    rf"{_NOUN}(?P<pause>[\s,;.?(-]*)(?:(?:but|though|although|and) )?(?:(?:it|that|there) )?"
    rf"(?:\b(?:or|and/or|{_DOUBT})\b|또는|혹은|아니면|이거나|거나|이?나 ),?(?: ?[^\W\d]++(?:'s)?){{0,4}} ?[~≈]?"
)
_VERSUS = _words(rf"{_NOUN} ?(?:vs\.?|versus) ")
_OPTION = _words(
    r"(?:\b(?:option|candidate|possibility|alternative|interpretation|scenario|guess|answer) (?:[a-e1-5]|one|two)"
    r"|(?:후보|선택지) ?[a-e1-5]) ?[:)=-] ?\Z"
)
_ARROW = _words(rf"{_NOUN} ?(?:→|⇒|➔|[-=]{{1,2}}>) ?")
_CONDITIONAL = _words(r"[^.\n]*\b(?:if|unless)\b[^.\n]*(?:[,;(]|\band|\bor|\botherwise|\belse) ?")
_ROUNDED = _words(r"(?:about|around|roughly|approximately|약|[~≈]) ?\Z")
_RANGE = _words(
    r"[ %]*+(?:[A-Za-z]++ ?|[가-힣]{1,3}? ?)??(?:(?:an?|per) [a-z]++ ?|/[a-z]++ ?)?"
    r"(?:(?P<dash>-{1,2})|~|\.\.\.?|…|\b(?:up )?to\b|\bthrough\b|에서|부터|내지) ?"
)
_BETWEEN = _words(rf"\bbetween {_ROUGHLY}\Z")
_AND = _words(rf"{_NOUN} ?and ")
_CHANGE = _words(
    r"\b(?:r[io]sen?|rises|raised?|increase[sd]?|grew|grown|went|gone|up|changed?|updated?|moved?|jumped|round\w*|"
    r"convert\w*|corrected|add\w*)\b[^.\n]*\Z"
)
_SERIES = _words(r"[ %]*(?:[^\W\d]+)?(?: ?[,;/] ?(?:and |or )?| and )|[\s,;]+(?:(?:[-*•]|[0-9]{1,2}[.)]|\(?[a-z]\)) )?")
_OPERATOR = _words(
    rf"{_NOUN}[ ,)]*(?:[+×÷*^±]|\b(?:x|plus|minus|times|divided by|multiplied by)\b|곱하기|더하기|빼기)[ ($]*"
)
_WEAK_OPERATOR = _words(rf"{_NOUN}[ )]*[-/][ ($]*")
_EQUALS_LATER = late_pattern(r"[^\n=;]{0,80}=")

_DENIED_BEFORE = _words(
    r"(?:(?:\bnot|n't|\bnever|\bno longer)(?: be| equal| equal to)?|\brather than|\binstead of|≠|!="
    r"|\b(?:thought|guessed|assumed|(?<!as )expected|(?:might|would) (?:think|expect|guess)|(?:some|you) \w+ say"
    r"|at first(?: glance| sight)?,?)"
    r"(?: that)?(?: (?:it|there) (?:was|were|is))?"
    r"|(?:n't|not) (?:think|believe|know|sure|tell|say)(?: if| whether| that)?"
    r" (?:it's|it is|there are|the \w+ is))"
    r" (?:the |exactly )?\Z"
)
_DENIED_AFTER = _words(
    r"[^.,;:\n()]{0,40}?\b(?:(?:does|do|did|would)(?: not|n't) apply|no longer appl)"
    r"|(?: \w+)? (?:(?:is|was|would be) (?:wrong|incorrect|a mistake|outdated|too (?:low|high))"
    r"|is(?: not|n't) (?:right|correct|the answer))"
    r"|[가-힣]{0,2}[이가은는] ?(?:아니(?!면)|아닙|아닌|아님)"
)
_SUBJECT = r"(?:it|that|this|there|we|you|i|(?:the|your|our|my)(?: \w+){1,3})"
_VERB = r"(?:'s|'re| is| are| was| get| have| has| gives?| leaves| makes| be| equals| comes? to)"
_CONCLUDES = _words(
    rf"(?:\b(?:so|therefore|thus|hence),?(?: {_SUBJECT}{_VERB})?|\b(?:i|we) g[eo]t|\bthe count is"
    r"|\b(?:total(?: due| cost| price| amount)?|sum|result)(?: is| of|:| =)"
    rf"|\b(?:comes?|came|adds? up|amounts?) to|\b(?:leaves|leaving|giving|to get)"
    rf"|따라서|그러므로|합계[는:]?|총액[은:]?|총) ?{_ROUGHLY}\Z"
)
_PART_OF = _words(r"\b(?:of|from|among) (?:a|the) total of \Z")
_CONCLUDES_AFTER = _words(r"(?: \w+)? (?:in total|in all|altogether)\b")
_RETRACTION = _words(
    r"(?:\bi(?:'ve| have)? (?:mis(?:counted|calculated|read|spoke)|was wrong|made an? (?:mistake|error))"
    r"|\b(?:my mistake|scratch that|that(?:'s| is| was) (?:wrong|incorrect))|잘못 (?:세|셌|계산))[^0-9]*\Z"
)
_FORMER = _words(r"\b(?:up|down|rose|fell|dropped|grew|(?:in|de)creased|changed|reduced|corrected|revised) from \Z")
_CORRECTS = _words(
    rf"(?:\b(?:actually|wait|correction|sorry|in fact|on second thoughts?|on reflection"
    r"|i meant?|make that|no,|but(?= it))"
    r"[\s,:.!-]*(?:no, )?"
    rf"(?:{_SUBJECT}{_VERB})?(?: ?(?:actually|really))?|\b(?:correct|right|actual|real|true) \w+ is"
    rf"|정정(?:합니다|하면)?[.,:]?|아니라) ?{_ROUGHLY}\Z"
)


@dataclass(eq=False)
class Mention:
    """A number with the words around it, and the parts that it plays."""

    number: Number
    before: str
    after: str
    unit: str
    """A currency's code, `%`, the noun that follows, or nothing."""
    is_reference: bool = False
    """It names something, as in section 3.1, or is part of a date or a time."""
    is_in_date: bool = False
    is_marker: bool = False
    is_hedged: bool = False
    """It is one of some alternatives, or an end of a range."""
    is_alternative: bool = False
    is_listed: bool = False
    """It is one of a bare series of numbers."""
    is_operand: bool = False
    is_aside: bool = False
    """It is in brackets, or in a sentence that checks the result."""
    is_bold: bool = False
    is_replaced: bool = False
    """It is what a change started from, as in `42 → 37` and `down from 42`."""

    @property
    def value(self) -> Decimal:
        """The number itself."""
        return self.number.value

    @property
    def is_denied(self) -> bool:
        """The text says that this is not the value."""
        return bool(_DENIED_BEFORE.search(self.before) or _DENIED_AFTER.match(self.after))

    @property
    def is_quantity(self) -> bool:
        """It could be what the text comes to: it is no name, marker or term, and is neither denied nor replaced."""
        return not (self.is_marker or self.is_reference or self.is_operand or self.is_replaced or self.is_denied)

    @property
    def sentence(self) -> str:
        """The nearby words of its sentence, with 0 in its place."""
        return f"{SENTENCE_END.split(self.before)[-1]}0{SENTENCE_END.split(self.after)[0]}"

    @property
    def concludes(self) -> bool:
        """Words such as `so` or `the total is` lead up to it."""
        if _PART_OF.search(self.before):
            return False
        return bool(_CONCLUDES.search(self.before) or _CONCLUDES_AFTER.match(self.after))

    @property
    def corrects(self) -> bool:
        """Words such as `wait, it is` lead up to it."""
        return bool(_CORRECTS.search(self.before) or _RETRACTION.search(self.before))


def same_kind(one: str, other: str) -> bool:
    """Whether numbers with these units could be answers to one question."""
    return one == other or (not (one and other) and "%" not in (one, other))


def read_mentions(text: str) -> list[Mention]:
    """Each number of a text that `plain_figures` gave, with the parts that it plays."""
    numbers = merge(read_numbers(text), read_number_words(text), key=lambda number: number.start)
    mentions = [_mention(text, number) for number in numbers]
    for mention in _within(DATE_OR_TIME, text, mentions):
        mention.is_reference = mention.is_in_date = True
    for mention in _within(_BOLD, text, mentions):
        mention.is_bold = True
    for mention in _within(_BRACKETS, text, mentions) + _within(_CHECKING, text, mentions):
        mention.is_aside = True
    _find_markers(text, mentions)
    _find_options(mentions)
    linkable = [mention for mention in mentions if not (mention.is_marker or mention.is_in_date)]
    series: list[Mention] = []
    for first, second in pairwise(linkable):
        gap = _gap(text, first, second)
        if gap is not None:
            _link(text, first, gap, second)
        if gap is not None and _SERIES.fullmatch(gap) and _could_pair(first, second):
            series = series or [first]
            series.append(second)
        else:
            _close_series(series)
            series = []
    _close_series(series)
    return mentions


def _mention(text: str, number: Number) -> Mention:
    before = _EMPHASIS.sub("", text[max(0, number.start - _CONTEXT_CHARS) : number.start])
    after = _EMPHASIS.sub("", text[number.end : number.end + _CONTEXT_CHARS])
    is_reference = bool(_REFERENCE.search(before[-10:]) or _REFERENCE_AFTER.match(after)) and not number.currency
    unit = number.currency or _unit(after)
    is_replaced = bool(_FORMER.search(before[-20:]))
    return Mention(number, before, after, unit, is_reference=is_reference, is_replaced=is_replaced)


def _unit(after: str) -> str:
    found = _UNIT.match(after)
    word = (found[1] or found[2]).lower() if found else ""
    if word in ("percent", "퍼센트"):
        return "%"
    return "" if word in _NO_UNITS else word.removesuffix("s") or word


def _within(pattern: re.Pattern[str], text: str, mentions: list[Mention]) -> list[Mention]:
    """The mentions that start inside a match of the pattern."""
    inside: list[Mention] = []
    spans = pattern.finditer(text)
    span = next(spans, None)
    for mention in mentions:
        while span and span.end() <= mention.number.start:
            span = next(spans, None)
        if span and span.start() <= mention.number.start:
            inside.append(mention)
    return inside


def _find_markers(text: str, mentions: list[Mention]) -> None:
    """`42. That is all.` is an answer, so most numbers that look like an item's need a neighbour in their list."""
    has_others = len(mentions) > 1
    items: list[Mention] = []
    for mention in mentions:
        start, end = mention.number.start, mention.number.end
        if not text[start:end].isdecimal() or end - start > 3:
            continue
        lead = _ITEM_BEFORE.search(text, max(0, start - 20), start)
        item = _ITEM_AFTER.match(text, end)
        is_footnote = _FOOTNOTE_BEFORE.search(mention.before) and mention.after.startswith("]")
        if _STEP_BEFORE.search(text, max(0, start - 20), start) or is_footnote:
            mention.is_marker = has_others or mention.after.startswith(": ")
            continue
        if not (lead and item):
            continue
        is_bracketed = item[0].startswith(")")
        continues_list = bool(items) and mention.value == items[-1].value + 1 and _is_one_line(text, items[-1], mention)
        if lead[0][:1].isalnum() and not (is_bracketed or continues_list):
            continue
        items.append(mention)
        if lead["line"] is not None:
            mention.is_marker = "#" in lead[0] or (has_others and (mention.value == 1 or is_bracketed))
    values = {mention.value for mention in items}
    for mention in items:
        if mention.value - 1 in values or mention.value + 1 in values:
            mention.is_marker = True


def _is_one_line(text: str, first: Mention, second: Mention) -> bool:
    """Whether only a few words, of one sentence, lie between two markers."""
    gap = _gap(text, first, second)
    return gap is not None and not re.search(r"[.\n=]", gap[1:])


def _find_options(mentions: list[Mention]) -> None:
    """Values that are set out as `Option A: 42` and `Option B: 57` are alternatives."""
    options = [mention for mention in mentions if _OPTION.search(mention.before[-25:])]
    if len({option.value for option in options}) > 1:
        for option in options:
            option.is_hedged = True


def _gap(text: str, first: Mention, second: Mention) -> str | None:
    """The words between two numbers, if they are few."""
    start, end = first.number.end, second.number.start
    if end - start > _CONTEXT_CHARS:
        return None
    gap = text[start:end]
    return gap if gap == "*" else re.sub(" +", " ", _EMPHASIS.sub("", gap))


def _could_pair(first: Mention, second: Mention) -> bool:
    """In `40 or 42%`, the second number's unit is the first's too."""
    if first.is_reference != second.is_reference and (second.is_reference or second.unit):
        return False
    return first.value != second.value and (not first.unit or same_kind(first.unit, second.unit))


def _link(text: str, first: Mention, gap: str, second: Mention) -> None:
    in_equation = _WEAK_OPERATOR.fullmatch(gap) and _EQUALS_LATER.match(text, second.number.end)
    if (_OPERATOR.fullmatch(gap) or in_equation) and not first.is_reference:
        second.is_operand = True
        if "±" not in gap:
            first.is_operand = True
        elif _is_wide_margin(first, second):
            first.is_hedged = True
    elif _could_pair(first, second):
        if _ARROW.fullmatch(gap) and first.unit == second.unit and not first.is_reference:
            first.is_replaced = True
        is_alternative = _are_alternatives(first, gap, second)
        if is_alternative:
            first.is_alternative = second.is_alternative = True
        if is_alternative or _is_range(first, gap, second):
            first.is_hedged = second.is_hedged = True


def _is_wide_margin(value: Mention, margin: Mention) -> bool:
    """`42 ± 0.5` is a measurement, and `42 ± 20` a range. The line is drawn at a tenth."""
    whole = 100 if margin.unit == "%" and value.unit != "%" else abs(value.value)
    return margin.value * 10 > whole


def _are_alternatives(first: Mention, gap: str, second: Mention) -> bool:
    """`405,000 won, or 135,000 won a night` and `978,034, or about 980,000` say one thing twice."""
    if _VERSUS.fullmatch(gap):  # `42 vs 35 last year` says what the other is
        return not (re.match(r" ?\w", second.after) or second.is_aside)
    found = _ALTERNATIVE.fullmatch(gap)
    if not found:
        is_other_case = re.match(r"(?i)(?: \w+)? (?:otherwise|if|unless)\b", second.after) or "otherwise" in gap
        return bool(_CONDITIONAL.fullmatch(gap) and is_other_case)
    is_share = second.unit == "%" and first.unit != "%" and re.match(r"(?i) ?(?:%|percent) of\b", second.after)
    if found["pause"].strip() and (is_share or _rate(first) != _rate(second)):
        return False
    return not (_ROUNDED.search(gap) and is_rounding(first.value, second.value))


def _rate(mention: Mention) -> str:
    found = _RATE.match(mention.after)
    return found[1].lower() if found else ""


def is_rounding(exact: Decimal, rough: Decimal) -> bool:
    """Whether `rough` is `exact` to fewer significant digits."""
    last_place = Decimal(1).scaleb(int(rough.normalize().as_tuple().exponent))
    return bool(rough) and abs(exact - rough) * 2 <= last_place and abs(exact - rough) * 20 <= abs(exact)


def _is_range(first: Mention, gap: str, second: Mention) -> bool:
    if _BETWEEN.search(first.before) and _AND.fullmatch(gap):
        return True
    found = _RANGE.fullmatch(gap)
    if not found or first.value > second.value or second.concludes:
        return False
    if found["dash"] and " " in gap:  # it may only be punctuation, as in `3.1 - 150,000 won`
        return not first.is_reference and second.number.digits <= 100 * max(first.number.digits, Decimal(1))
    is_change = _CHANGE.search(first.before) or re.match("[가-힣]?으?로", second.after)
    return bool(found["dash"]) or not is_change


def _close_series(series: list[Mention]) -> None:
    """Two numbers are a series only where they stand alone: `Of the 50, 42 passed` is none."""
    if len(series) == 2:
        first, second = series
        if first.before.strip()[-1:].isalpha() and not re.search(r"(?i)\b(?:is|be)\Z", first.before.strip()):
            return
        if re.match(r"(?i)[^,]* and ", first.after) or second.after.strip(" .%\n")[:1].isalnum():
            return
    for mention in series:
        mention.is_listed = True
