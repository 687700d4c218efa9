"""Whether a text states a value, and does not merely mention it."""

import re
from collections.abc import Callable
from decimal import Decimal
from itertools import islice

from trialyard.graders.mentions import Mention, is_rounding, read_mentions, same_kind
from trialyard.graders.numbers import Number, plain_figures, read_numbers

Wanted = Callable[[Number], bool]
"""Whether a number is the one that a check asks for."""

NO_SUCH_NUMBER = "no such number"
_MOST_OCCURRENCES = 200
_WINDOW_CHARS = 200

_ANNOUNCEMENT = re.compile(
    r"(?im)(?:\banswer(?: to [^.:\n]{1,60})?[*_]*(?: is\b| would be\b| ?[:=])|^[ #>*_`-]*(?:final )?result[*_]*:"
    r"|\\boxed\{|^#### (?=[-$0-9])|정답[은:]|(?<![가-힣])답[은:]|^[ #>*_`-]*결과[*_]*:)[\s*_`:$]*"
)
_SENTENCE_END = re.compile(r"[.!?][*_]*\s|\n")
_UNDECIDED = re.compile(
    r"(?i)(?:n't|not) (?:tell|say|know|sure|decide|determine) which|어느 (?:것|쪽)[^.\n]{0,30}(?:모르|수 없)"
)
_DOUBT = re.compile(
    r"(?i)\b(?:or|either|if|unless|otherwise|maybe|perhaps|possibly|alternatively|depending|could be|might be)\b"
    r"|또는|혹은|아니면|경우|[이라다]면"
)
_BOUND_BEFORE = re.compile(
    r"(?i)(?:(?<!no )(?<!not )\b(?:more|less|fewer|greater) than|\bat least|\bover|\bunder|[<>≥]) ?\Z"
)
_BOUND_AFTER = re.compile(r"(?i)\+(?! ?[\w(])|(?: \w+)? or (?:more|higher|above|so)\b| ?(?:이상|초과|미만)")
_ONLY_A_BOUND = re.compile(r"(?i)(?:\A|[.:] |\n|\b(?:is|are|it's) )(?:more|less|fewer|greater) than \Z")
_CIRCUMSTANCES = ("%", "year", "month", "day", "night", "년", "개월", "박", "일")
"""Units of numbers that often come before the value, as in `over 30 years, 978,034 won`."""
_DENIAL = re.compile(r"(?:\bnot|n't|\bnever|\bno longer|\brather than|\binstead of)(?: be| an?| the)?[*_]* \Z")
_OR_BEFORE = re.compile(r"(?:\b(?:or|either)(?: maybe| perhaps| possibly)?|또는|혹은|아니면) \Z")
_OR_AFTER = re.compile(r"[ ,(]*(?:or\b|maybe\b|perhaps\b|possibly\b|또는|혹은|아니면)")


def not_mentioned(text: str, wanted: Wanted) -> str:
    """Why a document does not give the number as a fact, or nothing where it does.

    A document holds many values, so any may be the one. Only the surroundings of each occurrence are read.
    """
    text = plain_figures(text)
    why = NO_SUCH_NUMBER
    for number in islice(filter(wanted, read_numbers(text)), _MOST_OCCURRENCES):
        start = max(0, number.start - _WINDOW_CHARS)
        for mention in read_mentions(text[start : number.end + _WINDOW_CHARS]):
            if mention.number.start == number.start - start:
                why = _not_asserted(mention)
        if not why:
            break
    return why


def not_concluded(text: str, wanted: Wanted) -> str:
    """Why the number is not what an answer comes to, or nothing where it is."""
    text = plain_figures(text)
    mentions = read_mentions(text)
    right = [mention for mention in mentions if wanted(mention.number)]
    if not right:
        return NO_SUCH_NUMBER
    rivals = _Rivals(text, mentions, wanted)
    reasons = [_not_a_value(mention) or rivals.overrule(mention) for mention in right]
    return reasons[-1] if all(reasons) else ""


def not_the_value(text: str, wanted: Wanted) -> str:
    """Why a text that should give one value, such as a field, does not give this one, or nothing where it does."""
    text = plain_figures(text, one_value=True)
    mentions = read_mentions(text)
    right = [mention for mention in mentions if wanted(mention.number)]
    if not right:
        return NO_SUCH_NUMBER
    values = [mention for mention in mentions if not (mention.is_operand or mention.is_marker or mention.is_denied)]
    values = [mention for mention in values if not mention.is_reference] or values
    values = [mention for mention in values if not mention.is_aside] or values
    main = next((mention for mention in values if mention.unit not in _CIRCUMSTANCES), None)
    given = next((mention for mention in (*values[:1], main) if mention and wanted(mention.number)), None)
    if given is None:
        return _not_a_value(right[-1]) or "another number is given first"
    if _BOUND_BEFORE.search(given.before) or _BOUND_AFTER.match(given.after):
        return "the number is only a bound"
    others = [m for m in mentions if not wanted(m.number) and _is_rival(m) and same_kind(given.unit, m.unit)]
    has_doubt = _DOUBT.search(text)
    for other in others:
        if other.corrects:
            return "the number is taken back"
        is_restated = is_rounding(given.value, other.value)
        if _adjoins(text, given, other) or (has_doubt and not is_restated):
            return "the number is one of several"
    return _not_a_value(given)


def only_offered(text: str, value: Decimal) -> bool:
    """Whether the number occurs, and each time as one of some alternatives."""
    right = [mention for mention in read_mentions(plain_figures(text)) if mention.value == value]
    return bool(right) and all(mention.is_alternative for mention in right)


def word_not_stated(folded: str, start: int, end: int) -> str:
    """Why the word at this place of a case-folded text is not stated, or nothing where it is."""
    before = folded[max(0, start - 40) : start].rstrip("*_`\"'")
    after = folded[end : end + 40].lstrip("*_`\"'")
    if _DENIAL.search(before):
        return "the word is denied"
    return "the word is one of several" if _OR_BEFORE.search(before) or _OR_AFTER.match(after) else ""


def _adjoins(text: str, given: Mention, other: Mention) -> bool:
    """Only a joining word or sign lies between them. A score such as 8/10 is one value."""
    gap = text[given.number.end : min(other.number.start, given.number.end + 20)]
    if gap == "/" and other.value in (5, 10, 20, 50, 100):
        return False
    is_unit_apart = other.unit != given.unit and bool(other.unit) and gap.strip() in (",", "-")
    return not is_unit_apart and bool(re.fullmatch(r"(?i)[\s*]*(?:[-,;/~&]|and|to)[\s*]*", gap))


def _not_asserted(mention: Mention) -> str:
    if mention.is_marker:
        return "the number only marks an item of a list"
    if mention.is_hedged:
        return "the number is one of several, or an end of a range"
    return "the number is denied" if mention.is_denied else ""


def _not_a_value(mention: Mention) -> str:
    if mention.is_operand:
        return "the number is only a term of a calculation"
    if _ONLY_A_BOUND.search(mention.before):
        return "the number is only a bound"
    if mention.is_listed:
        return "the number is one of several"
    return _not_asserted(mention)


def _is_rival(mention: Mention) -> bool:
    return not (mention.is_marker or mention.is_reference or mention.is_operand or mention.is_denied)


class _Latest:
    """Where the last of some mentions stands, for each unit, so that no mention is compared with every other."""

    def __init__(self, mentions: list[Mention]) -> None:
        self._by_unit = {mention.unit: mention.number.start for mention in mentions}
        self._any = max((start for unit, start in self._by_unit.items() if unit != "%"), default=-1)

    def like(self, mention: Mention) -> int:
        """The position of the last that is of the same kind, or -1."""
        if mention.unit == "%":
            return self._by_unit.get("%", -1)
        if not mention.unit or mention.is_reference:
            return self._any
        return max(self._by_unit.get(mention.unit, -1), self._by_unit.get("", -1))


class _Rivals:
    """The other numbers of an answer, any of which may be its conclusion."""

    def __init__(self, text: str, mentions: list[Mention], wanted: Wanted) -> None:
        others = [m for m in mentions if not wanted(m.number) and _is_rival(m) and not m.is_aside]
        self._announced = _last_announcement(text, mentions)
        self._is_undecided = bool(_UNDECIDED.search(text))
        self._all = _Latest(others)
        self._leading = _Latest([m for m in others if self._announced and m.number.start == self._announced.start])
        self._corrections = _Latest([m for m in others if m.corrects])
        self._conclusions = _Latest([m for m in others if m.concludes])
        self._bold_units = {m.unit for m in others if m.is_bold}
        self._hedges = _Latest([m for m in mentions if m.is_hedged and wanted(m.number)])
        reused = [m for m in mentions if m.is_operand and not m.is_aside and wanted(m.number)]
        self._last_reuse = reused[-1].number.start if reused else -1
        self._last_rival = others[-1].number.start if others else -1

    def overrule(self, mention: Mention) -> str:
        """Why this mention is not the answer's conclusion, or nothing where it may be."""
        position = mention.number.start
        if self._corrections.like(mention) > position:
            return "the number is taken back"
        if self._hedges.like(mention) > position or (self._is_undecided and self._all.like(mention) >= 0):
            return "the number is one of several"
        if self._announced:
            is_announced = position in self._announced and self._leading.like(mention) < 0
            return "" if is_announced else "another number is given as the answer"
        if mention.is_bold or mention.concludes:
            return ""
        if position < self._last_reuse < self._last_rival:
            return "the number is only a step of the working"
        is_lesser = mention.is_aside and self._all.like(mention) >= 0
        is_outshone = mention.unit in self._bold_units and not mention.before.endswith(": ")
        if is_lesser or is_outshone or self._conclusions.like(mention) > position:
            return "the answer comes to another number"
        return ""


def _last_announcement(text: str, mentions: list[Mention]) -> range | None:
    """The rest of the last sentence that says `the answer is` or the like, and that has a number."""
    starts = [mention.number.start for mention in mentions if not (mention.is_marker or mention.is_reference)]
    for found in reversed(list(_ANNOUNCEMENT.finditer(text))):
        end = _SENTENCE_END.search(text, found.end(), found.end() + _WINDOW_CHARS)
        sentence = range(found.end(), end.start() if end else found.end() + _WINDOW_CHARS)
        while starts and starts[-1] >= sentence.stop:
            starts.pop()
        # What follows `Result:` may be a list of figures, of which the first is not the answer.
        is_heading = "\n" in found[0] and text.startswith(("- ", "|"), found.end())
        if starts and starts[-1] in sentence and not is_heading:
            return sentence
    return None
