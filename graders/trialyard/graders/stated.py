"""Whether a document or a field states a value, and does not merely mention it.

Each `why_` function gives a reason in a few words, or an empty text where the value is stated.
"""

import re
from collections.abc import Collection
from decimal import Decimal
from itertools import islice

from trialyard.graders.claims import admits_no_result
from trialyard.graders.mentions import Mention, is_rounding, read_mentions, same_kind
from trialyard.graders.numbers import STRUCK_OUT, Wanted, plain_figures, read_numbers, with_wanted_decimals
from trialyard.graders.patterns import late_pattern

NO_SUCH_NUMBER = "no such number"
ONE_OF_SEVERAL = "the number is one of several"
TAKEN_BACK = "the number is taken back"
_ONLY_A_BOUND = "the number is only a bound"
_MOST_OCCURRENCES = 200
_WINDOW_CHARS = 200

_DOUBT = late_pattern(
    r"(?i)\b(?:or|either|if|unless|otherwise|maybe|perhaps|possibly|alternatively|depending|could be|might be)\b"
    r"|\?|또는|혹은|아니면|경우|[이라다]면"
)
_BOUND = r"(?:(?<!no )(?<!not )\b(?:more|less|fewer|greater) than|\b(?:at least|over|under|above|below)|[<>]=?|[≥≤])"
_BOUND_BEFORE = late_pattern(rf"(?i)(?<![-=\w]){_BOUND} ?\Z")
_BOUND_AFTER = late_pattern(
    r"(?i)\+(?! ?[0-9($])|(?: \w+)? or (?:more|higher|above|less|fewer|so)\b|[가-힣]{0,2} ?(?:이상|초과|미만)"
)
# In prose a bound may be the very answer, as in `you need at least 42`. It is open where it is given as what there is.
_BOUND_AS_FACT = late_pattern(
    r"(?i)(?:\A|[.:] |\n|\b(?:is|are|was|were|it's|found|counted|count|has|contains) )(?:(?:well|just|probably) )?"
    rf"(?!> \Z){_BOUND} ?\Z"
)
_REQUIREMENT = late_pattern(r"(?i)\b(?:need|requir|must|minimum|maximum|limit|eligib|qualif)|필요|[어해여]야|한도")
_QUESTION_BEFORE = late_pattern(
    r"(?i)(?:\A|[.!?:] |\n)(?:(?:is|was|are|were|could|might|would) (?:it|there|that|the \w+)(?: be)? "
    r"|maybe |perhaps )?\Z"
)
_QUESTION_AFTER = late_pattern(r"(?: ?[^\W\d]+)?\?")
_NO_VALUE = late_pattern(
    r"(?i)\W*(?:unknown|n/?a|none|null|error|failed|undetermined|unavailable|not (?:found|known|available))\b"
    r"|\W*(?:없음|모름|오류|실패)"
)
_CIRCUMSTANCES = ("%", "year", "month", "day", "night", "년", "개월", "박", "일")
"""Units of numbers that often come before the value, as in `over 30 years, 978,034 won`."""
_JOINT = late_pattern(r"(?i)[\s*]*(?:[-,;/|~&]|and|to)[\s*]*")
_DENIAL = late_pattern(r"(?:\bnot|n't|\bnever|\bno longer|\brather than|\binstead of)(?: be| an?| the)?[*_]* \Z")
_OR_BEFORE = late_pattern(r"(?:\b(?:or|either)(?: maybe| perhaps| possibly)?|또는|혹은|아니면) \Z")
_OR_AFTER = late_pattern(r"[ ,(]*(?:or\b|maybe\b|perhaps\b|possibly\b|또는|혹은|아니면)")
_NEXT_IN_LIST = late_pattern(r" ?(?:[,;/|&+]|,? ?and|->|→)? ?#?([a-z0-9][a-z0-9_-]*)(?= ?(?:[,;/|&.(]|and\b|\Z))")


def figures_that_stand(text: str, wanted: Wanted, *, one_value: bool = False) -> str:
    """The text as `plain_figures` gives it, less what is struck out, and with the wanted number as a decimal."""
    return with_wanted_decimals(plain_figures(STRUCK_OUT.sub("", text), one_value=one_value), wanted)


def why_not_in_document(text: str, wanted: Wanted) -> str:
    """Why a document does not give the number as a fact.

    A document holds many values, so any may be the one. Only the surroundings of each occurrence are read.
    """
    text = plain_figures(STRUCK_OUT.sub("", text))
    why = NO_SUCH_NUMBER
    for number in islice(filter(wanted, read_numbers(text)), _MOST_OCCURRENCES):
        start = max(0, number.start - _WINDOW_CHARS)
        for mention in read_mentions(text[start : number.end + _WINDOW_CHARS]):
            if mention.number.start == number.start - start:
                why = _why_not_asserted(mention)
        if not why:
            break
    return why


def why_not_the_value(text: str, wanted: Wanted) -> str:
    """Why a text that should give one value, such as a field, does not give this one."""
    text = figures_that_stand(text, wanted, one_value=True)
    mentions = read_mentions(text)
    right = [mention for mention in mentions if wanted(mention.number)]
    if not right:
        return NO_SUCH_NUMBER
    given = next((mention for mention in _leading_values(mentions) if wanted(mention.number)), None)
    if given is None:
        return why_not_a_value(right[-1]) or "another number is given first"
    lead = text[: given.number.start]
    if given.value and (_NO_VALUE.match(lead) or admits_no_result(lead)):
        return "it says that there is no value"
    if _BOUND_BEFORE.search(given.before) or _BOUND_AFTER.match(given.after):
        return _ONLY_A_BOUND
    has_doubt = _DOUBT.search(text)
    for other in mentions:
        if wanted(other.number) or not other.is_quantity or not same_kind(given.unit, other.unit):
            continue
        if other.corrects:
            return TAKEN_BACK
        is_restated = is_rounding(given.value, other.value)
        if _adjoins(text, given, other) or (has_doubt and not is_restated):
            return ONE_OF_SEVERAL
    return why_not_a_value(given)


def why_hedged_outside(line: str, part: str, wanted: Wanted) -> str:
    """Why the rest of a line takes back the number in the part of it that a pattern matched.

    A range or a choice within the part is no hedge, since the pattern's author has asked for one end of it.
    """

    def is_hedged(text: str) -> bool:
        right = [mention for mention in read_mentions(plain_figures(text)) if wanted(mention.number)]
        return bool(right) and all(mention.is_hedged or _BOUND_AFTER.match(mention.after) for mention in right)

    return "the number is one of several, or an end of a range" if is_hedged(line) and not is_hedged(part) else ""


def why_not_a_value(mention: Mention) -> str:
    """Why the words around a number keep it from being the value that a text gives."""
    if mention.is_operand:
        return "the number is only a term of a calculation"
    if _is_open_bound(mention):
        return _ONLY_A_BOUND
    if mention.is_listed:
        return ONE_OF_SEVERAL
    if mention.is_replaced:
        return "the number is only what a change started from"
    if _QUESTION_AFTER.match(mention.after) and _QUESTION_BEFORE.search(mention.before):
        return "the number is only asked about"
    return _why_not_asserted(mention)


def is_only_offered(text: str, value: Decimal) -> bool:
    """Whether the number occurs, and each time as one of some alternatives."""
    right = [mention for mention in read_mentions(plain_figures(text)) if mention.value == value]
    return bool(right) and all(mention.is_alternative for mention in right)


def why_word_not_stated(folded: str, start: int, end: int) -> str:
    """Why the word at this place of a case-folded text is not stated."""
    before = folded[max(0, start - 40) : start].rstrip("*_`\"'")
    after = folded[end : end + 40].lstrip("*_`\"'")
    if _DENIAL.search(before):
        return "the word is denied"
    return "the word is one of several" if _OR_BEFORE.search(before) or _OR_AFTER.match(after) else ""


def is_listed_with_another(folded: str, start: int, end: int, wanted: Collection[str] = ()) -> bool:
    """Whether the id at this place of a case-folded text is followed by another of its form that is not wanted."""
    word = folded[start:end]
    following = _NEXT_IN_LIST.match(folded, end)
    if not following or following[1] == word or following[1] in wanted:
        return False
    return any(map(str.isdigit, word)) and is_same_form(word, following[1])


def is_same_form(one: str, other: str) -> bool:
    """Whether two ids look as if one system gave them out: KE081 and OZ202, or ZFA04Y and 8JX2WO."""
    if _form(one) == _form(other):
        return True
    are_mixed = all(code.isalnum() and not code.isalpha() and not code.isdecimal() for code in (one, other))
    return are_mixed and len(one) == len(other)


def _form(code: str) -> str:
    return re.sub("[0-9]+", "9", re.sub(r"[^\W\d_]+", "a", code))


def _leading_values(mentions: list[Mention]) -> list[Mention]:
    """The first number that could be a field's value, and the first that is not just a circumstance."""
    values = [m for m in mentions if not (m.is_operand or m.is_marker or m.is_denied or m.is_replaced)]
    values = [mention for mention in values if not mention.is_reference] or values
    values = [mention for mention in values if not mention.is_aside] or values
    main = [mention for mention in values if mention.unit not in _CIRCUMSTANCES]
    return values[:1] + main[:1]


def _adjoins(text: str, given: Mention, other: Mention) -> bool:
    """Only a joining word or sign lies between them. A score such as 8/10 is one value."""
    gap = text[given.number.end : min(other.number.start, given.number.end + 20)]
    if gap == "/" and other.value in (5, 10, 20, 50, 100):
        return False
    is_unit_apart = other.unit != given.unit and bool(other.unit) and gap.strip() in (",", "-", "|")
    return not is_unit_apart and bool(_JOINT.fullmatch(gap))


def _is_open_bound(mention: Mention) -> bool:
    if mention.before.endswith("<") and mention.after.startswith(">"):
        return False
    if not (_BOUND_AS_FACT.search(mention.before) or _BOUND_AFTER.match(mention.after)):
        return False
    return not _REQUIREMENT.search(mention.sentence)


def _why_not_asserted(mention: Mention) -> str:
    if mention.is_marker:
        return "the number only marks an item of a list"
    if mention.is_hedged:
        return "the number is one of several, or an end of a range"
    return "the number is denied" if mention.is_denied else ""
