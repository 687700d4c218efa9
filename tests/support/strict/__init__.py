"""Strict mocks of model services: they speak the real protocols, and refuse what the real services refuse.

    with strict_server("deepseek", in_turn(Turn(calls=[Call("shell", {"command": "ls"})]), Turn("Done."))) as server:
        agent = server.endpoint  # kind, base_url and model

A script is a function from a `Request` to a `Turn` or a fault, and the same script drives every protocol.
Field names are checked against the types of the `openai` and `anthropic` packages. The other rules, and the words of
the errors, follow the services' documentation and public bug reports; they were not compared with the live services.
"""

from support.strict.faults import Broken, Dripped, Error, ErrorInside, Hangup, Plain, Raw, Stalled
from support.strict.script import Call, Request, Turn, Usage, after, in_turn
from support.strict.server import strict_server
from support.strict.services import PROTOCOLS, SERVICES

__all__ = [
    "PROTOCOLS",
    "SERVICES",
    "Broken",
    "Call",
    "Dripped",
    "Error",
    "ErrorInside",
    "Hangup",
    "Plain",
    "Raw",
    "Request",
    "Stalled",
    "Turn",
    "Usage",
    "after",
    "in_turn",
    "strict_server",
]
