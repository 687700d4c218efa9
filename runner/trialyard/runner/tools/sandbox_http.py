"""Lets an HTTP client on the worker call a server that only the sandbox can reach."""

from collections.abc import AsyncIterator
from contextlib import suppress

import httpx2

from trialyard.core.stops import Stopped
from trialyard.runner.guest.wire import GuestError
from trialyard.runner.sandbox.sandbox import Sandbox


class SandboxTransport(httpx2.AsyncBaseTransport):
    """Has the guest server send each request, so the worker needs no route to the sandbox's other containers."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        """The response, whose body is fetched as it is read."""
        body = await request.aread()
        try:
            head = await self._sandbox.open_http(request.method, str(request.url), dict(request.headers), body)
        except GuestError as error:
            raise httpx2.ConnectError(str(error), request=request) from None
        headers = [(name, value) for name, value in head.headers]
        return httpx2.Response(head.status, headers=headers, stream=_Body(self._sandbox, head.response))


class _Body(httpx2.AsyncByteStream):
    def __init__(self, sandbox: Sandbox, response: int) -> None:
        self._sandbox = sandbox
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while part := await self._sandbox.read_http(self._response):
                yield part
        except GuestError as error:
            raise httpx2.ReadError(str(error)) from None

    async def aclose(self) -> None:
        with suppress(GuestError, Stopped):  # the next verb raises for a sandbox that is lost
            await self._sandbox.close_http(self._response)
