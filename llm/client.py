"""Calls a model with bounded retries, and says whose fault it is when no reply comes."""

import asyncio
import os
import random
import re
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import NamedTuple

import aiohttp
from pydantic import TypeAdapter

from ..contracts.agent import Endpoint
from ..contracts.errors import InputError
from ..contracts.policy import Stop, Stopped
from . import anthropic
from .wire import Completion, Json

MAX_REPLY_BYTES = 16 << 20
PROBE_SECONDS = 30
FIRST_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30

Slot = Callable[[], AbstractAsyncContextManager[object]]
"""Waits for, and holds, one of the requests that an endpoint may have in flight."""

_OBJECT = TypeAdapter(Json)
_OVERFLOW = re.compile(
    r"context[ _-]?(length|size|window)|exceed_context|prompt is too long|too many tokens|maximum model length", re.I
)
_PROBE: Json = {"messages": [{"role": "user", "content": "Say OK."}], "max_tokens": 1}


class Reply(NamedTuple):
    """A completion, and how long the one request that succeeded took."""

    completion: Completion
    seconds: float
    body: Json
    """As the server sent it."""


class Relayed(NamedTuple):
    """A request that another program wrote, in the endpoint's own protocol."""

    body: Json
    headers: dict[str, str]


class Failure(NamedTuple):
    """A request that gave no completion. `status` is 0 where no HTTP answer came."""

    status: int
    text: str
    silent: bool = False
    retry_after_seconds: float = 0

    @property
    def is_refusal(self) -> bool:
        """The server understood, said no, and will say so again."""
        return 300 <= self.status < 500 and self.status not in (408, 409, 425, 429)


class ModelClient:
    """One endpoint's client, shared by every attempt in a process."""

    def __init__(self, endpoint: Endpoint, slot: Slot = nullcontext) -> None:
        self.endpoint = endpoint
        self._slot = slot
        self._session: aiohttp.ClientSession | None = None
        self._anthropic = endpoint.kind == "anthropic"
        self._headers = {"anthropic-version": anthropic.VERSION} if self._anthropic else {}
        if name := endpoint.api_key_env:
            if not (key := os.environ.get(name, "").strip()):
                raise InputError(f"{endpoint.name or endpoint.model}: set {name}, the variable named by api_key_env")
            self._headers |= {"x-api-key": key} if self._anthropic else {"Authorization": f"Bearer {key}"}

    async def close(self) -> None:
        """Drops its connections."""
        if self._session:
            await self._session.close()

    async def chat(self, request: Json | Relayed, *, replica: str | None = None, seconds: float | None = None) -> Reply:
        """Sends `messages` and the like, waiting up to `seconds` for each try.

        Raises Stopped with the stop that the failure earns, or InputError where every request would fail alike.
        """
        replica = replica or random.choice(self.endpoint.base_url)
        patience = min(seconds or self.endpoint.timeout_seconds, self.endpoint.timeout_seconds)
        failures: list[Failure] = []
        while True:
            outcome = await self.send(replica, request, patience)
            if isinstance(outcome, Reply):
                return outcome
            if outcome.status >= 400 and outcome.status != 429 and _OVERFLOW.search(outcome.text):
                raise Stopped(Stop.CONTEXT_OVERFLOW, outcome.text)
            failures.append(outcome)
            if outcome.is_refusal or len(failures) > self.endpoint.retries or sum(f.silent for f in failures) > 1:
                raise await self._blame(replica, outcome)
            backoff = FIRST_BACKOFF_SECONDS * 2 ** (len(failures) - 1) * random.uniform(0.5, 1)
            await asyncio.sleep(min(max(backoff, outcome.retry_after_seconds), MAX_BACKOFF_SECONDS))

    async def _blame(self, replica: str, failure: Failure) -> Exception:
        """A request can itself crash or stall a server, so the server is blamed only if a probe fails too."""
        where = f"{replica}: {failure.text}"
        if failure.status in (429, 502, 503, 529) or (failure.status == 0 and not failure.silent):
            return Stopped(Stop.MODEL_DOWN, where)  # turned away before the request was looked at
        probe = await self.send(replica, _PROBE, min(PROBE_SECONDS, self.endpoint.timeout_seconds))
        if isinstance(probe, Reply):
            stop = Stop.TIME_LIMIT if failure.silent else Stop.AGENT_ERROR
            return Stopped(stop, f"{where}, though the server answers a minimal request")
        if probe.is_refusal and failure.is_refusal:
            return InputError(f"{replica} refuses every request for model '{self.endpoint.model}': {probe.text}")
        return Stopped(Stop.MODEL_DOWN, where)

    async def send(self, replica: str, request: Json | Relayed, seconds: float) -> Reply | Failure:
        """One request, with no retry."""
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar(), headers=self._headers
        )
        body, headers = self._body(request), request.headers if isinstance(request, Relayed) else {}
        timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=min(10, seconds / 2), ceil_threshold=3600)
        url = f"{replica}/{'messages' if self._anthropic else 'chat/completions'}"
        async with self._slot():
            start = time.monotonic()
            try:
                async with self._session.post(
                    url, json=body, headers=headers, timeout=timeout, allow_redirects=False
                ) as response:
                    data = bytearray()
                    async for chunk in response.content.iter_any():
                        data += chunk
                        if len(data) > MAX_REPLY_BYTES:
                            return Failure(response.status, f"the reply is over {MAX_REPLY_BYTES >> 20} MiB")
            except aiohttp.ClientConnectorError as error:
                return Failure(0, f"no connection: {error.os_error}")
            except aiohttp.ConnectionTimeoutError:
                return Failure(0, "no connection: timed out")
            except TimeoutError:
                return Failure(0, f"no reply in {seconds:.0f} s", silent=True)
            except aiohttp.ClientError as error:
                return Failure(500, f"the connection broke: {error}")
        text = data.decode(errors="replace")
        if response.status != 200:
            wait = response.headers.get("Retry-After", "")
            summary = f"HTTP {response.status} {' '.join(text.split())[:300]}"
            return Failure(response.status, summary, retry_after_seconds=int(wait) if wait.isdecimal() else 0)
        try:
            sent = _OBJECT.validate_json(text)
            completion = anthropic.completion(sent) if self._anthropic else Completion.model_validate(sent)
        except ValueError:
            return Failure(200, f"the reply is not a chat completion: {text[:200]!r}")
        return Reply(completion, time.monotonic() - start, sent)

    def _body(self, request: Json | Relayed) -> Json:
        """The agent file's settings outrank a harness's, since they are what the run records."""
        endpoint = self.endpoint
        sampling = endpoint.sampling.model_dump(exclude_none=True, exclude={"seed"} if self._anthropic else None)
        ours: Json = {"model": endpoint.model, **sampling, **endpoint.extra_body}
        if isinstance(request, Relayed):
            return request.body | {key: value for key, value in ours.items() if key != "seed"}
        if self._anthropic:
            return {"max_tokens": anthropic.MAX_TOKENS, **ours, **anthropic.translated(request)}
        return ours | request
