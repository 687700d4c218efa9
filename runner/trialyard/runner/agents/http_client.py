"""Sends one turn to a deployed agent, and says whose fault it is when no answer comes."""

import asyncio
import json
import os
import secrets
import ssl
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self
from urllib.parse import quote

import aiohttp
from pydantic import JsonValue

from trialyard.core.errors import InputError
from trialyard.core.json import mapping, parsed, text
from trialyard.core.stops import Stop, Stopped
from trialyard.core.variables import resolve_address, resolve_body, resolve_headers
from trialyard.llm.client import PROBE_SECONDS
from trialyard.llm.failures import MAX_REPLY_BYTES, RequestFailure
from trialyard.llm.network import proxy_for, tls_context
from trialyard.llm.tool_calls import Json
from trialyard.runner.agents.http_service import PLACEHOLDER, HttpService

BACKOFF_SECONDS = (0.5, 2, 5)

_TURNED_AWAY = (429, 503)
_GATEWAY = (502, 504)


class Answer(NamedTuple):
    """A reply that holds an answer, and how long it took."""

    reply: JsonValue
    seconds: float


def value_at(value: JsonValue, path: str) -> JsonValue:
    """What a dotted path such as `choices.-1.text` leads to, or None. The path `.` is the value itself."""
    for step in filter(None, path.split(".")):
        if isinstance(value, list) and step.removeprefix("-").isdecimal():
            value = value[int(step)] if -len(value) <= int(step) < len(value) else None
        else:
            value = mapping(value).get(step)
    return value


def fill_template(template: JsonValue, values: Json) -> JsonValue:
    """The template with each placeholder's value. One that stands alone keeps its value's type.

    It is filled once, so no text can bring placeholders of its own.
    """
    if isinstance(template, dict):
        return {key: fill_template(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [fill_template(item, values) for item in template]
    if not isinstance(template, str):
        return template
    alone = PLACEHOLDER.fullmatch(template)
    return values[alone[1]] if alone else _fill_text(template, values, str)


def _fill_text(template: str, values: Json, escape: Callable[[str], str]) -> str:
    return PLACEHOLDER.sub(lambda found: escape(text(values[found[1]])), template)


def _tls(url: str) -> ssl.SSLContext | bool:
    return tls_context() if url.lower().startswith("https:") else True


class ServiceClient:
    """One attempt's connection, with cookies of its own."""

    def __init__(self, service: HttpService, agent_name: str) -> None:
        self._service = service
        self._agent_name = agent_name
        self.failed_reply: JsonValue = None
        """The body of the reply to a turn that failed, which may still report the turn's calls."""
        self._last_reply: JsonValue = None
        key = os.environ.get(service.api_key_env or "", "").strip()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # No connection is kept: a request on one that the service had just closed could not safely be sent again.
        connector = aiohttp.TCPConnector(force_close=True)
        self._session = aiohttp.ClientSession(
            connector=connector, headers=headers, cookie_jar=aiohttp.CookieJar(unsafe=True)
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def send(self, values: Json, traceparent: str, seconds: float) -> Answer:
        """Sends one turn. It may change things, so it is sent again only where the service turned it away unread."""
        pauses = list(BACKOFF_SECONDS)
        while True:
            outcome = await self._post(values, {"traceparent": traceparent}, seconds)
            if isinstance(outcome, Answer):
                return outcome
            self.failed_reply = self._last_reply
            is_turned_away = outcome.status in _TURNED_AWAY or (outcome.status == 0 and not outcome.silent)
            if not (is_turned_away and pauses) or self._reports_calls(self.failed_reply):
                break
            await asyncio.sleep(pauses.pop(0))
        where = f"{self._service.url}: {outcome.text}"
        if is_turned_away or outcome.status in _GATEWAY:
            raise Stopped(Stop.SERVICE_DOWN, where)
        raise await self._blame(values, outcome, where)

    def _reports_calls(self, reply: JsonValue) -> bool:
        """Whether the service says that it acted, whatever its status says."""
        path = self._service.reply.calls
        return bool(path and value_at(reply, path))

    async def _blame(self, values: Json, failure: RequestFailure, where: str) -> Exception:
        """The agent answers for a failure only if its service is healthy, and answers a greeting."""
        if not await self._is_healthy():
            return Stopped(Stop.SERVICE_DOWN, where)
        greeting: Json = {"message": "Hello.", "messages": [{"role": "user", "content": "Hello."}]}
        self._session.cookie_jar.clear()
        probe = await self._post(values | greeting | {"conversation": secrets.token_hex(16)}, {}, PROBE_SECONDS)
        if isinstance(probe, Answer):
            return Stopped(
                Stop.TIME_LIMIT if failure.silent else Stop.AGENT_ERROR, f"{where}, though it answers a greeting"
            )
        if all(each.is_refusal or each.status == 200 for each in (probe, failure)):
            return InputError(
                f"agent '{self._agent_name}' answers no request: {where}; check `request`, `reply` and its key"
            )
        return Stopped(Stop.SERVICE_DOWN, where)

    async def _is_healthy(self) -> bool:
        if not self._service.health:
            return True
        try:
            url, timeout = resolve_address(self._service.health), aiohttp.ClientTimeout(PROBE_SECONDS)
            async with self._session.get(
                url, timeout=timeout, allow_redirects=False, proxy=proxy_for(url), ssl=_tls(url)
            ) as response:
                return response.status == 200
        except (aiohttp.ClientError, TimeoutError):
            return False

    async def _post(self, values: Json, headers: dict[str, str], seconds: float) -> Answer | RequestFailure:
        service, start, data = self._service, time.monotonic(), bytearray()
        self._last_reply = None
        # Variables come first, so that no message can name one.
        url = _fill_text(resolve_address(service.url), values, partial(quote, safe=""))
        templates = resolve_headers(service.headers)
        own = {name: _fill_text(value, values, partial(quote, safe="@/: ")) for name, value in templates.items()}
        try:
            async with self._session.post(
                url,
                json=fill_template(resolve_body(service.request), values),
                proxy=proxy_for(url),
                ssl=_tls(url),
                headers=own | headers,
                timeout=aiohttp.ClientTimeout(
                    max(seconds, 0.01), sock_connect=min(10, seconds / 2), ceil_threshold=1e9
                ),
                allow_redirects=False,
            ) as response:
                async for chunk in response.content.iter_any():
                    data += chunk
                    if len(data) > MAX_REPLY_BYTES:
                        return RequestFailure(500, f"the reply is over {MAX_REPLY_BYTES >> 20} MiB")
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            return RequestFailure(0, f"no connection: {getattr(error, 'os_error', 'timed out')}")
        except TimeoutError:
            return RequestFailure(0, f"no reply in {seconds:.0f} s", silent=True)
        except aiohttp.ClientError as error:
            return RequestFailure(502, f"the connection broke: {error}")
        body = data.decode(errors="replace")
        reply = self._last_reply = parsed(body)
        if not 200 <= response.status < 300:
            return RequestFailure(response.status, f"HTTP {response.status} {' '.join(body.split())[:300]}")
        if value_at(reply, service.reply.answer) is None:
            return RequestFailure(
                200, f"the reply has no '{service.reply.answer}': {json.dumps(body[:200], ensure_ascii=False)}"
            )
        return Answer(reply, time.monotonic() - start)
