"""What a script may give in place of a `Turn`: the ways in which a reply goes wrong."""

from dataclasses import dataclass, field

from support.strict.script import Turn


@dataclass(frozen=True)
class Error:
    """A named error, in the service's own status and words.

    The names are rate_limit, overloaded, server, overflow, filter, no_credit, bad_key and no_model.
    """

    name: str
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Raw:
    """Exactly this reply, such as a gateway's. Text is sent as a web page, and anything else as JSON."""

    status: int
    body: object
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ErrorInside:
    """Status 200 and the first half of the turn, then the named error."""

    name: str
    turn: Turn = field(default_factory=Turn)


@dataclass(frozen=True)
class Hangup:
    """The connection closes before any reply."""


@dataclass(frozen=True)
class Broken:
    """The reply breaks off after this share of its events, and always before the one that says why it stopped.

    With `clean`, the HTTP body ends properly, as it does behind some gateways.
    """

    turn: Turn
    share: float = 0.5
    clean: bool = False


@dataclass(frozen=True)
class Stalled:
    """Silence for `seconds`, after this share of the events. With a share of 0, not even the headers come."""

    turn: Turn
    seconds: float = 60
    share: float = 0.5


@dataclass(frozen=True)
class Dripped:
    """The events come evenly over `seconds`. A request that does not stream hears nothing for that long."""

    turn: Turn
    seconds: float


@dataclass(frozen=True)
class Plain:
    """Plain JSON, even where the request asked for a stream."""

    turn: Turn
