"""A scripted model that runs its instruction's `$ ` lines in the shell, and that a test can stop half-way."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKENS_PER_REPLY = 10


class ObedientModel:
    """Replicas named `ok...` work. `lazy` stops a step short; `429`, `500`, `garbage` and `silent` are as named."""

    def __init__(self, host="127.0.0.1"):
        self.held, self.host, self.keys = 0, host, set()
        self._passes = float("inf")
        self._lock, self._released, self._closed = threading.Lock(), threading.Event(), threading.Event()
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                model.keys.add(self.headers["Authorization"])
                status, body = model._answer(self.path.split("/")[1], request)
                with suppress(OSError):
                    self.send_response(status)
                    self.end_headers()
                    self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server((host, 0), Handler)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def url(self, replica):
        return f"http://{self.host}:{self.port}/{replica}/v1"

    def hold(self, after=0):
        """Lets `after` more conversations through, and stops the rest after their first command."""
        self.held, self._passes, self._released = 0, after, threading.Event()

    def release(self):
        self._passes = float("inf")
        self._released.set()

    def close(self):
        self.release()
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, replica, request):
        if replica == "silent":
            self._closed.wait()
        if not replica.startswith(("ok", "lazy")):
            return (int(replica) if replica.isdigit() else 200), "<html>no</html>"
        messages = request["messages"]
        instruction = next(message["content"] for message in messages if message["role"] == "user")
        commands = [line[2:] for line in instruction.splitlines() if line.startswith("$ ")]
        step = sum(message["role"] == "tool" for message in messages)
        is_preflight = instruction.startswith("Call the ping tool")
        is_half_way = step == 1 and not is_preflight
        with self._lock:
            self._passes -= is_half_way
            self.held += (stop := is_half_way and self._passes < 0)
        if stop:
            self._released.wait()
        message = {"role": "assistant", "content": "Done."}
        if is_preflight and not step:
            message["tool_calls"] = [{"function": {"name": "ping", "arguments": {"word": "hello"}}}]
        elif step < len(commands) - (replica == "lazy"):
            call = {"name": "shell", "arguments": json.dumps({"command": commands[step]})}
            message |= {"content": "", "tool_calls": [{"id": f"c{step}", "type": "function", "function": call}]}
        usage = {"prompt_tokens": TOKENS_PER_REPLY - 1, "completion_tokens": 1}
        return 200, json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})
