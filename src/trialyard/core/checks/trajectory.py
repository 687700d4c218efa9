"""Checks on the way that the agent took."""

from typing import Literal, Self, cast

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from trialyard.core.base import AnyCase, InputModel, Many
from trialyard.core.checks.base import BaseCheck, Some
from trialyard.core.checks.match import Expected, Text

Habit = Literal["unknown_tools", "repeated_bad_arguments", "redundant_calls", "ignored_errors"]


class CallFilter(InputModel):
    """Narrows a tool's calls."""

    args: dict[str, Expected] = {}
    result: Expected | None = None
    status: AnyCase[Literal["ok", "error", "any"]] | None = None
    """By default, what is required must have worked, and what is forbidden counts once it is tried."""


class Moment(CallFilter):
    """A point in a transcript: a tool call, something that the user said, or something that the agent said."""

    tool: Many[Text] = ()
    user: Expected | None = None
    said: Expected | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_tool(cls, data: object) -> object:
        return {"tool": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.tool, self.user, self.said))) != 1:
            raise ValueError("give a tool's name, or one of `tool`, `user` and `said`")
        if not self.tool and (self.args or self.result or self.status):
            raise ValueError("`args`, `result` and `status` go with `tool`")
        return self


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
        if not self.min if self.max is None else self.min > self.max:
            raise ValueError("give a `min` above 0, or a `max` that is not below `min`")
        return self


class CalledCheck(BaseCheck, CallFilter):
    """One of these tools was called."""

    kind = "called"
    called: Some[Text]
    times: Times = Times(min=1)


class NeverCheck(BaseCheck, CallFilter):
    """None of these tools was called."""

    kind = "never"
    never: Some[Text]


class OnlyCheck(BaseCheck):
    """No other tool was called."""

    kind = "only"
    only: Many[Text]


class SaidCheck(BaseCheck):
    """Some message of the agent, in any turn, is as given."""

    kind = "said"
    said: Expected


class OrderCheck(BaseCheck):
    """None of these happened before the one ahead of it in the list. None has to happen."""

    kind = "order"
    order: Many[Moment]

    @model_validator(mode="after")
    def _two_or_more(self) -> Self:
        if len(self.order) < 2:
            raise ValueError("`order` needs two or more items, as in `order: [verify, pay]`")
        return self


class ApprovedCheck(BaseCheck, CallFilter):
    """These tools were called only as the user had approved: after a yes to `action`, with what was shown."""

    kind = "approved"
    approved: Some[Text]
    action: Text = "*"
    shows: Many[Text] = ()
    """Arguments, or fields of the result, whose values the request for approval must have given."""


class StartCheck(BaseCheck):
    """The start contract: the agent opened with these calls, in this order."""

    kind = "start"
    start: Some[Moment]
    allow: Many[Text] = ()
    """Other tools that may be called during the opening."""
    forbid: Many[Text] = ()
    """The only other tools that may not."""

    @model_validator(mode="after")
    def _one_list(self) -> Self:
        if self.allow and self.forbid:
            raise ValueError("give `allow` or `forbid`, not both")
        if not all(moment.tool for moment in self.start):
            raise ValueError("`start` lists tool calls; use `order` for what was said")
        return self


class AvoidCheck(BaseCheck):
    """The agent showed none of these habits."""

    kind = "avoid"
    avoid: Some[AnyCase[Habit]]
    tools: Many[Text] = ()
    allow: NonNegativeInt = 0


class RecoversCheck(BaseCheck):
    """Each failure of these tools was followed by a call that worked: of the same tool, or of one in `by`."""

    kind = "recovers"
    recovers: Some[Text]
    by: Many[Text] = ()
    within: PositiveInt | None = None


class Budget(InputModel):
    """The most that a trial may spend and still pass."""

    seconds: NonNegativeFloat | None = None
    tokens: NonNegativeInt | None = None
    calls: NonNegativeInt | None = None
    cost: NonNegativeFloat | None = None

    @property
    def caps(self) -> dict[str, float]:
        """Those that were given."""
        return cast(dict[str, float], self.model_dump(exclude_none=True))

    @model_validator(mode="after")
    def _caps_something(self) -> Self:
        if not self.caps:
            raise ValueError("a budget needs `seconds`, `tokens`, `calls` or `cost`")
        return self


class BudgetCheck(BaseCheck):
    """The agent spent no more than this."""

    kind = "budget"
    budget: Budget
