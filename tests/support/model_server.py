"""A scripted stand-in for an OpenAI-compatible model server."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def says(text, *, prompt_tokens=10, completion_tokens=5, **message):
    """A completion with this content."""
    return {
        "id": "c1",
        "object": "chat.completion",
        "model": "m",
        "created": 1,
        "choices": [
            {"index": 0, "message": {"role": "assistant", "content": text, **message}, "finish_reason": "stop"}
        ],
        "usage": {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": completion_tokens,
            "total_tokens": prompt_tokens + completion_tokens,
        },
    }


def calls(tool, arguments, **counts):
    """A completion with one tool call. Text is sent as it is, and anything else as JSON text."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return says(
        None, tool_calls=[{"id": "t1", "type": "function", "function": {"name": tool, "arguments": text}}], **counts
    )


def message(*blocks):
    """A reply of Anthropic's Messages API. Text stands for a text block, and a pair for a tool call."""
    content = [
        {"type": "text", "text": block}
        if isinstance(block, str)
        else {"type": "tool_use", "id": "t1", "name": block[0], "input": block[1]}
        if isinstance(block, tuple)
        else block
        for block in blocks
    ]
    usage = {"input_tokens": 7, "cache_read_input_tokens": 3, "output_tokens": 5}
    reason = "tool_use" if content[-1]["type"] == "tool_use" else "end_turn"
    return {
        "id": "m1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": content,
        "stop_reason": reason,
        "usage": usage,
    }


def turn(request):
    """How many replies the model has already given in this conversation."""
    return sum(message["role"] == "assistant" for message in request["messages"])


def in_turn(*replies):
    """Answers each conversation with these, in order."""
    return lambda request: replies[min(turn(request), len(replies) - 1)]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server = self.server
        self.server.paths.add(self.path)
        preflight = [tool.get("function", tool)["name"] for tool in request.get("tools", ())] == ["ping"]
        probe = request.get("messages") == [{"role": "user", "content": "Say OK."}]
        if server.healthy and (preflight or probe):
            reply = calls("ping", {"word": "hello"}) if preflight else says("OK")
        else:
            server.requests.append(request := request | {"headers": dict(self.headers)})
            reply = server.answer(request)
        status, body = reply if isinstance(reply, tuple) else (200, reply)
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, *_):
        pass


@contextmanager
def model_server(answer, *, healthy=True, host="127.0.0.1"):
    """`answer(request)` gives a completion or `(status, body)`. A healthy server answers preflights and probes itself.

    The server has `url`, and `requests`, which leaves those out.
    """
    with _Server((host, 0), _Handler) as server:
        server.answer, server.healthy, server.requests, server.paths = answer, healthy, [], set()
        server.url = f"http://{host}:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
