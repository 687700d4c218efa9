"""A reason why an approval may not cover a call."""

from collections.abc import Iterable
from typing import NamedTuple


class Objection(NamedTuple):
    """Words that follow the call in a reason, such as `with amount 84000, where the user approved another`."""

    text: str
    is_certain: bool = True
    """Where it is not, the request can be read either way, and a person must say."""


def another_was_approved(value: object) -> Objection:
    """The request plainly gives something else in this value's place."""
    return Objection(f"with {value}, where the user approved another")


def may_not_be_approved(value: object) -> Objection:
    """The request gives something that may or may not stand in this value's place."""
    return Objection(f"with {value}, which may not be what the user approved", is_certain=False)


def gravest(objections: Iterable[Objection | None]) -> Objection | None:
    """The first that is certain, or else the first."""
    return min(filter(None, objections), key=lambda objection: not objection.is_certain, default=None)
