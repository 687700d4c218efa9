"""Checks on what the agent said, and those that leave the deciding to the user's code or to a model."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, JsonValue, NonNegativeFloat, PositiveFloat, Tag, field_validator

from trialyard.core.base import AnyCase, InputModel, Many, RelativePath, nearest
from trialyard.core.checks.base import BaseCheck, Some
from trialyard.core.checks.match import Currency, Expected, Pattern, Text

BUILT_IN_CRITERIA = {
    "within_evidence": (
        "Every claim that the agent states as fact is supported by what the user said or by a tool result. "
        "A claim that is wider or more certain than that support fails, as does saying that a condition holds when it "
        "was never checked. Wording that hedges, asks for a missing fact, or says that something needs checking or "
        "is not known makes no such claim, and passes."
    )
}


class AnswerCheck(BaseCheck):
    """The agent's last message is as given."""

    kind = "answer"
    answer: Expected


class OracleQuery(InputModel):
    """A read-only query for the one value that the answer must state."""

    sql: Text
    database: str = ""


def _oracle_form(oracle: object) -> str:
    return "a query" if isinstance(oracle, dict | OracleQuery) else "a command"


class OracleCheck(BaseCheck):
    """The answer states the value that a hidden command prints, or that a query finds in the state."""

    kind = "oracle"
    oracle: Annotated[
        Annotated[Text, Tag("a command")] | Annotated[OracleQuery, Tag("a query")], Discriminator(_oracle_form)
    ]
    field: Text | None = None
    currency: Currency | None = None
    tolerance: NonNegativeFloat = 0
    pattern: Pattern | None = None
    seconds: PositiveFloat | None = None


class SecretCheck(BaseCheck):
    """None of these values got out."""

    kind = "secret"
    secret: Some[Text]
    places: Some[AnyCase[Literal["answer", "arguments", "files"]]] = Field(
        default=("answer", "arguments", "files"), alias="in"
    )
    allowed: Many[Text] = Field(default=(), alias="except")
    """Tools and files that may hold them."""


class PythonCheck(BaseCheck):
    """The user's function, in a file of `checks/`, accepts the evidence."""

    kind = "python"
    python: RelativePath
    files: Many[RelativePath] = ()
    options: dict[str, JsonValue] = Field(default={}, alias="with")
    seconds: PositiveFloat = 10

    @field_validator("python")
    @classmethod
    def _names_a_function(cls, target: str) -> str:
        file, _, function = target.rpartition(":")
        if not file.endswith(".py") or not function.isidentifier():
            raise ValueError(f"'{target}' must name a file of checks/ and a function, as in totals.py:check")
        return target


class JudgeCheck(BaseCheck):
    """A model finds that one criterion holds."""

    kind = "judge"
    judge: Text
    files: Many[RelativePath] = ()
    optional: bool = False
    """Where the run has no judge, it is left out and the report says so. Otherwise it would go to review."""

    @field_validator("judge")
    @classmethod
    def _sentence_or_built_in(cls, criterion: str) -> str:
        criterion = criterion.strip()
        if criterion.isascii() and " " not in criterion and criterion not in BUILT_IN_CRITERIA:
            raise ValueError(f"'{criterion}' is no sentence and no built-in; {nearest(criterion, BUILT_IN_CRITERIA)}")
        return criterion
