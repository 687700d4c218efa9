"""The `anthropic` package."""

from collections.abc import Mapping

import anthropic
import httpx2

from trialyard.llm.tool_calls import Json

_KEPT_HEADERS = ("accept", "content-type", "user-agent")
_VERSION = "2023-06-01"
"""The version that our requests are written for, and that other servers of this protocol know."""


class AnthropicSdk:
    """Sends our headers alone: the package would add keys and accounts from the environment, whatever the server."""

    connection_error: type[Exception] = anthropic.APIConnectionError

    def __init__(self, http: httpx2.AsyncClient) -> None:
        self._client = anthropic.AsyncAnthropic(
            api_key="unused", max_retries=0, timeout=None, open_telemetry=False, http_client=http
        )
        names = [name.lower() for name in (*self._client.default_headers, "authorization")]
        self._omitted = {name: anthropic.omit for name in names if name not in _KEPT_HEADERS}

    async def post(self, url: str, body: Json, headers: Mapping[str, str]) -> httpx2.Response:
        """Sends one request, and returns the response unread, whatever its status."""
        headers = {"anthropic-version": _VERSION, **headers}
        if headers["anthropic-version"] > _VERSION and "x-api-key" in headers:
            # A harness asked for a later version, for which the package sends its key this way.
            headers = {"Authorization": f"Bearer {headers['x-api-key']}", **headers}
        given = {name.lower() for name in headers}
        omitted = {name: value for name, value in self._omitted.items() if name not in given}
        try:
            return await self._client.post(
                url, cast_to=httpx2.Response, body=body, options={"headers": {**omitted, **headers}}, stream=True
            )
        except anthropic.APIStatusError as error:
            return error.response
        except anthropic.APIConnectionError as error:
            raise error.__cause__ or error from None
