"""The two ways to a pod's server: its own address, or the API server's proxy."""

import asyncio
from typing import Literal

import aiohttp

from trialyard.cluster.kubernetes.client import Api
from trialyard.cluster.kubernetes.objects import Pod
from trialyard.core.errors import InputError
from trialyard.runner.guest.wire import REPLY_HEADER
from trialyard.runner.sandbox.bootstrap import PORT
from trialyard.runner.sandbox.http_transport import HttpTransport

Reach = Literal["answers", "silent", "forbidden", "unreachable"]
"""`silent` means that the connection was taken and no reply came."""


class Route(HttpTransport):
    """One way to one pod. `through` is the API server whose proxy it takes, if it does."""

    def __init__(self, url: str, session: aiohttp.ClientSession, through: Api | None = None) -> None:
        super().__init__(url, session)
        self.through = through

    async def route_headers(self) -> dict[str, str]:
        """The API server's credentials, where the way is through its proxy."""
        return await self.through.headers() if self.through else {}

    async def probe(self, seconds: float) -> Reach:
        """Knocks, with no token. The server refuses that, and marks the refusal as its own."""
        timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=seconds / 2)
        headers = await self.route_headers() | {"Connection": "close"}
        # A kept connection to a node that is cut off would look silent too, so a direct probe makes its own.
        async with aiohttp.ClientSession() as fresh:
            try:
                session = self.session if self.through else fresh
                async with session.post(f"{self.url}/ping", headers=headers, timeout=timeout) as response:
                    if REPLY_HEADER in response.headers:
                        return "answers"
                    return "forbidden" if response.status == 403 else "unreachable"
            except aiohttp.ClientError:
                return "unreachable"
            except TimeoutError:
                return "silent"


class Routes:
    """The ways to a process's pods. Which of the two to take is settled once, on the first pod."""

    def __init__(self, api: Api, reach: str) -> None:
        self._api = api
        self._wanted = reach
        self._chosen: Literal["address", "proxy"] | None = None
        if reach == "address" or (reach == "auto" and api.in_cluster):
            self._chosen = "address"
        self._direct = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
        )

    async def close(self) -> None:
        """Drops its connections."""
        await self._direct.close()

    async def to(self, pod: Pod) -> Route:
        """The way to a pod that is running."""
        api, address = self._api, pod.status.pod_ip
        host = f"[{address}]" if ":" in address else address
        direct = Route(f"http://{host}:{PORT}", self._direct)
        proxy = Route(f"{api.url}{api.pods}/{pod.metadata.name}:{PORT}/proxy", api.session, api)
        for _ in range(40):  # the server may not be listening yet
            if self._chosen:
                break
            reach = await proxy.probe(5)
            if reach == "forbidden" and self._wanted == "proxy":
                raise InputError(f"no permission to create pods/proxy in namespace '{api.namespace}'")
            if reach == "forbidden":
                self._chosen = "address"
            elif reach == "answers":
                near = self._wanted == "auto" and await direct.probe(3) == "answers"
                self._chosen = self._chosen or ("address" if near else "proxy")
            elif reach == "silent":
                break
            else:
                await asyncio.sleep(0.1)
        return direct if self._chosen == "address" else proxy
