"""The store, Ray, model endpoints and the OTLP receiver."""

import asyncio
import logging
import os
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from importlib.metadata import version
from logging.handlers import BufferingHandler

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult

from ...contracts.agent import Endpoint
from ...contracts.errors import InputError, TrialyardError
from ...llm.client import Failure, ModelClient, Reply
from ...llm.wire import Json
from ...store.blobs import open_blobs
from ..release.census import joined, workers
from .finding import Finding, failed, ok, skipped

_CALL: Json = {
    "messages": [{"role": "user", "content": "Use the tool `add` to add 2 and 3."}],
    "tools": [
        {
            "type": "function",
            "function": {
                "name": "add",
                "description": "Adds two numbers.",
                "parameters": {
                    "type": "object",
                    "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}},
                    "required": ["a", "b"],
                },
            },
        }
    ],
}
_TOOLS_FIX = "turn on tool calling (vLLM: --enable-auto-tool-choice and --tool-call-parser; llama.cpp: --jinja)"


def store(location: str | None) -> Finding:
    """Writes, reads and lists, under the open prefix and the private one."""
    fix = "check the bucket, the server's address and the keys (chart: store.*; else the AWS_* variables)"
    try:
        blobs, data = open_blobs(location), secrets.token_hex(8).encode()
        for folder in ("doctor", "private/doctor"):
            blobs.put(f"{folder}/probe", data)
            if blobs.get(f"{folder}/probe") != data or "probe" not in blobs.names(folder):
                return failed("store", f"{blobs.url} did not give back what was just written", fix)
    except (TrialyardError, KeyError) as error:
        return failed("store", error, fix)
    return ok("store", f"{blobs.url}: wrote, read and listed")


def ray(address: str | None, *, join: bool) -> Finding:
    """Runs a function on every worker."""
    try:
        with joined(address, seconds=15) if address and join else nullcontext():
            found = workers(address, try_each=True)
    except TrialyardError as error:
        fix = "check that its head and workers are up, with the same token and the same image as here"
        return failed("ray", error, fix if address else "reinstall Trialyard's dependencies")
    if other := [node for node, theirs in found.items() if theirs != version("trialyard")]:
        return failed("ray", f"{other[0]} has Trialyard {found[other[0]]}", "run one image on every Ray node")
    return ok("ray", f"{address}: a call ran on each of {len(found)} workers" if address else "a private Ray starts")


def models(endpoint: Endpoint, *, with_tools: bool) -> Iterator[Finding]:
    """One real request to each replica."""

    async def ask() -> list[Reply | Failure]:
        client = ModelClient(endpoint)
        request = _CALL if with_tools else {"messages": [{"role": "user", "content": "Say OK."}]}
        try:
            seconds = min(endpoint.timeout_seconds, 120)
            return await asyncio.gather(*(client.send(replica, request, seconds) for replica in endpoint.base_url))
        finally:
            await client.close()

    try:
        with ThreadPoolExecutor(1) as thread:  # the caller's own thread may have an event loop running
            outcomes = thread.submit(asyncio.run, ask()).result()
    except InputError as error:
        yield failed("model", error, "export it or, on a release, pass --secret")
        return
    for replica, outcome in zip(endpoint.base_url, outcomes, strict=True):
        where = f"{endpoint.model} at {replica}"
        if isinstance(outcome, Failure):
            yield failed("model", f"{where}: {outcome.text}", _model_fix(outcome))
            continue
        said = outcome.completion.message
        calls = [call.function for call in said.tool_calls or ()]
        if not with_tools:
            yield ok("model", f"{where} answered in {outcome.seconds:.1f} s")
        elif any(call.name == "add" and isinstance(call.parsed(), dict) for call in calls):
            yield ok("model", f"{where} called a tool in {outcome.seconds:.1f} s")
        else:
            yield failed("model", f"{where} made no usable tool call, and said {said.content[:200]!r}", _TOOLS_FIX)


def _model_fix(failure: Failure) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in failure.text:
        return "trust the server's authority (chart: ca.configMap; else SSL_CERT_FILE)"
    if failure.status in (401, 403):
        return "check the key in the variable that api_key_env names"
    if failure.status and "tool" in failure.text.lower():
        return _TOOLS_FIX
    return "check the agent's base_url, which usually ends in /v1, and its model, and that the server is up"


def otlp() -> Finding:
    """Exports one span."""
    address = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    if not address:
        return skipped("otlp", "no receiver is set, so traces go only to the store")
    span = TracerProvider().get_tracer("trialyard").start_span("trialyard doctor")
    span.end()
    assert isinstance(span, ReadableSpan)
    log, heard = logging.getLogger("opentelemetry"), BufferingHandler(100)  # the exporter only logs its reasons
    log.addHandler(heard)
    try:
        result = OTLPSpanExporter(timeout=3).export([span])
    finally:
        log.removeHandler(heard)
    if result is SpanExportResult.SUCCESS:
        return ok("otlp", f"{address} took a span")
    why = heard.buffer[0].getMessage()[:300] if heard.buffer else "refused"
    fix = "name an OTLP/HTTP receiver, usually on port 4318 (chart: otlp.endpoint; else OTEL_EXPORTER_OTLP_ENDPOINT)"
    return failed("otlp", f"{address}: {why}", fix)
