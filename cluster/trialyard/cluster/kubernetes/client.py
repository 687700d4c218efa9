"""The API server. The official client finds the cluster and its credentials; the requests share one aiohttp session."""

# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false, reportUnknownArgumentType=false

import asyncio
import logging
import os
import ssl
import time
from collections.abc import AsyncIterator
from logging.handlers import BufferingHandler
from pathlib import Path

import aiohttp
from kubernetes import client, config
from pydantic import ValidationError

from trialyard.cluster.kubernetes.objects import ApiStatus, Pod, PodList, WatchEvent
from trialyard.core.errors import InputError, TrialyardError

WATCH_SECONDS = 120
_TOKEN_SECONDS = 30
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)


class ApiError(TrialyardError):
    """A request failed. `status` is 0 where no answer came."""

    def __init__(self, status: int, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason

    @property
    def is_transient(self) -> bool:
        """Whether the same request may soon work. A 409 here is a race on a quota's counter."""
        return self.status in (0, 408, 409, 429) or self.status >= 500


class Api:
    """One namespace's pods. Make it inside a running event loop."""

    def __init__(self, namespace: str | None) -> None:
        self._config = client.Configuration()
        self.in_cluster, own_namespace = self._load()
        self.namespace = namespace or own_namespace
        self.url = str(self._config.host).rstrip("/")
        self.pods = f"/api/v1/namespaces/{self.namespace}/pods"
        self.session = self._open_session()
        self._headers: dict[str, str] = {}
        self._headers_until = 0.0

    def _load(self) -> tuple[bool, str]:
        paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
        try:
            if any(os.path.isfile(os.path.expanduser(path)) for path in paths.split(os.pathsep)):
                self._load_file(paths)
                return False, config.list_kube_config_contexts(paths)[1]["context"].get("namespace") or "default"
            if "KUBERNETES_SERVICE_HOST" in os.environ:
                config.load_incluster_config(self._config)
                return True, _OWN_NAMESPACE.read_text().strip()
        except Exception as error:
            raise InputError(f"cannot read the Kubernetes settings ({paths}): {error}") from None
        raise InputError(f"no Kubernetes cluster is configured: there is no {paths}; set KUBECONFIG")

    def _load_file(self, paths: str) -> None:
        """The client only logs that a user's login command failed, and goes on with no credentials."""
        heard = BufferingHandler(100)
        heard.addFilter(lambda record: record.module == "kube_config" and record.levelno >= logging.ERROR)
        logging.root.addHandler(heard)
        try:
            config.load_kube_config(paths, client_configuration=self._config, persist_config=False)
        finally:
            logging.root.removeHandler(heard)
        if heard.buffer and not (self._config.api_key or self._config.cert_file):
            raise InputError(f"its login command failed, so log in again: {heard.buffer[0].getMessage()}")

    def _open_session(self) -> aiohttp.ClientSession:
        settings = self._config
        try:
            tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
            if settings.cert_file:
                tls.load_cert_chain(settings.cert_file, settings.key_file)
        except OSError as error:
            raise InputError(f"cannot use the certificates for {self.url}: {error}") from None
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the authorities of older clusters fail it
        if not settings.verify_ssl:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE

        async def name_server(
            request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            request.server_hostname = settings.tls_server_name
            return await send(request)

        # The client copies HTTPS_PROXY into `proxy` whatever NO_PROXY says, so aiohttp reads those for itself.
        from_file = settings.proxy if settings.proxy != client.Configuration().proxy else None
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=from_file,
            trust_env=bool(settings.proxy) and not from_file and not self.in_cluster,
            middlewares=[name_server] if settings.tls_server_name else [],
            read_bufsize=2 << 20,  # a watch's line holds a whole pod
        )

    async def close(self) -> None:
        """Drops its connections."""
        await self.session.close()

    async def headers(self) -> dict[str, str]:
        """The credentials. Renewing a token may run a program, so it is seldom asked for."""
        if time.monotonic() > self._headers_until:
            token = await asyncio.to_thread(self._config.get_api_key_with_prefix, "BearerToken")
            self._headers = {"Authorization": token} if token else {}
            self._headers_until = time.monotonic() + _TOKEN_SECONDS
        return self._headers

    async def send(self, method: str, path: str, body: object = None, **query: str) -> bytes:
        """One request, with no retry."""
        try:
            async with self.session.request(
                method, self.url + path, params=query, json=body, headers=await self.headers(), timeout=_TIMEOUT
            ) as response:
                await self._check(response)
                return await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._unreachable(error) from None

    async def list(self, selector: str) -> tuple[list[Pod], str]:
        """The pods with these labels, and the version from which to watch them."""
        pods: list[Pod] = []
        query = {"labelSelector": selector, "limit": "500"}
        while True:
            data = await self.send("GET", self.pods, None, **query)
            try:
                page = PodList.model_validate_json(data)
            except ValidationError:
                raise ApiError(502, f"{self.url} does not answer as a Kubernetes API server") from None
            pods += page.items
            if not page.metadata.next_page:
                return pods, page.metadata.resource_version
            query["continue"] = page.metadata.next_page

    async def watch(self, selector: str, version: str) -> AsyncIterator[WatchEvent]:
        """Changes since `version`, until the server ends the stream. After an ApiError, list again."""
        query = {"labelSelector": selector, "resourceVersion": version, "timeoutSeconds": str(WATCH_SECONDS)}
        query |= {"watch": "true", "allowWatchBookmarks": "true"}
        timeout = aiohttp.ClientTimeout(sock_connect=5, sock_read=WATCH_SECONDS + 10)
        try:
            async with self.session.get(
                self.url + self.pods, params=query, headers=await self.headers(), timeout=timeout
            ) as response:
                await self._check(response)
                async for line in response.content:
                    yield WatchEvent.model_validate_json(line)
        except ValidationError:  # an ERROR event, whose object is no pod, or a line cut short
            raise ApiError(410, "the watch has expired") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._unreachable(error) from None

    async def delete(self, name: str) -> None:
        """Deletes a pod at once, even one on a lost node. One that is already gone is no error."""
        try:
            await self.send("DELETE", f"{self.pods}/{name}", gracePeriodSeconds="0")
        except ApiError as error:
            if error.status != 404:
                raise

    async def _check(self, response: aiohttp.ClientResponse) -> None:
        if response.status < 300:
            return
        if response.status == 401:
            self._headers_until = 0
        try:
            refusal = ApiStatus.model_validate_json(await response.read())
        except ValidationError:
            refusal = ApiStatus()
        message = refusal.message or f"{self.url}: HTTP {response.status}"
        if response.status == 401 and not self.in_cluster:
            message += "; the login may have expired"
        raise ApiError(response.status, message, refusal.reason)

    def _unreachable(self, error: Exception) -> ApiError:
        return ApiError(0, f"the API server at {self.url} does not answer: {str(error) or 'timed out'}")
