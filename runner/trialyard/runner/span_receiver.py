"""Receives the spans that an HTTP agent sends over OTLP, and keeps those of the turns that are under way."""

import asyncio
import json
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from trialyard.core.errors import InputError
from trialyard.core.json import fix_surrogates, mapping
from trialyard.traces.otlp import Span, otlp_spans

if TYPE_CHECKING:
    from aiohttp import web

MAX_SPANS = 10_000
MAX_REQUEST_BYTES = 64 << 20


class Delivery(NamedTuple):
    """A turn's spans. They are `whole` where the service's own span for the turn came, which ends last."""

    spans: list[Span]
    whole: bool


class _Turn(NamedTuple):
    parent: str
    spans: list[Span]
    ended: asyncio.Event


class SpanReceiver:
    """One for a run, since a service has one address to send to."""

    def __init__(self) -> None:
        self._servers: dict[str, asyncio.Task[web.AppRunner]] = {}
        self._turns: dict[str, _Turn] = {}

    async def expect(self, listen: str, traceparent: str) -> None:
        """Keeps this trace's spans from now on."""
        if listen not in self._servers:
            self._servers[listen] = asyncio.create_task(self._serve(listen))
        await asyncio.shield(self._servers[listen])
        _, trace, parent, _ = traceparent.split("-")
        self._turns[trace] = _Turn(parent, [], asyncio.Event())

    async def collect(self, trace: str, wait_seconds: float, settle_seconds: float) -> Delivery:
        """Waits for the turn's spans, and then forgets the trace."""
        turn = self._turns[trace]
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(turn.ended.wait(), wait_seconds)
                await asyncio.sleep(settle_seconds)
        finally:
            del self._turns[trace]
        return Delivery(turn.spans, turn.ended.is_set() and len(turn.spans) < MAX_SPANS)

    async def close(self) -> None:
        """Stops listening."""
        for server in self._servers.values():
            with suppress(InputError):
                await (await server).cleanup()

    async def _serve(self, listen: str) -> "web.AppRunner":
        from aiohttp import web

        async def receive(request: web.Request) -> web.Response:
            binary = "protobuf" in request.content_type
            try:
                spans = await asyncio.to_thread(_decode, await request.read(), binary=binary)
            except ValueError as error:
                return web.Response(status=400, text=f"not an OTLP export: {error}")
            for span in spans:
                turn = self._turns.get(span.trace)
                if turn and len(turn.spans) < MAX_SPANS:
                    turn.spans.append(span)
                    if span.parent == turn.parent:
                        turn.ended.set()
            return web.Response(body=b"" if binary else b"{}", content_type=request.content_type)

        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app.router.add_post("/v1/traces", receive)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        host, _, port = listen.rpartition(":")
        try:
            await web.TCPSite(runner, host.strip("[]"), int(port)).start()
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot listen for spans at {listen}: {error}") from None
        return runner


def _decode(body: bytes, *, binary: bool) -> list[Span]:
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    try:
        if binary:
            return list(otlp_spans(MessageToDict(ExportTraceServiceRequest.FromString(body))))
        return list(otlp_spans(mapping(fix_surrogates(json.loads(body), body.decode()))))
    except (DecodeError, RecursionError) as error:
        raise ValueError(error) from None
