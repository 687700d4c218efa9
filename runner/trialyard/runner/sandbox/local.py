"""Local sandboxes: a folder and its processes. They keep trials apart, and are no security boundary."""

import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp

from trialyard.core.errors import InputError
from trialyard.core.record import Place
from trialyard.core.stops import Stop, Stopped
from trialyard.runner.sandbox.backend import SandboxHandle, SandboxSpec
from trialyard.runner.sandbox.hidden_folders import write_view
from trialyard.store.scratch import Scratch, scratch_root

_BOOT = "import sys; sys.path.append(sys.argv[3]); from guest import forker; import sqlite3; forker.main()"
_END_SECONDS = 30


class _LocalHost:
    needs_code = False

    def __init__(self, port: int, session: aiohttp.ClientSession, lifeline: socket.socket) -> None:
        self.url = f"http://127.0.0.1:{port}"
        self.session = session
        self.lost: asyncio.Future[Stopped] = asyncio.get_running_loop().create_future()
        self._lifeline = lifeline
        self.lost.get_loop().add_reader(lifeline, self._ended)

    def _ended(self) -> None:
        self.lost.get_loop().remove_reader(self._lifeline)
        self._lifeline.close()
        self.lost.set_result(Stopped(Stop.SANDBOX_KILLED, "the sandbox's server was killed"))

    async def headers(self) -> dict[str, str]:
        return {}

    async def explain(self) -> Stopped:
        return Stopped(Stop.SANDBOX_DIED, "the sandbox stopped answering")

    async def destroy(self) -> None:
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)
        await asyncio.wait([self.lost], timeout=_END_SECONDS)


class LocalBackend:
    """See `Hosts`. Where the machine allows it, a sandbox sees neither the `hidden` folders nor another sandbox."""

    def __init__(self, hidden: Sequence[str] = ()) -> None:
        self._hidden = hidden
        self._folders: list[Scratch] = []
        self._forker: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._session: aiohttp.ClientSession | None = None
        self._place = Place(node=os.uname().nodename, enforced=("disk",))

    @asynccontextmanager
    async def open(self, order: SandboxSpec, found: list[Place]) -> AsyncGenerator[SandboxHandle]:
        if sys.platform != "linux":
            raise InputError("local sandboxes need Linux; use --sandbox kubernetes, or run Trialyard in a container")
        found.append(self._place)
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2), cookie_jar=aiohttp.DummyCookieJar()
        )
        try:
            ours, theirs = socket.socketpair()
            with theirs, socket.create_server(("127.0.0.1", 0)) as listener:
                socket.send_fds(self._requests(), [order.token_hash.encode()], [listener.fileno(), theirs.fileno()])
                host = _LocalHost(listener.getsockname()[1], self._session, ours)
        except OSError as error:
            raise Stopped(Stop.SANDBOX_NOT_STARTED, f"a local sandbox could not start: {error}") from None
        try:
            yield host
        finally:
            await host.destroy()

    def _requests(self) -> socket.socket:
        if not self._forker or self._forker[0].poll() is not None:
            ours, theirs = socket.socketpair()
            path = os.pathsep.join((os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)))
            self._folders.append(folder := Scratch())
            write_view(folder.path / "view.json", self._hidden, kept=[scratch_root()])
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", _BOOT, folder.path, scratch_root(), Path(__file__).parents[1]],
                    env={"PATH": path, "LANG": "C.UTF-8"},
                    cwd="/",
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    start_new_session=True,
                )
            self._forker = process, ours
        return self._forker[1]

    async def close(self) -> None:
        session, forker, self._session, self._forker = self._session, self._forker, None, None
        if session:
            await session.close()
        if forker:
            forker[1].close()
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(forker[0].wait, _END_SECONDS)
        while self._folders:
            self._folders.pop().close()
