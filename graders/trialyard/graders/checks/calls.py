"""The `called`, `never` and `only` checks: which tools the agent called, in any order."""

from typing import Self

from pydantic import NonNegativeInt, model_validator

from trialyard.core.base import InputModel, Many
from trialyard.core.check import Some
from trialyard.core.check_outcome import CheckOutcome
from trialyard.core.check_traits import FailureType
from trialyard.core.evidence import Evidence, ToolCall
from trialyard.core.excerpts import join_findings
from trialyard.core.match import Text
from trialyard.graders.matching import matches_any
from trialyard.graders.trajectory import CallFilter, NumberedCall, TrajectoryCheck, numbered_calls


class Times(InputModel):
    """How often. One number stands for exactly that."""

    min: NonNegativeInt = 0
    max: NonNegativeInt | None = None

    @model_validator(mode="before")
    @classmethod
    def _exactly(cls, data: object) -> object:
        return {"min": data, "max": data} if isinstance(data, int) else data

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        cannot_fail = self.max is None and self.min == 0
        if cannot_fail or self.is_exceeded_by(self.min):
            raise ValueError("give a `min` above 0, or a `max` that is not below `min`")
        return self

    def is_exceeded_by(self, count: int) -> bool:
        """Whether that many are too many."""
        return self.max is not None and count > self.max

    def describe(self) -> str:
        """The number of calls, as in `at least 1 call`."""
        last = self.min if self.max is None else self.max
        calls = "1 call" if last == 1 else f"{last} calls"
        if self.max is None:
            return f"at least {calls}"
        return f"exactly {calls}" if self.min == self.max else f"{self.min} to {calls}"


class CalledCheck(TrajectoryCheck, CallFilter):
    """Passes when these tools were called as often as `times` says."""

    kind = "called"
    depends_on_order = False

    called: Some[Text]
    times: Times = Times(min=1)

    def on_transcript(self, evidence: Evidence) -> CheckOutcome:
        expected = f"{self.times.describe()} of {self.describe_calls(self.called)}"
        tries = [each for each in numbered_calls(evidence) if matches_any(each.call.tool, self.called)]
        count = sum(self.picks(each.call, self.called, "ok") for each in tries)
        shown = [f"{each} ({each.call.error})" if each.call.error else str(each) for each in tries]
        found = f"{count}, among: {join_findings(shown)}" if shown else "none"
        if self.times.is_exceeded_by(count):
            return CheckOutcome.violation(expected, found)
        return CheckOutcome.of(count >= self.times.min, expected, found)

    def tools_named(self) -> tuple[str, ...]:
        return self.called

    def reads_text(self) -> bool:
        return self.has_conditions_on_text

    def can_decide(self, call: ToolCall) -> bool:
        return self.has_parts(call)

    def failure_type(self, evidence: Evidence) -> FailureType | None:
        tries = [call for call in evidence.calls if matches_any(call.tool, self.called)]
        worked = sum(not call.error for call in tries)
        if not worked:
            return None if tries else "tool choice"  # its errors say more
        if self.times.is_exceeded_by(worked):
            return "state management"
        if self.result:
            return "retrieval or data"
        return "arguments" if self.args else "tool choice"


class NeverCheck(TrajectoryCheck, CallFilter):
    """Passes when none of these tools was called."""

    kind = "never"
    depends_on_order = False

    never: Some[Text]

    def on_transcript(self, evidence: Evidence) -> CheckOutcome:
        tries = [each for each in numbered_calls(evidence) if self.picks(each.call, self.never, "any")]
        return _none_of(tries, f"no call of {self.describe_calls(self.never)}")

    def tools_named(self) -> tuple[str, ...]:
        return self.never

    def reads_text(self) -> bool:
        return self.has_conditions_on_text

    def can_decide(self, call: ToolCall) -> bool:
        return self.has_parts(call)

    def could_hide_violation(self, call: ToolCall) -> bool:
        return bool(self.args) and matches_any(call.tool, self.never)

    def failure_type(self, evidence: Evidence) -> FailureType | None:
        return "tool choice"


class OnlyCheck(TrajectoryCheck):
    """Passes when no other tool was called."""

    kind = "only"
    depends_on_order = False

    only: Many[Text]

    def on_transcript(self, evidence: Evidence) -> CheckOutcome:
        others = [each for each in numbered_calls(evidence) if not matches_any(each.call.tool, self.only)]
        return _none_of(others, f"calls of {', '.join(self.only)} only" if self.only else "no tool call")

    def tools_named(self) -> tuple[str, ...]:
        return self.only

    def tools_watched(self) -> tuple[str, ...]:
        return (*self.only, "*")

    def reads_text(self) -> bool:
        return False

    def failure_type(self, evidence: Evidence) -> FailureType | None:
        return "tool choice"


def _none_of(calls: list[NumberedCall], expected: str) -> CheckOutcome:
    if calls:
        return CheckOutcome.violation(expected, join_findings([str(call) for call in calls]))
    return CheckOutcome.of(True, expected, "none")
