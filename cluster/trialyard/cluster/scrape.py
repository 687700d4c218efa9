"""Serves the metrics on the driver's machine, the one address of a run that does not move."""

import socket
import threading
import time
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.registry import Collector

from trialyard.core.errors import InputError

MAX_LINGER_SECONDS = 65


class ScrapeTarget(Collector):
    """Answers each scrape with what `source` gives."""

    def __init__(self, port: int) -> None:
        self.source: Callable[[], list[Metric]] = list
        self._scraped = threading.Event()
        self._last: float | None = None
        self._interval = MAX_LINGER_SECONDS
        registry = CollectorRegistry()
        registry.register(self)
        try:
            start_http_server(port, "::" if socket.has_dualstack_ipv6() else "0.0.0.0", registry=registry)
        except OSError as error:
            raise InputError(f"cannot serve metrics on port {port}: {error.strerror}; choose another") from None

    def collect(self) -> list[Metric]:
        """The metrics as of now. Prometheus's client calls this for each scrape."""
        now = time.monotonic()
        if self._last:
            self._interval = now - self._last
        self._last = now
        self._scraped.set()
        return self.source()

    def linger(self, leave: threading.Event) -> None:
        """Waits for the next scrape, where one is due, so that Prometheus gets the final totals."""
        if self._last is None:
            return
        self._scraped.clear()
        deadline = self._last + min(2 * self._interval + 1, MAX_LINGER_SECONDS)
        while time.monotonic() < deadline and not leave.is_set():
            if self._scraped.wait(0.2):
                leave.wait(0.5)  # for the reply to be written
                return
