"""The `anthropic` package."""

from collections.abc import Mapping

import anthropic
import httpx2

from trialyard.llm.sdk_headers import only_ours
from trialyard.llm.tool_calls import Json

_VERSION = "2023-06-01"
"""The version that our requests are written for, and that other servers of this protocol know."""


class AnthropicSdk:
    """Sends our headers alone: the package would add keys and accounts from the environment, whatever the server."""

    connection_error: type[Exception] = anthropic.APIConnectionError

    def __init__(self, http: httpx2.AsyncClient) -> None:
        self._client = anthropic.AsyncAnthropic(
            api_key="unused", max_retries=0, timeout=None, open_telemetry=False, http_client=http
        )
        self._default_headers = list(self._client.default_headers)

    async def post(self, url: str, body: Json, headers: Mapping[str, str]) -> httpx2.Response:
        """Sends one request, and returns the response unread, whatever its status."""
        headers = {"anthropic-version": _VERSION, **headers}
        if headers["anthropic-version"] > _VERSION and "x-api-key" in headers:
            # A harness asked for a later version, for which the package sends its key this way.
            headers = {"Authorization": f"Bearer {headers['x-api-key']}", **headers}
        sent = only_ours(headers, self._default_headers, anthropic.omit)
        try:
            return await self._client.post(
                url, cast_to=httpx2.Response, body=body, options={"headers": sent}, stream=True
            )
        except anthropic.APIStatusError as error:
            return error.response
        except anthropic.APIConnectionError as error:
            raise error.__cause__ or error from None
