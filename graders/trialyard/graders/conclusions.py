"""Which of its numbers an answer in prose comes to.

A number is marked as the conclusion by `the answer is`, by bold type, or by a word such as `so`. An unmarked number
stands unless the answer goes on to another. Where wording alone cannot tell whether it does, that is a doubt.
"""

import re
from bisect import bisect_right

from trialyard.graders.claims import admits_no_result
from trialyard.graders.mentions import SENTENCE_END, Mention, read_mentions, same_kind
from trialyard.graders.numbers import Wanted
from trialyard.graders.patterns import late_pattern
from trialyard.graders.stated import NO_SUCH_NUMBER, ONE_OF_SEVERAL, TAKEN_BACK, figures_that_stand, why_not_a_value

_SENTENCE_CHARS = 200

_ANNOUNCEMENT = late_pattern(
    r"(?im)(?:\banswer(?: to [^.:\n]{1,60})?[*_]*(?: is\b| would be\b| ?[:=])|^[ #>*_`-]*(?:final )?result[*_]*:"
    r"|\\boxed\{|^#### (?=[-$0-9])|정답[은:]|(?<![가-힣])답[은:]|^[ #>*_`-]*결과[*_]*:)[\s*_`:$]*"
)
_UNDECIDED = late_pattern(
    r"(?i)(?:n't|not) (?:tell|say|know|sure|decide|determine) which|어느 (?:것|쪽)[^.\n]{0,30}(?:모르|수 없)"
)
_EQUAL_STANDING = late_pattern(
    r"(?i)\b(?:depending on|depends on|(?:equally|just as|also) (?:likely|plausible|possible|valid|defensible))\b"
    r"|에 따라 (?:다르|다릅|달라)|일 수도"
)
_SECOND_HAND = late_pattern(
    r"(?i)(?:\b(?:said|says?|claim\w*|state[sd]|report(?:s|ed)|lists|shows|suggest\w*|mention\w*|wrote|according to"
    r"|old|previous\w*|former\w*|earlier|used to)\b|이전|기존)[^.;\n]{0,30}\Z"
)
_CONTRAST = late_pattern(r"(?i)\b(?:but|however|yet|actually|really|instead|now|new|current\w*)\b|지만|실제|현재")
_SUPPOSITION = late_pattern(r"(?i)\b(?:if|would|unless|without|(?:in|ex)cluding)\b")
_PREDICATE = late_pattern(
    r"(?i)(?:\b(?:is|are|was|were|has|have|had|contains?|found|count|counted|got|get|costs?|totals?)|'s|[:=])"
    r"(?: (?:about|around|exactly|only|just|now|actually|(?:on|in|at) \w+))? ?\Z"
)
_PROPER_NAME = late_pattern(r"\b[A-Z][A-Za-z]+ \Z")


class Conclusion:
    """An answer, read for whether it comes to the wanted number."""

    def __init__(self, text: str, wanted: Wanted) -> None:
        self._text = figures_that_stand(text, wanted)
        mentions = read_mentions(self._text)
        self._right = [mention for mention in mentions if wanted(mention.number)]
        others = [m for m in mentions if not wanted(m.number) and m.is_quantity and not m.is_aside]
        self._others = others
        self._other_starts = [other.number.start for other in others]
        self._announced = _last_announcement(self._text, mentions)
        self._is_undecided = bool(_UNDECIDED.search(self._text))
        self._has_no_result = admits_no_result(self._text)
        self._has_other_fact = any(_PREDICATE.search(other.before) for other in others)
        self._all = _Latest(others)
        self._leading = _Latest([m for m in others if self._announced and m.number.start == self._announced.start])
        self._corrections = _Latest([other for other in others if other.corrects])
        self._conclusions = _Latest([other for other in others if other.concludes])
        self._bold_units = {other.unit for other in others if other.is_bold}
        self._hedges = _Latest([mention for mention in self._right if mention.is_hedged])
        reuses = [mention.number.start for mention in self._right if mention.is_operand and not mention.is_aside]
        self._last_reuse = max(reuses, default=-1)

    def why_not(self) -> str:
        """Why the answer plainly does not come to the number, or an empty text."""
        reasons = [self._why_not(mention) for mention in self._right] or [NO_SUCH_NUMBER]
        return reasons[-1] if all(reasons) else ""

    def doubt(self) -> str:
        """Why a person must say whether the answer comes to the number, or an empty text where that is plain."""
        doubts = [self._doubt(mention) for mention in self._right if not self._why_not(mention)]
        return doubts[-1] if doubts and all(doubts) else ""

    def _why_not(self, mention: Mention) -> str:
        return why_not_a_value(mention) or self._why_withdrawn(mention) or self._why_outranked(mention)

    def _why_withdrawn(self, mention: Mention) -> str:
        """What undoes a number however it is marked."""
        position = mention.number.start
        if self._corrections.like(mention) > position:
            return TAKEN_BACK
        if self._hedges.like(mention) > position or (self._is_undecided and self._all.like(mention) >= 0):
            return ONE_OF_SEVERAL
        for rival in self._neighbours(mention):
            is_one_sentence = not SENTENCE_END.search(self._between(mention, rival))
            if is_one_sentence and _EQUAL_STANDING.search(mention.sentence + rival.sentence):
                return ONE_OF_SEVERAL
        return ""

    def _why_outranked(self, mention: Mention) -> str:
        position = mention.number.start
        if self._announced:
            is_announced = position in self._announced and self._leading.like(mention) < 0
            return "" if is_announced else "another number is given as the answer"
        if mention.is_bold or mention.concludes:
            return ""
        if self._is_only_a_name(mention):
            return "the number is only part of a name, a date or a time"
        if self._others and position < self._last_reuse < self._other_starts[-1]:
            return "the number is only a step of the working"
        is_lesser = mention.is_aside and self._all.like(mention) >= 0
        is_outshone = mention.unit in self._bold_units and not mention.before.endswith(": ")
        is_refuted = _SECOND_HAND.search(mention.before) and self._is_contrasted(mention)
        if is_lesser or is_outshone or is_refuted or self._conclusions.like(mention) > position:
            return "the answer comes to another number"
        return ""

    def _is_only_a_name(self, mention: Mention) -> bool:
        """`On page 42` may answer a question, but not where the writer has no result."""
        if mention.is_in_date:
            is_in_time = mention.before.endswith(":") or mention.after.startswith(":")
            return is_in_time or self._has_no_result or (self._has_other_fact and not _PREDICATE.search(mention.before))
        if _PREDICATE.search(mention.before):
            return False
        if mention.is_reference:
            return self._has_no_result
        return bool(_PROPER_NAME.search(mention.before)) and not mention.unit and admits_no_result(mention.sentence)

    def _doubt(self, mention: Mention) -> str:
        if self._announced or mention.is_bold:
            return ""
        is_given_as_fact = mention.concludes or _PREDICATE.search(mention.before)
        if not is_given_as_fact and mention.is_reference and self._has_other_fact:
            return "the number names something, and another is given as a fact"
        if not is_given_as_fact and mention.before.strip() and admits_no_result(mention.sentence):
            return "the sentence with the number says that something could not be done"
        if self._is_contrasted(mention):
            return "the answer sets another number against it"
        return ""

    def _is_contrasted(self, mention: Mention) -> bool:
        """Whether a word such as `but` leads on to another number in this one's place."""
        for rival in self._neighbours(mention):
            if rival.number.start < mention.number.start or _SUPPOSITION.search(rival.sentence):
                continue
            is_like_it = rival.unit == mention.unit or not rival.unit
            is_a_part = re.match(r" (?:of|are|were|have|had)\b", rival.after)
            if is_like_it and not is_a_part and _CONTRAST.search(self._between(mention, rival)):
                return True
        return False

    def _neighbours(self, mention: Mention) -> list[Mention]:
        """The other numbers just before and after it, if they are near and of its kind."""
        index = bisect_right(self._other_starts, mention.number.start)
        return [
            other
            for other in self._others[max(0, index - 1) : index + 1]
            if same_kind(mention.unit, other.unit) and abs(other.number.start - mention.number.start) < _SENTENCE_CHARS
        ]

    def _between(self, one: Mention, other: Mention) -> str:
        return self._text[min(one.number.end, other.number.end) : max(one.number.start, other.number.start)]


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


def _last_announcement(text: str, mentions: list[Mention]) -> range | None:
    """The rest of the last sentence that says `the answer is` or the like, and that has a number."""
    starts = [mention.number.start for mention in mentions if not (mention.is_marker or mention.is_reference)]
    for found in reversed(list(_ANNOUNCEMENT.finditer(text))):
        end = SENTENCE_END.search(text, found.end(), found.end() + _SENTENCE_CHARS)
        sentence = range(found.end(), end.start() if end else found.end() + _SENTENCE_CHARS)
        while starts and starts[-1] >= sentence.stop:
            starts.pop()
        # What follows `Result:` may be a list of figures, of which the first is not the answer.
        is_heading = "\n" in found[0] and text.startswith(("- ", "|"), found.end())
        if starts and starts[-1] in sentence and not is_heading:
            return sentence
    return None
