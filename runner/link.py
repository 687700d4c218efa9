"""The worker's end of the sandbox protocol: calls that survive a broken connection, and the lease."""

import asyncio
import itertools
import time
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp

from ..contracts.policy import Stop, Stopped
from .guest import wire
from .host import Host

Fields = dict[str, Any]

_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=wire.POLL_SECONDS + 10)


class Link:
    """Calls one sandbox's verbs."""

    def __init__(self, host: Host, token: str, lease_seconds: float) -> None:
        self._host = host
        self._token = token
        self._lease_seconds = lease_seconds
        self._ids = itertools.count()
        self._heard = time.monotonic()

    async def call(self, verb: str, payload: bytes = b"", /, **arguments: object) -> Fields:
        """Runs a verb once. Raises Stopped where a limit was broken or the sandbox stays out of reach."""
        body = wire.encode(arguments, payload)
        headers = {wire.TOKEN_HEADER: self._token, wire.CALL_HEADER: str(next(self._ids))}
        pause_seconds = 0.01
        while not (reply := await self._send(verb, headers, body)):
            if time.monotonic() - self._heard > self._lease_seconds:
                raise await self._host.explain()
            if reply is None:
                await asyncio.sleep(pause_seconds := min(pause_seconds * 1.5, 1))
        fields, payload = wire.decode(reply)
        if breach := fields.pop("breach", None):
            raise Stopped(Stop(breach[0]), breach[1])
        if "refusal" in fields:
            raise wire.Refusal(fields["refusal"])
        return {**fields, "payload": payload} if payload else fields

    async def _send(self, verb: str, headers: dict[str, str], body: bytes) -> bytes | None:
        """The reply; nothing while the call is still running; None where the server was not reached."""
        host = self._host
        try:
            headers = headers | await host.headers()
            async with host.session.post(
                f"{host.url}/{verb}", data=body, headers=headers, timeout=_TIMEOUT
            ) as response:
                reply = await response.read()
        except (aiohttp.ClientError, TimeoutError):
            return None
        if response.status == 413 and wire.REPLY_HEADER in response.headers:
            raise wire.Refusal(f"the request is over {wire.MAX_REQUEST_BYTES >> 20} MiB")
        # A refused token means that the address has passed to another pod.
        if response.headers.get(wire.REPLY_HEADER) != wire.VERSION or response.status not in (200, 202):
            return None
        self._heard = time.monotonic()
        return reply

    @asynccontextmanager
    async def watched(self) -> AsyncGenerator[None]:
        """Keeps the lease, and ends the block with Stopped as soon as the sandbox is lost."""
        reasons: list[Stopped] = []

        async def keep() -> None:
            lost = self._host.lost
            try:
                while not (await asyncio.wait([lost], timeout=self._lease_seconds / 6))[0]:
                    if time.monotonic() - self._heard > self._lease_seconds / 12:
                        ping = asyncio.ensure_future(self.call("ping"))
                        try:
                            await asyncio.wait([lost, ping], return_when=asyncio.FIRST_COMPLETED)
                        finally:
                            ping.cancel()
                        if not lost.done():
                            ping.result()
                reasons.append(lost.result())
            except Stopped as stopped:
                reasons.append(stopped)
            scope.reschedule(0)

        try:
            async with asyncio.timeout(None) as scope:
                keeper = asyncio.create_task(keep())
                try:
                    yield
                finally:
                    keeper.cancel()
        except TimeoutError:
            if not reasons:
                raise
            raise reasons[0] from None
