"""How a task says what a text or a value must be, wherever one is compared."""

from typing import Annotated, Self, cast

import regex
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    JsonValue,
    NonNegativeFloat,
    Tag,
    model_validator,
)

from ..model import Many, Spec


def _compiles(pattern: str) -> str:
    try:
        regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"'{pattern}' is not a regular expression: {error}") from None
    return pattern


Text = Annotated[str, Field(min_length=1)]
Pattern = Annotated[Text, AfterValidator(_compiles)]


class Match(Spec):
    """Conditions on one text or value. All that are given must hold."""

    equals: JsonValue = None
    contains: Many[Text] = ()
    word: Many[Text] = ()
    any_word: Many[Text] = ()
    lacks: Many[Text] = ()
    pattern: Pattern | None = None
    not_pattern: Pattern | None = None
    number: float | None = None
    tolerance: NonNegativeFloat = 0
    min: float | None = None
    max: float | None = None
    empty: bool | None = None

    @property
    def conditions(self) -> dict[str, JsonValue]:
        """Those that were given."""
        return self.model_dump(mode="json", include=set(Match.model_fields), exclude_defaults=True)

    @model_validator(mode="before")
    @classmethod
    def _no_blank_condition(cls, data: object) -> object:
        """A condition left blank would hold for anything. A stored check spells out every key, blank or not."""
        given = cast(dict[str, object], data) if isinstance(data, dict) else {}
        blank = [key for key in Match.model_fields if key in given and given[key] is None]
        if blank and not Match.model_fields.keys() <= given.keys():
            raise ValueError(f"`{blank[0]}` needs a value; for null, write `empty: true`")
        return cast(object, data)

    @model_validator(mode="after")
    def _tolerance_of_something(self) -> Self:
        if self.tolerance and self.number is None:
            raise ValueError("`tolerance` goes with `number`")
        return self


def _bare_value(data: object) -> object:
    if isinstance(data, dict | Match):
        return cast(object, data)
    return {"empty": True} if data is None else {"equals": data}


def _says_something(match: Match) -> Match:
    if not match.conditions:
        raise ValueError("give a value, or a condition such as `contains`, `word` or `number`")
    return match


Expected = Annotated[Match, BeforeValidator(_bare_value), AfterValidator(_says_something)]
"""A bare value stands for `equals`."""

Row = Annotated[
    Annotated[dict[str, Expected], Tag("by column")] | Annotated[Many[Expected], Tag("by position")],
    Discriminator(lambda row: "by column" if isinstance(row, dict) else "by position"),
]
