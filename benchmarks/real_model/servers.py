"""Starts llama.cpp, the LiteLLM proxy and nginx, each on loopback and with its telemetry off."""

import getpass
import os
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import yaml

START_SECONDS = 300
IDLE_SECONDS = 5
"""nginx drops a request after this much silence from the proxy."""

_NGINX = """
user {user};
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{}}
http {{
    log_format short '$status $request_time';
    access_log access.log short;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://127.0.0.1:{upstream};
            proxy_http_version 1.1;
            proxy_buffering off;
            proxy_read_timeout {idle}s;
        }}
    }}
}}
"""


class Server:
    """A program that serves HTTP on a loopback port. It can be killed, and started again on the same port."""

    def __init__(self, command: Sequence[object], port: int, health: str, log: Path, **env: str) -> None:
        self.port = port
        self.url = f"http://127.0.0.1:{port}/v1"
        self._command = ["nice", *map(str, command)]
        self._health = f"http://127.0.0.1:{port}{health}"
        self._log = log
        self._env = os.environ | env

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        """Returns once it answers."""
        with self._log.open("a") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._env, process_group=0)
        deadline = time.monotonic() + START_SECONDS
        while not self._answers():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise SystemExit(f"{self._command[1]} did not start; see {self._log}")
            time.sleep(0.5)

    def kill(self) -> None:
        """Ends it with no warning, as a crash would."""
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _answers(self) -> bool:
        with suppress(OSError), urllib.request.urlopen(self._health, timeout=5):
            return True
        return False


def llama_cpp(weights: Path, folder: Path, *, threads: int = 1, slots: int = 1, context: int = 4096) -> Server:
    """The model's own server. Its slots share one cache of `context` tokens."""
    port = _free_port()
    command = ["llama-server", "--offline", "--model", weights, "--host", "127.0.0.1", "--port", port]
    command += ["--threads", threads, "--parallel", slots, "--kv-unified", "--ctx-size", context]
    command += ["--chat-template-file", Path(__file__).with_name("tools.jinja")]
    return Server(command, port, "/health", folder / "llama.log")


def litellm(model: str, upstream: Server, key: str, folder: Path) -> Server:
    """The LiteLLM proxy, which serves `model` from `upstream` to those who have `key`."""
    port, config = _free_port(), folder / "litellm.yaml"
    route = {"model": f"hosted_vllm/{model}", "api_base": upstream.url}
    settings = {
        "model_list": [{"model_name": model, "litellm_params": route}],
        "litellm_settings": {"telemetry": False},
    }
    config.write_text(yaml.safe_dump(settings))
    command = ["litellm", "--config", config, "--host", "127.0.0.1", "--port", port]
    env = {"LITELLM_MASTER_KEY": key, "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION"}
    return Server(command, port, "/health/liveliness", folder / "litellm.log", **env)


def nginx(upstream: Server, folder: Path) -> Server:
    """nginx before the LiteLLM proxy. It writes each request's status and seconds to `access.log` in `folder`."""
    port, config = _free_port(), folder / "nginx.conf"
    config.write_text(_NGINX.format(user=getpass.getuser(), port=port, upstream=upstream.port, idle=IDLE_SECONDS))
    command = ["nginx", "-p", folder, "-c", config, "-e", "stderr"]
    return Server(command, port, "/health/liveliness", folder / "nginx.log")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]
