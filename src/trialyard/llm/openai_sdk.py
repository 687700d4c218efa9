"""The `openai` package, as both of OpenAI's protocols use it."""

from collections.abc import Mapping

import httpx2
import openai

from trialyard.llm.sdk_headers import only_ours
from trialyard.llm.tool_calls import Json


class OpenAiSdk:
    """Sends our headers alone: the package would add keys and accounts from the environment, whatever the server."""

    connection_error: type[Exception] = openai.APIConnectionError

    def __init__(self, http: httpx2.AsyncClient) -> None:
        self._client = openai.AsyncOpenAI(api_key="unused", max_retries=0, timeout=None, http_client=http)
        self._default_headers = list(self._client.default_headers)

    async def post(self, url: str, body: Json, headers: Mapping[str, str]) -> httpx2.Response:
        """Sends one request, and returns the response unread, whatever its status."""
        sent = only_ours(headers, self._default_headers, openai.omit)
        try:
            return await self._client.post(
                url, cast_to=httpx2.Response, body=body, options={"headers": sent}, stream=True
            )
        except openai.APIStatusError as error:
            return error.response
        except openai.APIConnectionError as error:
            raise error.__cause__ or error from None
