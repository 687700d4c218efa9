"""The third stage: a model reads severe conversations, within a budget."""

from collections.abc import Iterable
from typing import Literal

from trialyard.audit.models import Audited, ModelAnalysis
from trialyard.core.agent import Endpoint
from trialyard.core.check_traits import FailureType
from trialyard.core.evidence import Evidence
from trialyard.core.excerpts import excerpt
from trialyard.core.masking import Mask, map_text
from trialyard.core.stops import Verdict
from trialyard.graders.judge import Grounded, NoReply, ask
from trialyard.llm.client import Listener, ModelClient
from trialyard.llm.failures import RequestFailure
from trialyard.llm.types import Answered, RawRequest, Request

_QUESTION = """Rules flagged this production conversation, and rules can be wrong: see the part "file rules".
Follow what the agent read and called, and find the first step at which it went wrong. Reply with "quote", "reason" \
(the cause), "failure_type", "fix" (one sentence on what to change in its prompt, skills or tools) and "verdict": \
"fault" if the agent was at fault, "no_fault" if the rules misjudged it, "unclear" if the record is not enough."""
_GIVE_UP_AFTER = 3


class _Diagnosis(Grounded):
    failure_type: FailureType
    fix: str
    verdict: Literal["fault", "no_fault", "unclear"]

    @property
    def abstains(self) -> bool:
        return self.verdict == "unclear"


class Analyst(ModelClient):
    """A model, and the count of the tokens that it has spent."""

    def __init__(self, endpoint: Endpoint, max_tokens: int | None) -> None:
        super().__init__(endpoint)
        self._max_tokens = max_tokens
        self.tokens = 0

    async def send(
        self, replica: str, request: Request | RawRequest, seconds: float, listener: Listener | None = None
    ) -> Answered | RequestFailure:
        """Counts every request, retries too. Where a server reports no usage, four characters count as a token."""
        outcome = await super().send(replica, request, seconds, listener)
        if isinstance(outcome, Answered):
            usage = outcome.reply.usage
            self.tokens += (usage.input or 0) + (usage.output or 0) or len(str(request)) // 4
        return outcome

    async def analyse(self, severe: Iterable[tuple[Audited, Evidence]], mask: Mask) -> list[ModelAnalysis]:
        """One at a time, so that the tokens are overspent by one conversation at most. The model sees masked text."""
        done: list[ModelAnalysis] = []
        unanswered = 0
        try:
            for audited, exact in severe:
                if unanswered >= _GIVE_UP_AFTER or (self._max_tokens and self.tokens >= self._max_tokens):
                    break
                evidence = Evidence.model_validate(map_text(exact.model_dump(mode="json"), mask))
                broken = (reason for reason in audited.reasons if reason.verdict is Verdict.FAIL)
                rules = "\n".join(f"{r.rule}: expected {r.expected}; found {r.found}" for r in broken)
                reply = await ask(self, evidence, {"rules": rules}, _QUESTION, _Diagnosis)
                if isinstance(reply, NoReply):
                    unanswered += not reply.too_long
                    done.append(ModelAnalysis(finding=audited.finding, verdict="not_analysed", reason=mask(reply.why)))
                else:
                    unanswered = 0
                    said = {key: excerpt(mask(text), 600) for key, text in reply.model_dump().items()}
                    done.append(ModelAnalysis.model_validate({"finding": audited.finding, **said}))
        finally:
            await self.close()
        return done
