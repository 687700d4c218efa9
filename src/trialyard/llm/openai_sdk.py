"""The `openai` package, as both of OpenAI's protocols use it."""

from collections.abc import Mapping

import httpx2
import openai

from trialyard.llm.tool_calls import Json

_KEPT_HEADERS = ("accept", "content-type", "user-agent")


class OpenAiSdk:
    """Sends our headers alone: the package would add keys and accounts from the environment, whatever the server."""

    connection_error: type[Exception] = openai.APIConnectionError

    def __init__(self, http: httpx2.AsyncClient) -> None:
        self._client = openai.AsyncOpenAI(api_key="unused", max_retries=0, timeout=None, http_client=http)
        names = [name.lower() for name in (*self._client.default_headers, "authorization")]
        self._omitted = {name: openai.omit for name in names if name not in _KEPT_HEADERS}

    async def post(self, url: str, body: Json, headers: Mapping[str, str]) -> httpx2.Response:
        """Sends one request, and returns the response unread, whatever its status."""
        given = {name.lower() for name in headers}
        omitted = {name: value for name, value in self._omitted.items() if name not in given}
        try:
            return await self._client.post(
                url, cast_to=httpx2.Response, body=body, options={"headers": {**omitted, **headers}}, stream=True
            )
        except openai.APIStatusError as error:
            return error.response
        except openai.APIConnectionError as error:
            raise error.__cause__ or error from None
