"""What every check has."""

from typing import Annotated, ClassVar, TypeVar

from pydantic import AfterValidator

from trialyard.core.base import InputModel, Many

T = TypeVar("T")


def _not_empty(items: tuple[object, ...]) -> tuple[object, ...]:
    if not items:
        raise ValueError("needs a value")
    return items


Some = Annotated[Many[T], AfterValidator(_not_empty)]
"""One or more. Pydantic's own `min_length` would complain a second time about a list with a wrong item."""


class BaseCheck(InputModel):
    """One assertion over evidence."""

    kind: ClassVar[str]
    """The key that selects this check in a task file."""
    name: str = ""
