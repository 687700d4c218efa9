"""The process that runs a Python agent. It imports as little as it can, since every attempt starts one."""

import asyncio
import importlib
import importlib.util
import inspect
import itertools
import json
import os
import queue
import random
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from trialyard.core.errors import InfrastructureError
from trialyard.runner.agents.public import ToolResult, Tools, Trial
from trialyard.runner.agents.python_watch import watch


class _Channel:
    """The connection to the worker, which any thread or event loop of the agent may use."""

    def __init__(self, connection: socket.socket) -> None:
        self.inbox: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self.current_span_id: Callable[[], str] = lambda: ""
        self._connection = connection
        self._lock = threading.Lock()
        self._ids = itertools.count()
        self._waiting: dict[int, Future[dict[str, Any]]] = {}
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message: dict[str, Any]) -> None:
        data = json.dumps(message, ensure_ascii=False, default=str).encode(errors="replace") + b"\n"
        with self._lock:
            self._connection.sendall(data)

    async def call(self, tool: str, arguments: dict[str, Any]) -> ToolResult:
        call_id = next(self._ids)
        pending = self._waiting[call_id] = Future()
        pending.set_running_or_notify_cancel()
        self.send({"id": call_id, "tool": tool, "arguments": arguments, "within": self.current_span_id()})
        reply = await asyncio.wrap_future(pending)
        result = ToolResult(reply["result"])
        result.error = reply["error"]
        return result

    def _listen(self) -> None:
        with suppress(OSError):
            for message in map(json.loads, self._connection.makefile("rb")):
                if "id" in message:
                    self._waiting.pop(message["id"]).set_result(message)
                else:
                    self.inbox.put(message)
        os.killpg(0, signal.SIGKILL)  # the worker is gone


def _load(reference: str, folder: str | None) -> Callable[..., Any]:
    where, _, name = reference.rpartition(":")
    if folder:
        sys.path.insert(0, folder)
    if folder and where.endswith(".py"):
        spec = importlib.util.spec_from_file_location(where.removesuffix(".py"), os.path.join(folder, where))
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(spec.name, module)
        spec.loader.exec_module(module)
    else:
        module = importlib.import_module(where)
    function = getattr(module, name)
    try:
        inspect.signature(function).bind("", {}, **_trial_argument(function, None))
    except TypeError:
        raise TypeError("it must take (instruction, tools), and may take `trial`") from None
    return function


def _trial_argument(function: Callable[..., Any], trial: Trial | None) -> dict[str, Any]:
    return {"trial": trial} if "trial" in inspect.signature(function).parameters else {}


async def _converse(function: Callable[..., Any], tools: Tools, trial: Trial, channel: _Channel) -> None:
    while True:
        turn = (await asyncio.to_thread(channel.inbox.get))["turn"]
        if turn is None:
            return
        answer = function(turn, tools, **_trial_argument(function, trial))
        if inspect.isawaitable(answer):
            answer = await answer
        text = "" if answer is None else str(answer)
        trial.messages.extend([{"role": "user", "content": turn}, {"role": "assistant", "content": text}])
        channel.send({"answer": text})


def _send_spans(channel: _Channel, traceparent: str) -> None:
    """Whatever the agent's libraries trace goes to the worker, as part of the trial."""
    from opentelemetry import context, propagate, trace
    from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider

    class Sender(SpanProcessor):
        def on_end(self, span: ReadableSpan) -> None:
            channel.send({"span": json.loads(span.to_json())})

    provider = TracerProvider()
    provider.add_span_processor(Sender())
    trace.set_tracer_provider(provider)
    channel.current_span_id = lambda: trace.format_span_id(trace.get_current_span().get_span_context().span_id)
    context.attach(propagate.extract({"traceparent": traceparent}))


def main() -> None:
    """Loads the function, and calls it once for each of the user's turns."""
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.set_inheritable(False)
    channel = _Channel(connection)
    start = channel.inbox.get()
    trial = Trial(**start["trial"], _send=channel.send)
    random.seed(trial.seed)
    if start["spans"]:
        _send_spans(channel, trial.traceparent)
    try:
        function = _load(start["function"], start["folder"])
        channel.send({})
        if start["watch"]:
            watch(function, start["folder"], lambda: channel.send({"acts_alone": True}))
        asyncio.run(_converse(function, Tools(start["tools"], channel.call), trial, channel))
    except BaseException as error:
        own = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith(start["folder"] or "\0")]
        where = f"{os.path.basename(own[-1].filename)}:{own[-1].lineno}: " if own else ""
        cause = f"{where}{type(error).__name__}: {error}"[:2000]
        channel.send({"raised": cause, "infrastructure": _is_infrastructure(error)})
    threading.Event().wait()  # for the worker to end this process and all that it started


def _is_infrastructure(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(_is_infrastructure, error.exceptions))  # pyright: ignore[reportUnknownMemberType, reportUnknownArgumentType]
    return isinstance(error, InfrastructureError)


if __name__ == "__main__":
    main()
