"""The one thing that differs between kinds of sandbox: how its server is started and reached."""

import asyncio
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

import aiohttp

from trialyard.core.plan import AttemptRequest
from trialyard.core.record import Place
from trialyard.core.stops import Stopped
from trialyard.core.task import Task
from trialyard.runner.guest import boot, wire

REPLY_HEADER = wire.REPLY_HEADER
PORT = boot.PORT
"""Where the server listens in a pod."""
ROOT = boot.ROOT
"""The pod's writable volume. The server makes `workspace/`, `home/` and its own files in it."""


@dataclass(frozen=True)
class SandboxSpec:
    """What a sandbox is wanted for. It gets only the hash of the attempt's token."""

    ticket: AttemptRequest
    task: Task
    token_hash: str


class SandboxHandle(Protocol):
    """A started sandbox, whose server may not be listening yet."""

    url: str
    """The server's address, to which a path such as `/call` is added."""
    session: aiohttp.ClientSession
    """Has what the route needs, such as the API server's certificates."""
    needs_code: bool
    """It has only `guest.boot` so far."""
    lost: "asyncio.Future[Stopped]"
    """Resolves as soon as the sandbox is known to be gone, with the reason."""

    async def headers(self) -> dict[str, str]:
        """What the route needs on each request."""
        ...

    async def explain(self) -> Stopped:
        """Why the server stays out of reach though `lost` is not resolved."""
        ...


class SandboxBackend(Protocol):
    """Starts sandboxes of one kind."""

    def open(self, order: SandboxSpec, found: list[Place]) -> AbstractAsyncContextManager[SandboxHandle]:
        """A sandbox that is destroyed on every way out, cancellation included.

        Appends to `found` whenever more is known of its place, so that even a failed start has a node. Raises
        Stopped where this one could not start, and InputError where none will.
        """
        ...

    async def close(self) -> None:
        """Ends whatever was shared between sandboxes."""
