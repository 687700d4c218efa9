"""What the cluster says of its nodes, where we may ask. Everything works without this, only less well."""

import asyncio
import time
from collections.abc import Mapping

from trialyard.cluster.kubernetes.client import Api, ApiError
from trialyard.cluster.kubernetes.manifest import ARCH_LABEL, ZONE_LABEL
from trialyard.cluster.kubernetes.objects import Node, NodeList

_FRESH_SECONDS = 5


class Nodes:
    """Asks once for each node's zone, and again only about a node on which a pod is slow to start."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._known: dict[str, tuple[float, asyncio.Task[Node | None]]] = {}
        self._forbidden = False

    async def zone(self, name: str) -> str | None:
        """The node's zone, if it has one."""
        node = await self._read(name, float("inf"))
        return node.metadata.labels.get(ZONE_LABEL) if node else None

    async def is_lost(self, name: str) -> bool:
        """Whether the node is known not to be ready."""
        node = await self._read(name, _FRESH_SECONDS)
        return bool(node and not node.status.condition("Ready", "True"))

    async def another_processor(self, name: str, selector: Mapping[str, str]) -> str | None:
        """A kind of processor that this node has not, and that one of the selected nodes has."""
        node = await self._read(name, float("inf"))
        if not node:
            return None
        wanted = [ARCH_LABEL, f"{ARCH_LABEL}!={node.metadata.labels.get(ARCH_LABEL, '')}"]
        wanted += [f"{label}={value}" for label, value in selector.items()]
        try:
            listed = await self._api.send("GET", "/api/v1/nodes", labelSelector=",".join(wanted))
        except ApiError:
            return None
        return next((other.metadata.labels[ARCH_LABEL] for other in NodeList.model_validate_json(listed).items), None)

    async def _read(self, name: str, max_age_seconds: float) -> Node | None:
        if self._forbidden:
            return None
        if name not in self._known or time.monotonic() - self._known[name][0] > max_age_seconds:
            self._known[name] = (time.monotonic(), asyncio.create_task(self._fetch(name)))
        return await asyncio.shield(self._known[name][1])

    async def _fetch(self, name: str) -> Node | None:
        try:
            return Node.model_validate_json(await self._api.send("GET", f"/api/v1/nodes/{name}"))
        except ApiError as error:
            self._forbidden = error.status == 403
            self._known.pop(name, None)
            return None
