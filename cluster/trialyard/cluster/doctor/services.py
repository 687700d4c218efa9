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

from trialyard.cluster.ray.nodes import joined, workers
from trialyard.core.agent import Endpoint
from trialyard.core.doctor import DoctorResult, failed, ok, skipped
from trialyard.core.errors import InputError, TrialyardError
from trialyard.core.masking import Mask
from trialyard.llm.preflight import preflight
from trialyard.store.blobs import open_blobs

_MODEL_FIXES = {
    "CERTIFICATE_VERIFY_FAILED": "trust the server's authority (chart: ca.configMap; else SSL_CERT_FILE)",
    " refuses ": "on a release, keys come from the Secrets given as --secret",
    "sent text": "turn on tool calling (vLLM: --enable-auto-tool-choice and --tool-call-parser; llama.cpp: --jinja)",
    "": "check that the server is up and in reach, and the agent's base_url, which usually ends in /v1",
}


def store(location: str | None) -> DoctorResult:
    """Writes, reads and lists, under the open prefix and the private one."""
    fix = "check the bucket, the server's address and the keys (chart: store.*; else the AWS_* variables)"
    try:
        blobs, data = open_blobs(location), secrets.token_hex(8).encode()
        for folder in ("doctor", "private/doctor"):
            blobs.put(f"{folder}/probe", data)
            if blobs.get(f"{folder}/probe") != data or "probe" not in blobs.names(folder):
                return failed("store", f"{blobs.url} did not give back what was just written", fix)
        blobs.put(f"doctor/{data.decode()}", b"", new=True)
    except (TrialyardError, KeyError) as error:
        return failed("store", error, fix)
    return ok("store", "; ".join([f"{blobs.url}: wrote, read and listed", *blobs.quirks]))


def ray(address: str | None, *, join: bool) -> DoctorResult:
    """Runs a function on every worker."""
    try:
        with joined(address, seconds=15) if address and join else nullcontext():
            found = workers(address, try_each=True)
    except TrialyardError as error:
        fix = (
            "check that its head and workers are up, with the same token and the same image as here; "
            "under KubeRay, give them the probes of the chart's examples/raycluster.yaml"
        )
        return failed("ray", error, fix if address else "reinstall Trialyard's dependencies")
    if other := [node for node, theirs in found.items() if theirs != version("trialyard")]:
        return failed("ray", f"{other[0]} has Trialyard {found[other[0]]}", "run one image on every Ray node")
    return ok("ray", f"{address}: a call ran on each of {len(found)} workers" if address else "a private Ray starts")


def model(endpoint: Endpoint, *, tools: bool) -> Iterator[DoctorResult]:
    """One real request to each replica, with a tool call if it is an agent's."""
    mask = Mask((), [os.environ.get(name, "") for name in endpoint.secret_names])  # a server may repeat a key

    def ask(replica: str) -> DoctorResult:
        try:
            faults = asyncio.run(preflight(endpoint.model_copy(update={"base_url": (replica,)}), tools=tools)).warnings
        except InputError as error:
            faults = [str(error)]
        if not faults:
            return ok("model", f"{endpoint.model} at {replica} {'called a tool' if tools else 'answered'}")
        return failed("model", mask(faults[0]), next(fix for sign, fix in _MODEL_FIXES.items() if sign in faults[0]))

    with ThreadPoolExecutor(endpoint.concurrency or 8) as pool:  # the caller's thread may have an event loop running
        yield from pool.map(ask, endpoint.base_url)


def otlp() -> DoctorResult:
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
