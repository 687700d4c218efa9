"""A task's MCP servers as its tools. Importing the SDK takes seconds, so only tasks that have one import this."""

import asyncio
import json
import os
import re
import time
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from trialyard.core.environment import McpServer
from trialyard.core.stops import Stop, Stopped
from trialyard.core.variables import resolve_address
from trialyard.llm.client import PROBE_SECONDS
from trialyard.llm.network import proxy_for, tls_context
from trialyard.llm.tool_calls import Json
from trialyard.runner.guest.processes import Output
from trialyard.runner.sandbox.sandbox import Sandbox
from trialyard.runner.tools.sandbox_http import SandboxTransport
from trialyard.runner.tools.toolbox import TaskTool, ToolOutput, crash, timeout_message

_RAISED = re.compile(r"(?:.*: )?Error (?:executing|calling) tool [^\s:]+")
"""What the Python SDKs say of a tool that raised. After a failure that the tool meant, they add its message."""


class McpConnection:
    """A connection to one MCP server. Its own asyncio task holds it, since the SDK cancels the one that opens it."""

    def __init__(self, server: McpServer, sandbox: Sandbox) -> None:
        self._server = server
        self._sandbox = sandbox
        self._ready = asyncio.Event()
        self._client: Client | None = None
        self._why_down = ""
        self._killed = False
        self.tools: list[TaskTool] = []
        self.version = ""

    @asynccontextmanager
    async def open(self) -> AsyncGenerator[None]:
        """Connects, and lists the tools. Raises Stopped where the server does not come up."""
        holder = asyncio.create_task(self._hold())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ready.wait(), self._server.ready_seconds)
            if not self._client:
                await self._sandbox.ping()
                raise self._down(self._why_down or f"it was not ready in {self._server.ready_seconds:g} s")
            yield
        finally:
            holder.cancel()
            await asyncio.wait([holder], timeout=5)

    async def _hold(self) -> None:
        try:
            async with Client(self._http() if self._server.url else self._stdio()) as client:
                cursor, is_shared = None, self._server.is_shared
                while True:
                    page = await client.list_tools(cursor=cursor)
                    self.tools += [
                        TaskTool(t.name, t.description or "", t.input_schema, partial(self._call, t.name), is_shared)
                        for t in page.tools
                    ]
                    cursor = page.next_cursor
                    if not cursor:
                        break
                said = client.server_info
                identity = f"{said.name} {said.version}".strip() if said else "unnamed"
                self.version = f"{self._server.name}: {identity}"[:200]
                self._client = client
                self._ready.set()
                await asyncio.Future()
        except Exception as error:
            self._why_down = self._why_down or _innermost(error)
        finally:
            self._ready.set()

    def _down(self, why: str) -> Stopped:
        """A shared server is infrastructure, and one in the sandbox is part of the task."""
        server = self._server
        return Stopped(Stop.SERVICE_DOWN if server.is_shared else Stop.TOOL_BUG, f"MCP server '{server.name}': {why}")

    async def _call(self, name: str, arguments: Json, seconds: float) -> ToolOutput:
        assert self._client
        start = time.monotonic()
        try:
            result = await asyncio.wait_for(self._client.call_tool(name, arguments), seconds)
        except Exception as error:
            took = time.monotonic() - start
            if not await self._is_alive(self._client, error):
                return await self._after_death(error, took)
            if isinstance(error, TimeoutError):
                return ToolOutput(timeout_message(seconds), "timeout", seconds=took)
            if not isinstance(error, MCPError) or error.code == types.INTERNAL_ERROR:
                return crash(_innermost(error), took)
            return ToolOutput(str(error), "failed", seconds=took)
        parts = [part.text if isinstance(part, types.TextContent) else f"[{part.type}]" for part in result.content]
        if result.is_error and parts and _RAISED.fullmatch(parts[0][:1000]):
            return crash(parts[0], time.monotonic() - start)
        output = Output()
        output.add(
            ("\n".join(parts) if parts else json.dumps(result.structured_content or "")).encode(errors="replace")
        )
        kept = output.fields()
        cut = output.size_bytes if kept["cut"] else None
        return ToolOutput(
            str(kept["text"]),
            "failed" if result.is_error else None,
            cut_from_bytes=cut,
            seconds=time.monotonic() - start,
        )

    async def _is_alive(self, client: Client, error: Exception) -> bool:
        """A call can itself fail or stall, so the server is blamed only if it no longer lists its tools either."""
        if not self._server.is_shared and isinstance(error, TimeoutError) and not self._why_down:
            return True  # it may do one thing at a time
        with suppress(Exception):
            await asyncio.wait_for(client.list_tools(cache_mode="bypass"), PROBE_SECONDS)
            return True
        return False

    async def _after_death(self, error: Exception, seconds: float) -> ToolOutput:
        """Raises Stopped, unless the server is the task's own and ended by itself."""
        await self._sandbox.ping()  # raises where the sandbox broke a limit
        down = self._down(self._why_down or _innermost(error))
        if self._killed:
            raise Stopped(Stop.SANDBOX_KILLED, down.cause)
        if self._server.is_shared:
            raise down
        return crash(down.cause, seconds)

    @asynccontextmanager
    async def _http(self) -> AsyncGenerator[Any]:
        key = os.environ.get(self._server.api_key_env or "", "").strip()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        url, timeout = resolve_address(self._server.url or ""), httpx2.Timeout(None, connect=10)
        if self._server.from_sandbox:
            http = httpx2.AsyncClient(headers=headers, transport=SandboxTransport(self._sandbox), trust_env=False)
        else:
            http = httpx2.AsyncClient(
                headers=headers, timeout=timeout, verify=tls_context(), proxy=proxy_for(url), trust_env=False
            )
        async with http, streamable_http_client(url, http_client=http) as streams:
            yield streams

    @asynccontextmanager
    async def _stdio(self) -> AsyncGenerator[Any]:
        sandbox, name = self._sandbox, self._server.name
        received, reading = anyio.create_memory_object_stream[SessionMessage | Exception]()
        writing, sent = anyio.create_memory_object_stream[SessionMessage]()

        async def read() -> None:
            async with received:
                while isinstance(line := await sandbox.read_pipe(name), bytes):
                    with suppress(ValueError):  # a server's stray print
                        await received.send(
                            SessionMessage(types.jsonrpc_message_adapter.validate_json(line, by_name=False))
                        )
                self._why_down = f"it exited with status {line.exit_code}: {line.text}"
                self._killed = line.exit_code in (-9, -15, 137, 143)

        async def write() -> None:
            async for each in sent:
                line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                await sandbox.write_pipe(name, line.encode())

        env = self._server.env | {variable: os.environ.get(variable, "") for variable in self._server.secrets}
        await sandbox.open_pipe(name, self._server.command or "", env)
        async with anyio.create_task_group() as pumps, sent:
            pumps.start_soon(read)
            pumps.start_soon(write)
            try:
                yield reading, writing
            finally:
                pumps.cancel_scope.cancel()


def _innermost(error: BaseException) -> str:
    inner: tuple[BaseException, ...] = getattr(error, "exceptions", ())
    return _innermost(inner[0]) if inner else str(error) or type(error).__name__
