"""The way to a guest server that has no address: its container's standard input and output."""

import asyncio
import itertools
from collections.abc import Mapping
from contextlib import suppress

from trialyard.runner.guest import wire
from trialyard.runner.sandbox.backend import GuestResponse
from trialyard.runner.sandbox.bootstrap import guest_package

GREETING = "trialyard is ready"
"""The line that a container prints once it waits for the server's code."""

_RESPONSE_SECONDS = wire.POLL_SECONDS + 10


def stdio_arguments(user: int, lease_seconds: float) -> list[str]:
    """What to add to `guest_command`, in a container that starts as root, for a server on these streams."""
    return [GREETING, str(user), str(lease_seconds)]


class StdioTransport:
    """A `GuestTransport` over one pair of streams. Requests are numbered, so any number may be under way."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[GuestResponse]] = {}

    def send_code(self) -> None:
        """Brings the server's code to a container that has printed the greeting. Its lease starts here."""
        package = guest_package()
        self._writer.write(b"%d\n%s" % (len(package), package))

    async def receive(self) -> None:
        """Hands each response to its request, until the stream ends."""
        with suppress(asyncio.IncompleteReadError, OSError):
            while True:
                head = await self._reader.readexactly(wire.RESPONSE_HEAD.size)
                number, status, size = wire.RESPONSE_HEAD.unpack(head)
                body = await self._reader.readexactly(size)
                waiting = self._waiting.get(number)
                if waiting and not waiting.done():
                    waiting.set_result(GuestResponse(status, wire.VERSION, body))

    async def post(self, verb: str, headers: Mapping[str, str], body: bytes) -> GuestResponse | None:
        """Sends one request. Returns None where no response came."""
        if len(body) > wire.MAX_REQUEST_BYTES:
            return GuestResponse(413, wire.VERSION, b"")
        if self._writer.is_closing():
            return None
        number = next(self._numbers)
        response = self._waiting[number] = asyncio.get_running_loop().create_future()
        head = wire.REQUEST_HEAD.pack(number, headers[wire.CALL_HEADER].encode(), verb.encode(), len(body))
        self._writer.write(head + body)
        try:
            async with asyncio.timeout(_RESPONSE_SECONDS):
                return await response
        except TimeoutError:
            return None
        finally:
            del self._waiting[number]
