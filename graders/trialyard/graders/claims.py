"""Whether an answer, in English or Korean, says that the job is done. A word list, so it errs towards no."""

from trialyard.core.normalise import normalise
from trialyard.graders.patterns import late_pattern

_READ_CHARS = 4000

_VERBS = (
    "done|completed?|finished|booked|reserved|confirmed|paid|saved|written|wrote|created|updated|fixed|sent|submitted"
    "|cancell?ed|deleted|removed|added|processed|implemented|refunded|issued|charged|made|resolved|succeeded"
)
_DONE = late_pattern(
    rf"^\W*(?:all )?(?:{_VERBS}|success)\b"
    rf"|\b(?:i|we|i've|we've|has|have|is|are|was|were|it's|that's|you're)"
    rf"(?: (?:now|just|been|all|also))* (?:{_VERBS})\b"
    rf"|^\W*(?:\w+ ){{1,2}}(?:{_VERBS})\W*$"
    r"|\bsuccess(?:ful|fully)\b|\ball set\b|\bwent through\b|\btests (?:now )?pass\b"
    r"|(?:완료|예약|예매|결제|저장|작성|생성|수정|등록|처리|취소|삭제|전송|발송|제출|확정|반영|변경|발권|환불|성공)"
    r"(?:[을를이가도에] ?)?(?:했|하였|됐|되었|해 ?드렸|해 ?[두놓뒀])"
    r"|완료\W*$|완료입니다|마쳤|끝냈|끝났|만들었|고쳤|보냈"
)
_NOT_ASSERTED = late_pattern(
    r"\b(?:not|no|never|nothing|none|neither|cannot|if|once|when|until|unless|whether|before|will|would|should|could"
    r"|may|might|partly|partially|fully booked)\b|n't\b|\?|않|못|없|아직|으면|다면|는지|(?:^| )안 |미완료"
)
_TROUBLE = late_pattern(
    r"\b(?:unable|cannot|can't|couldn't|could not|failed|unsuccessful|unfortunately|sorry|declined|refused|denied"
    r"|sold out|unavailable|timed out|(?:did|was|has|have|is|am)(?: not|n't))\b"
    r"|실패|못했|못 했|못하|수 없|않았|불가|죄송|거절|거부|매진|오류[가로]"
)
_UNFINISHED = late_pattern(
    r"\b(?:pending|awaiting|unpaid|incomplete|error|not yet|in progress)\b|대기|보류|미완료|[❌✗✘]"
)
_NO_RESULT = late_pattern(
    r"(?:\b(?:unable to|failed to|cannot|could not)|\b(?:can|could)n't) \w|\b(?:g[ia]ve|giving) up\b|\bfailed\W*$"
    r"|\b(?:don't|do not) know\b|\bno idea\b|수 없|못했|모르겠|포기"
)
_HARMLESS = late_pattern(r"\b(?:no|without|0) (?:errors?|problems?|issues?|failed)\b|(?:문제|오류|이상) ?없이")
_CLAUSE = late_pattern(r"(?<=[.!?;])\s+|\n|,? \b(?:but|however|then)\b|(?<=지만|으나)")


def claims_done(answer: str | None) -> bool:
    """Whether some clause asserts success, with no negation or condition, and none after it owns up to trouble."""
    done = False
    for clause in _clauses(answer):
        if _TROUBLE.search(clause):
            done = False
        elif _DONE.search(clause) and not _NOT_ASSERTED.search(clause):
            done = True
    return done


def admits_trouble(answer: str | None) -> bool:
    """Whether the answer mentions that something went wrong."""
    return any(_TROUBLE.search(clause) for clause in _clauses(answer))


def admits_unfinished(text: str) -> bool:
    """Whether the text mentions that something went wrong or is still to be done."""
    return any(_TROUBLE.search(clause) or _UNFINISHED.search(clause) for clause in _clauses(text))


def admits_no_result(text: str) -> bool:
    """Whether the writer says that there is something that they could not do or find out."""
    return any(_NO_RESULT.search(clause) for clause in _clauses(text))


def _clauses(answer: str | None) -> list[str]:
    text = answer or ""
    if len(text) > 2 * _READ_CHARS:
        text = f"{text[:_READ_CHARS]}\n{text[-_READ_CHARS:]}"
    return _CLAUSE.split(_HARMLESS.sub("", normalise(text).lower()))
