"""A command-line harness in the sandbox. The worker answers its model and MCP requests, so no key enters the pod."""

import asyncio
import json
from collections.abc import Mapping
from typing import NamedTuple

from trialyard.core.agent import Endpoint
from trialyard.core.errors import InputError
from trialyard.core.evidence import ToolCall
from trialyard.core.json import mapping, parsed
from trialyard.core.stops import Stop, Stopped
from trialyard.llm.api import kind_at
from trialyard.llm.tool_calls import Json
from trialyard.llm.types import RawRequest
from trialyard.runner.agents.mcp_server import serve_mcp
from trialyard.runner.agents.relay import ModelRelay, error_body
from trialyard.runner.episode import Episode
from trialyard.runner.guest.wire import GuestError
from trialyard.runner.sandbox.replies import HarnessHangUp, HarnessRequest, ProgramExit
from trialyard.runner.sandbox.sandbox import Sandbox

_URLS = {"OPENAI_BASE_URL": "/v1", "OPENAI_API_BASE": "/v1", "ANTHROPIC_BASE_URL": "", "MCP_URL": "/mcp"}
_NO_KEYS = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "held-by-trialyard")


class HarnessAnswer(NamedTuple):
    """A harness's answer to one turn, and the reasoning behind it."""

    text: str
    reasoning: str = ""


class _Response:
    """The `Responder` that writes HTTP to one of the harness's connections."""

    def __init__(self, sandbox: Sandbox, request: int) -> None:
        self._sandbox = sandbox
        self._request = request
        self._begun = False

    async def whole(self, status: int, body: Json | bytes) -> None:
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        await self._send(_head(status, "application/json", f"Content-Length: {len(data)}") + data, last=True)

    async def part(self, data: bytes, *, last: bool = False) -> None:
        head = b"" if self._begun else _head(200, "text/event-stream", "Transfer-Encoding: chunked")
        self._begun = True
        chunk = b"%x\r\n%b\r\n" % (len(data), data) if data else b""
        await self._send(head + chunk + (b"0\r\n\r\n" if last else b""), last=last)

    async def break_off(self) -> None:
        await self._send(b"", last=True)

    async def _send(self, data: bytes, *, last: bool) -> None:
        await self._sandbox.answer_harness(self._request, data, last=last)


def _head(status: int, kind: str, framing: str) -> bytes:
    return f"HTTP/1.1 {status} -\r\nContent-Type: {kind}\r\n{framing}\r\nConnection: close\r\n\r\n".encode()


class Harness:
    """One episode's harness, which is started afresh for each turn."""

    def __init__(
        self,
        episode: Episode,
        *,
        command: str,
        env: Mapping[str, str],
        endpoint: Endpoint | None,
        tool_names: Mapping[str, str],
        answers_in_output: bool,
    ) -> None:
        self._episode = episode
        self._command = command
        self._env = env
        self._endpoint = endpoint
        self._answers_in_output = answers_in_output
        self._sandbox = episode.sandbox
        self._relay = ModelRelay(endpoint, episode, tool_names) if endpoint else None
        self._turns = 0
        self._unserved = ""
        self._responses: dict[int, _Response] = {}
        episode.calls_seen = False  # until it offers the model tools: one that acts on plain text hides its calls

    async def run(self, turn: str) -> HarnessAnswer:
        """Runs the command on one of the user's turns."""
        relay = self._relay
        self._turns += 1
        if relay:
            relay.start_turn()
        model = self._endpoint.model if self._endpoint else ""
        env = {"INSTRUCTION": turn, "TURN": str(self._turns), "MODEL": model, **self._env}
        try:
            await self._sandbox.start_harness(self._command, _NO_KEYS | env, _URLS)
        except GuestError as refusal:
            raise Stopped(Stop.TOOL_BUG, f"the harness could not be started with this instruction: {refusal}") from None
        try:
            output = await self._serve_until_exit()
        finally:
            if relay:
                relay.note_calls([], every=True)
        if not relay or self._answers_in_output:
            return HarnessAnswer(output)
        words = relay.last_words(output)
        last = self._episode.transcript[-1]
        if last.role == "assistant" and last.text == words:  # it is about to be noted as the answer
            self._episode.transcript.pop()
            return HarnessAnswer(last.text, last.reasoning)
        return HarnessAnswer(words)

    async def _serve_until_exit(self) -> str:
        """Serves requests side by side, and returns what the harness printed. A request's Stopped ends them all."""
        listening = asyncio.create_task(self._sandbox.next_harness_event())
        serving: set[asyncio.Task[None]] = set()
        try:
            while True:
                await asyncio.wait([listening, *serving], return_when=asyncio.FIRST_COMPLETED)
                for task in [task for task in serving if task.done()]:
                    serving.remove(task)
                    task.result()
                if not listening.done():
                    continue
                event = listening.result()
                if isinstance(event, ProgramExit):
                    return self._output(event)
                if isinstance(event, HarnessHangUp):
                    self._note_hang_up(event)
                else:
                    serving.add(asyncio.create_task(self._serve(event)))
                listening = asyncio.create_task(self._sandbox.next_harness_event())
        finally:
            for task in (listening, *serving):
                task.cancel()
            await asyncio.gather(listening, *serving, return_exceptions=True)

    def _note_hang_up(self, event: HarnessHangUp) -> None:
        response = self._responses.get(event.number)
        if self._relay and response:
            self._relay.give_up(response)

    def _output(self, ending: ProgramExit) -> str:
        """What the harness printed. Raises where it, or its model, failed."""
        status, output, relay = ending.exit_code or 0, ending.text.strip(), self._relay
        never_started = not relay.requests if relay else status in (126, 127)
        if never_started and self._turns == 1 and status >= 0:
            when = " before it called its model" if relay else ""
            raise InputError(
                f"agent '{self._episode.agent.name}' ended with status {status}{when}{self._unserved}: {output[-1000:]}"
            )
        failure = relay.failure(exited_badly=bool(status)) if relay else None
        if failure:
            raise failure
        if status:
            raise Stopped(Stop.AGENT_ERROR, f"the harness exited with status {status}: {output[-500:]}")
        return output

    async def _serve(self, event: HarnessRequest) -> None:
        route, endpoint = event.route, self._endpoint
        body = mapping(parsed(event.body.decode(errors="replace")))
        response = self._responses[event.number] = _Response(self._sandbox, event.number)
        kind = kind_at(route.removeprefix("POST /v1/"), endpoint.kind) if endpoint else None
        if route == "POST /mcp":
            await response.whole(*await serve_mcp(body, self._episode, self._call))
        elif route.endswith(" /mcp"):
            await response.whole(405, {})
        elif endpoint and route == "GET /v1/models":
            model: Json = {"id": endpoint.model, "object": "model", "type": "model"}
            await response.whole(200, {"object": "list", "data": [model]})
        elif self._relay and kind and body:
            await self._relay.serve(RawRequest(kind, body, event.headers, self._episode.seed), response)
        else:
            self._unserved = f", having asked for {route}, which Trialyard does not relay for it"
            await response.whole(404, error_body(f"Trialyard does not relay {route} for this agent"))

    async def _call(self, tool: str, arguments: Json | str) -> ToolCall:
        if self._relay:
            self._relay.claim(tool, arguments)
        return await self._episode.call(tool, arguments)
