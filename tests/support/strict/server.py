"""Serves one strict mock over HTTP, and delivers a script's replies and faults."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from support.strict.faults import Broken, Dripped, Error, ErrorInside, Hangup, Plain, Raw, Stalled
from support.strict.rules import Refused, require
from support.strict.script import Call, Request, Turn, in_turn
from support.strict.services import SERVICES

_PREFLIGHT = in_turn(Turn(calls=[Call("ping", {"word": "hello"})], reasoning="I should call ping."), Turn("OK"))


class StrictServer(ThreadingHTTPServer):
    """A running mock.

    Attributes:
        endpoint: The `kind`, `base_url` and `model` of an agent file that names it.
        requests: Those that reached the script.
        preflights: Those that it answered itself.
        refusals: What it said of each request that broke a rule.
    """

    request_queue_size = 512

    def __init__(self, service, script, key, answers_preflight):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.service, self.script, self.key, self.answers_preflight = service, script, key, answers_preflight
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.endpoint = {"kind": service.kind, "base_url": self.url, "model": "m"}
        self.requests, self.preflights, self.refusals = [], [], []
        self.closing = threading.Event()

    def answer(self, request):
        """The script's reply. Raises Refused where the request breaks one of the service's rules."""
        service = self.service
        require(urlsplit(request.path).path.endswith(service.path), f"Invalid URL (POST {request.path})", status=404)
        if self.key and service.key_of(request.headers) != self.key:
            return Error("bad_key")
        try:
            service.read(request)
        except (AttributeError, KeyError, TypeError) as error:
            raise Refused(f"The request has the wrong shape: {error!r}") from error
        if self.answers_preflight and request.tools == ["ping"]:
            self.preflights.append(request)
            return _PREFLIGHT(request)
        if self.answers_preflight and request.user == ["Say OK."]:
            self.preflights.append(request)
            return Turn("OK")
        self.requests.append(request)
        return self.script(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # the client went away
            super().handle()

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        service = self.server.service
        try:
            reply = self.server.answer(request)
        except Refused as refused:
            self.server.refusals.append(refused.message)
            reply = Raw(refused.status, service.error_body(refused))
        match reply:
            case Hangup():
                self.close_connection = True
            case Raw():
                self._send(reply)
            case Error():
                error = service.errors[reply.name]
                self._send(Raw(error.status, service.error_body(error), reply.headers))
            case _ if body.get("stream") and not isinstance(reply, Plain):
                self._stream(reply, request)
            case _:
                self._send_whole(reply, request)

    def _send(self, raw, share=1):
        is_page = isinstance(raw.body, str)
        data = (raw.body if is_page else json.dumps(raw.body)).encode()
        headers = {"Content-Type": "text/html" if is_page else "application/json", "Content-Length": len(data)}
        self._begin(raw.status, headers | raw.headers)
        self.wfile.write(data[: int(len(data) * share)])

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send_whole(self, reply, request):
        service = self.server.service
        body = service.reply(getattr(reply, "turn", reply), request)
        match reply:
            case ErrorInside():
                body, _ = service.error_inside(service.errors[reply.name], body)
            case Stalled() | Dripped():
                self.server.closing.wait(reply.seconds)
            case Broken():
                self.close_connection = True
                self._send(Raw(200, body), share=0.5)
                return
        self._send(Raw(200, body))

    def _stream(self, reply, request):
        service = self.server.service
        body = service.reply(getattr(reply, "turn", reply), request)
        content, ending = service.events(body, request)
        fault_at = int(len(content) * getattr(reply, "share", 0.5))
        events = content + ending
        match reply:
            case Broken():
                events = content[:fault_at]
            case ErrorInside():
                _, error = service.error_inside(service.errors[reply.name], body)
                events = [*content[:fault_at], error]
        started = time.monotonic()
        if isinstance(reply, Stalled) and not reply.share:
            self.server.closing.wait(reply.seconds)
        self._begin(200, {"Content-Type": "text/event-stream; charset=utf-8", "Transfer-Encoding": "chunked"})
        for number, event in enumerate(events):
            if isinstance(reply, Stalled) and reply.share and number == fault_at:
                self.server.closing.wait(reply.seconds)
            if isinstance(reply, Dripped):
                due = started + reply.seconds * (number + 1) / len(events)
                time.sleep(max(0, due - time.monotonic()))
            self._write_chunk(service.frame(event, number).encode())
        if isinstance(reply, Broken) and not reply.clean:
            self.close_connection = True
        else:
            self._write_chunk(b"")

    def _write_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


@contextmanager
def strict_server(service, script, *, key=None, answers_preflight=True):
    """Runs the mock of a service in `SERVICES`. It wants `key`, if given, and holds the preflight to its rules too."""
    with StrictServer(SERVICES[service](), script, key, answers_preflight) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
