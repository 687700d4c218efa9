"""A command-line harness in the sandbox. The worker answers its model and MCP requests, so no key enters the pod."""

import json
import time
from contextlib import suppress

from ...contracts.agent import CommandAgent
from ...contracts.errors import InputError
from ...contracts.evidence import ToolCall
from ...contracts.plan import PlannedAgent
from ...contracts.policy import Stop, Stopped
from ...contracts.traces.messages import read_parts
from ...contracts.traces.transcript import Call, Result
from ...contracts.traces.values import mapping, parsed
from ...llm.client import Relayed
from ...llm.streams import as_events
from ...llm.wire import Json
from ..episode import Episode
from ..guest.wire import Refusal
from ..link import Fields
from ..supplies import Supplies
from .model import chat
from .tool_server import serve_mcp

_ROUTES = {"POST /v1/chat/completions": "openai", "POST /v1/messages": "anthropic"}
_URLS = {"OPENAI_BASE_URL": "/v1", "OPENAI_API_BASE": "/v1", "ANTHROPIC_BASE_URL": "", "MCP_URL": "/mcp"}
_NO_KEYS = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "held-by-trialyard")

_Answer = tuple[int, Json | bytes]


async def play(spec: CommandAgent, _: PlannedAgent, episode: Episode, supplies: Supplies) -> None:
    """Runs the command once for each of the user's turns."""
    harness = _Harness(spec, episode, supplies)
    turn: str | None = episode.open()
    while turn is not None:
        turn = await episode.reply(await harness.run(turn))


class _Harness:
    """Its own tools' calls are read from its talk with the model: asked for in a reply, answered in a later request."""

    def __init__(self, spec: CommandAgent, episode: Episode, supplies: Supplies) -> None:
        self._spec = spec
        self._episode = episode
        self._link = episode.sandbox.link
        self._client = spec.endpoint and supplies.client(spec.endpoint)
        self._mask = supplies.run.mask
        self._asked: list[tuple[Call, float]] = []
        self._requests = self._turns = 0
        self._said = self._refused = ""
        self._failure: Stopped | None = None
        episode.toolbox.has_harness = True
        episode.calls_seen = False  # until it offers the model tools: one that acts on plain text hides its calls

    async def run(self, turn: str) -> str:
        spec, self._turns, self._said = self._spec, self._turns + 1, ""
        env = {"INSTRUCTION": turn, "TURN": str(self._turns), "MODEL": spec.endpoint.model if spec.endpoint else ""}
        try:
            await self._link.call("harness_start", command=spec.command, env=_NO_KEYS | env | spec.env, urls=_URLS)
        except Refusal as refusal:
            raise Stopped(Stop.TOOL_BUG, f"the harness could not be started with this instruction: {refusal}") from None
        try:
            while "request" in (event := await self._link.call("harness_next")):
                status, body = await self._answer(event)
                kind = "text/event-stream" if isinstance(body, bytes) else "application/json"
                payload = body if isinstance(body, bytes) else json.dumps(body).encode()
                await self._link.call("harness_answer", payload, request=event["request"], status=status, kind=kind)
        finally:
            self._note_calls([])
        return self._ending(event)

    def _ending(self, event: Fields) -> str:
        status, output = event["exit_code"], event["text"].strip()
        unstarted = not self._requests if self._client else status in (126, 127)
        if unstarted and self._turns == 1 and status >= 0:
            what = f"ended with status {status}{' before it called its model' * bool(self._client)}"
            raise InputError(f"agent '{self._spec.name}' {what}{self._refused}: {output[-1000:]}")
        if self._failure or status:
            raise self._failure or Stopped(
                Stop.AGENT_ERROR, f"the harness exited with status {status}: {output[-500:]}"
            )
        if self._spec.answer == "output" or not self._client:
            return output
        last = self._episode.transcript[-1]
        if last.role == "assistant" and last.text == self._said:  # it is about to be noted as the answer
            self._episode.transcript.pop()
        return self._said

    async def _answer(self, event: Fields) -> _Answer:
        route, body = event["route"], mapping(parsed(event.get("payload", b"").decode(errors="replace")))
        endpoint = self._spec.endpoint
        if route.endswith(" /mcp"):
            return await serve_mcp(body, self._episode, self._call) if route == "POST /mcp" else (405, {})
        if endpoint and route == "GET /v1/models":
            return 200, {"object": "list", "data": [{"id": endpoint.model, "object": "model", "type": "model"}]}
        if not endpoint or _ROUTES.get(route) != endpoint.kind or not body:
            self._refused = f", having asked for {route}, which its `endpoint` does not serve"
            return 404, _error(f"Trialyard does not relay {route} for this agent")
        return await self._relay(body, event["headers"])

    async def _relay(self, body: Json, headers: dict[str, str]) -> _Answer:
        assert self._client
        episode, kind = self._episode, self._client.endpoint.kind
        self._requests += 1
        episode.calls_seen = episode.calls_seen or bool(body.get("tools"))
        if body.get("tools"):  # others are asides, such as for a title or a summary
            self._note_calls([part for part in read_parts(body.get("messages")) if isinstance(part, Result)])
        whole = {key: value for key, value in body.items() if key not in ("stream", "stream_options")}
        try:
            reply = await chat(
                self._client, Relayed(whole | ({"seed": episode.seed} if kind == "openai" else {}), headers), episode
            )
        except Stopped as stopped:
            if stopped.stop not in (Stop.CONTEXT_OVERFLOW, Stop.AGENT_ERROR):
                raise
            self._failure = stopped  # unless it recovers, as by shortening its history
            return 400, _error(self._mask.without_credentials(stopped.cause))
        said, self._failure = reply.completion.message, None
        episode.require_steps(len(said.tool_calls or ()))
        if body.get("tools") or not episode.calls_seen:
            episode.say(said.content, said.reasoning or "")
            self._said = said.content or self._said
        for asked in said.tool_calls or ():
            self._asked.append((Call(asked.function.name, asked.id or "", asked.function.parsed()), time.monotonic()))
        return 200, as_events(kind, reply.body) if body.get("stream") else reply.body

    def _note_calls(self, results: list[Result]) -> None:
        """A call that was asked for is evidence, even where its result never came back."""
        latest = {result.id: result for result in results}
        for call, since in self._asked:
            if result := latest.get(call.id):
                call.result, call.error = result.text, "failed" if result.failed else None
            call.name, call.seconds = self._spec.tool_names.get(call.name, call.name), time.monotonic() - since
            self._episode.saw(call.event())
        self._asked = []

    async def _call(self, tool: str, arguments: Json | str) -> ToolCall:
        """Harnesses put their own prefix before the name of an MCP tool."""
        with suppress(StopIteration):
            self._asked.remove(next(a for a in self._asked if a[0].name.endswith(tool) and a[0].arguments == arguments))
        return await self._episode.call(tool, arguments)


def _error(message: str) -> Json:
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
