"""The user's async function, in a child process so that it can neither stall nor crash another attempt."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trialyard.core.errors import InputError
from trialyard.core.json import Json
from trialyard.core.stops import Stop, Stopped
from trialyard.llm.tool_calls import parse_arguments
from trialyard.runner.agents.own_tools import OwnCalls
from trialyard.runner.agents.python_home import PythonHome
from trialyard.runner.episode import Episode
from trialyard.runner.span_receiver import MAX_SPANS
from trialyard.traces.otlp import Span, read_span

MAX_MESSAGE_BYTES = 16 << 20
IMPORT_SECONDS = 300

_Message = dict[str, Any]
"""One line of JSON, to or from `python_child`."""


@dataclass(frozen=True)
class AgentFunction:
    """The function to call, as `file.py:name` or `package.module:name`, and what its process is given."""

    address: str
    options: Json
    secrets: tuple[str, ...]
    sends_spans: bool
    own_tools: bool | None


async def run_function(function: AgentFunction, episode: Episode) -> None:
    """Serves the child's requests until it has answered the user's last turn."""
    with episode.clock.paused():
        files = await episode.agent_folder()
        home = await asyncio.to_thread(PythonHome, episode.agent.name, function.secrets, episode.resources.run, files)
    try:
        await _run_child(function, episode, home)
    except Stopped as stopped:
        home.refuse_if_key_was_missed(stopped.cause)
        raise
    except InputError as error:
        home.refuse_if_key_was_missed(str(error))
        raise
    finally:
        asyncio.get_running_loop().run_in_executor(None, home.close)


async def _run_child(function: AgentFunction, episode: Episode, home: PythonHome) -> None:
    ours, theirs = socket.socketpair()
    with ours, theirs, tempfile.TemporaryFile() as log:
        child = subprocess.Popen(
            [*home.launcher, sys.executable, "-P", "-m", f"{__package__}.python_child", str(theirs.fileno())],
            cwd=home.folder,
            env=home.env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
        theirs.close()
        try:
            reader, writer = await asyncio.open_connection(sock=ours, limit=MAX_MESSAGE_BYTES)
            conversation = _Conversation(episode, reader, writer)
            try:
                await conversation.serve(function, home.folder if episode.agent.code else None)
            finally:
                episode.trace.adopt(conversation.spans)
                writer.close()
        except EOFError:
            log.seek(max(log.seek(0, os.SEEK_END) - 500, 0))
            words = log.read(500).decode(errors="replace").strip()
            if not home.was_entered:
                raise Stopped(Stop.SANDBOX_NOT_STARTED, f"the agent's process could not start: {words}") from None
            raise Stopped(Stop.AGENT_ERROR, f"its process ended{': ' if words else ''}{words}") from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            asyncio.get_running_loop().run_in_executor(None, child.wait)


class _Conversation:
    def __init__(self, episode: Episode, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._name = episode.agent.name
        self._episode = episode
        self._reader = reader
        self._writer = writer
        self.spans: deque[Span] = deque(maxlen=MAX_SPANS)

    async def serve(self, function: AgentFunction, folder: Path | None) -> None:
        episode = self._episode
        own = OwnCalls(function.own_tools, episode)
        await self._load(function, folder, watch=own.needs_watching)
        turn = episode.open()
        own.start_turn()
        self._send({"turn": turn})
        while turn is not None:
            match await self._receive(own):
                case {"id": int(call_id), "tool": str(tool), "arguments": arguments, "within": str(span_id)}:
                    own.note_task_call(tool, span_id)
                    call = await episode.call(tool, parse_arguments(arguments))
                    self._send({"id": call_id, "result": call.result, "error": call.error})
                case {"spent": [input_tokens, output_tokens, cost]}:
                    episode.spend(input_tokens, output_tokens, cost)
                case {"answer": str(answer)}:
                    own.end_turn()
                    turn = await episode.reply(answer)
                    if turn is not None:
                        own.start_turn()
                    self._send({"turn": turn})
                case {"acts_alone": True}:
                    own.note_own_tools()
                case {"raised": str(cause), "infrastructure": bool(infrastructure)}:
                    own.end_turn()
                    raise Stopped(Stop.SERVICE_DOWN if infrastructure else Stop.AGENT_ERROR, cause)
                case _:
                    raise Stopped(Stop.AGENT_ERROR, "its process sent something unreadable")

    async def _load(self, function: AgentFunction, folder: Path | None, *, watch: bool) -> None:
        """Starting Python and importing are not the agent's time, and a failure there would befall every trial."""
        episode = self._episode
        trial = {
            "task": episode.request.id.task,
            "number": episode.request.id.trial,
            "seed": episode.seed,
            "user": episode.task.user.id,
            "options": function.options,
            "traceparent": episode.trace.traceparent(),
        }
        tools = [tool.described() for tool in episode.toolbox.tools.values()]
        code = {"function": function.address, "folder": folder and str(folder)}
        self._send({**code, "trial": trial, "tools": tools, "spans": function.sends_spans, "watch": watch})
        try:
            with episode.clock.paused():
                loaded = await asyncio.wait_for(self._receive(), IMPORT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"agent '{self._name}': importing {function.address} took over {IMPORT_SECONDS} s"
            ) from None
        if loaded.get("infrastructure"):
            raise Stopped(Stop.SERVICE_DOWN, loaded["raised"])
        if "raised" in loaded:
            raise InputError(f"agent '{self._name}': cannot load {function.address}: {loaded['raised']}")

    def _send(self, message: _Message) -> None:
        self._writer.write(json.dumps(message).encode() + b"\n")

    async def _receive(self, own: OwnCalls | None = None) -> _Message:
        """The next message that is not a span."""
        try:
            while True:
                line = await self._reader.readuntil()
                message = json.loads(line.decode(errors="replace"))
                if "span" not in message:
                    return message
                self.spans.append(read_span(message["span"]))
                if own:
                    own.note_span(self.spans[-1])
        except (asyncio.IncompleteReadError, ConnectionError):
            raise EOFError from None
        except (asyncio.LimitOverrunError, ValueError, RecursionError):
            limit = f"{MAX_MESSAGE_BYTES >> 20} MiB"
            raise Stopped(Stop.AGENT_ERROR, f"it sent a call or an answer that is over {limit} or unreadable") from None
