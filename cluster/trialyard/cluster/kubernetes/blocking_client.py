"""Blocking calls to the API server, for commands that make few."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

from pydantic import BaseModel

from trialyard.cluster.kubernetes.client import Api, ApiError

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)


class Kube:
    """An `Api` on a thread of its own, since the caller's may have an event loop running."""

    def __init__(self, namespace: str | None) -> None:
        async def connect() -> Api:
            return Api(namespace)

        self._thread = ThreadPoolExecutor(1)
        self._loop = asyncio.Runner()
        self.api = self.run(connect())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.run(self.api.close())
        self._thread.submit(self._loop.close)
        self._thread.shutdown()

    def run(self, work: Coroutine[object, object, T]) -> T:
        """Waits for `work`."""
        return self._thread.submit(self._loop.run, work).result()

    def send(self, method: str, path: str, body: object = None, **query: str) -> bytes:
        """Makes one request, with no retry."""
        return self.run(self.api.send(method, path, body, **query))

    def get(self, path: str, kind: type[M]) -> M | None:
        """An object, or None where there is none."""
        try:
            return kind.model_validate_json(self.send("GET", path))
        except ApiError as error:
            if error.status == 404:
                return None
            raise
