"""The verbs of a sandbox. Each takes and returns what JSON can carry."""

from __future__ import annotations

import importlib
import json
import os
import re
import shlex
import shutil
import signal
import socket
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from . import files, hidden, lacking, probes, services
from .limits import LimitWatch
from .processes import Output, Processes, descendants, kill_descendants
from .wire import FRAME_BYTES, GuestError
from .workspace import Baseline, file_size, shown

MAX_CHANGES = 200_000
_MAX_ARGUMENT_BYTES = 100_000
_LOOKUP_SECONDS = 30
_CRASH_SIGNALS = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL)
_TOOL_BOOT = "import json; channel = open(3, 'rb'); exec(json.loads(channel.readline()))"


class GuestVerbs:
    """One sandbox, under `root`."""

    def __init__(self, root: str, env: dict[str, str], *, in_pod: bool) -> None:
        self.limits = LimitWatch([root, "/tmp"] if in_pod else [root], in_pod=in_pod)
        # In a pod the server comes before the agent's processes, so that they cannot starve it.
        self.processes = Processes(niceness=10 if in_pod else 0)
        self._root = root
        self._in_pod = in_pod
        self.workspace = os.path.join(root, "workspace")
        self.folder = self.workspace
        """Where commands start."""
        self.image_env, self.image_folder = env, os.getcwd()
        self.env = {**env, "HOME": os.path.join(root, "home"), **({} if in_pod else {"TMPDIR": f"{root}/tmp"})}
        self.shell_path = shutil.which("bash", path=env.get("PATH")) or "/bin/sh"
        self._upload = self._fresh_path()
        self._tool_pids: frozenset[int] = frozenset()
        self._installed: frozenset[str] | None = None
        self._tools_end: dict[str, Any] | None = None
        self.over = False

    def ping(self, payload: bytes = b"") -> None:
        """Renews the lease, as any call does. The first brings a pod its code, and may come twice."""

    def configure(self, env: dict[str, str], disk_bytes: float, processes: int) -> None:
        """The first call."""
        for folder in filter(None, (self.workspace, self.env["HOME"], None if self._in_pod else self.env["TMPDIR"])):
            os.makedirs(folder, exist_ok=True)
        self.env.update(env)
        self.limits.enforce(disk_bytes, processes)

    def extend(self, name: str) -> None:
        """Adds the verbs of a module that few attempts need, so that no other pays for importing it."""
        verbs = importlib.import_module(f".{name}", __package__).Verbs(self)
        vars(self).update({verb: getattr(verbs, verb) for verb in dir(verbs) if not verb.startswith("_")})

    def put(self, offset: int, payload: bytes = b"") -> None:
        """One frame of an archive."""
        if not offset:
            files.ensure_folder(self._root)
            self._upload = self._fresh_path()
        with open(self._upload, "ab") as file:
            file.write(payload)

    def unpack(self, digest: str, into: str, deleted: list[str]) -> dict[str, Any]:
        """Verifies what was put, and lays it over `workspace`, `checks`, `services`, `harness` or a path."""
        try:
            if files.digest(self._upload) != digest:
                return {"damaged": True}
            folder = self._target(into)
            for path in (os.path.join(folder, name.rstrip("/")) for name in deleted):
                if files.is_inside(folder, os.path.dirname(path)):
                    files.remove(path)
            files.unpack(self._upload, folder)
            return {"damaged": False}
        finally:
            files.remove(self._upload)

    def _target(self, into: str) -> str:
        if into in ("services", "harness"):
            self.env[into.upper()] = into = self._fresh_path()
        if os.path.isabs(into):
            os.makedirs(into, exist_ok=True)
            return into
        return self.workspace if into == "workspace" else os.path.join(self.hidden_folder, "checks")

    def start_services(self, wanted: list[dict[str, Any]]) -> None:
        """Starts each in turn, unless it is a container beside the sandbox, and waits until it is ready."""
        for service in wanted:
            if service["port"]:
                port = service["port"] = service["port"] if self._in_pod else services.free_port()
                prefix = service["name"].upper().replace("-", "_")
                self.env.update({f"{prefix}_PORT": str(port), f"{prefix}_URL": f"http://127.0.0.1:{port}"})
        for service in wanted:
            env = {**self.env, **service["env"], **({"PORT": str(service["port"])} if service["port"] else {})}
            child = None
            if not service["image"]:
                child = self.processes.spawn([self.shell_path, "-c", service["command"]], env, self.folder)
                child.release()

            def is_ready(service: dict[str, Any] = service, env: dict[str, str] = env) -> bool:
                if service["ready"]:
                    return self.run(service["ready"], env, service["ready_seconds"])["exit_code"] == 0
                return services.listens(service["port"])

            services.await_ready(service["name"], is_ready, service["ready_seconds"], child)

    def begin(self, protected: list[str]) -> None:
        """Notes the files and the processes that were there before the agent. A limit they break is not its fault."""
        self.limits.check_processes()
        self.limits.check_disk()
        self._spared = frozenset(descendants(os.getpid(), self._tool_pids))
        self._baseline = Baseline(self.workspace, protected)
        self._installed = lacking.installed_names(self.env, self.workspace)

    def load_tools(self, host: str, source: str, seconds: float) -> dict[str, Any]:
        """Starts the process that holds the task's tools. Their source never touches the disk."""
        self._channel, theirs = socket.socketpair()
        with theirs:
            argv = [sys.executable, "-I", "-B", "-c", _TOOL_BOOT]
            self._tools = self.processes.spawn(argv, self.env, self.workspace, theirs.fileno())
        self._tools.release()
        self._tool_pids = frozenset([self._tools.pid])
        self._replies = self._channel.makefile("rb")
        self._channel.sendall(json.dumps(host).encode() + b"\n")
        return self.tool({"source": source}, seconds)

    def tool(self, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        """One request to the tools' process. One that has ended is not started again, which could reset the state."""
        if self._tools_end:
            return dict(self._tools_end)
        start = time.monotonic()
        self._channel.settimeout(seconds + 10)
        with suppress(OSError, ValueError):
            self._channel.sendall(json.dumps({**request, "seconds": seconds}).encode() + b"\n")
            reply = json.loads(self._replies.readline())
            took = time.monotonic() - start
            self.limits.check_call()
            output = Output()
            output.add(reply.pop("text", "").encode(errors="replace"))
            return {**reply, **output.fields(), "seconds": took}
        ended = self._tools.ended.wait(1)
        words = str(self._tools.output.fields()["text"]).strip()[-500:]
        how = f"exited with status {self._tools.exit_code}" if ended else "stopped answering"
        code = self._tools.exit_code
        if not ended:
            self._tools.signal(signal.SIGKILL)
        self._tools_end = {
            "bug": f"the process of the task's tools {how}{': ' if words else ''}{words}",
            "killed": code is not None and code < 0 and -code not in _CRASH_SIGNALS,
        }
        return dict(self._tools_end)

    def shell(self, command: str, seconds: float) -> dict[str, Any]:
        """Runs a command for the agent."""
        if self.over:
            raise GuestError("the agent's time is over")
        try:
            return self.run(command, self.env, seconds)
        except (OSError, ValueError) as error:  # no room for a process, or a NUL in the command
            return {"text": f"the command could not start: {error}", "exit_code": 126}
        finally:
            self.limits.check_call()

    def end(self) -> None:
        """From here on the agent can do nothing more, and hidden commands find protected paths restored."""
        self.over = True

    def changes(self) -> dict[str, Any]:
        """Lists what has changed so far, and touches nothing."""
        return {"changes": _listed(self._baseline.changes(unlock=False))}

    def capture(self, keep_processes: bool, most_bytes: int | None) -> dict[str, Any]:
        """Ends the agent's processes, and lists what changed. `more` then streams the changed files."""
        self.end()
        self.limits.check_processes()
        if not keep_processes:
            kill_descendants(self._spared)
        self._reclaim()
        self.limits.check_disk()
        changes = self._baseline.changes()
        if (listed := _listed(changes)) is None:
            return {"changes": None, "last": True}
        self._stream: Iterator[bytes] = self._baseline.archive(changes, most_bytes)
        return {"changes": listed, **self.more()}

    def more(self) -> dict[str, Any]:
        """The next frame of the changed files."""
        frame = bytearray()
        for chunk in self._stream:
            frame += chunk
            if len(frame) >= FRAME_BYTES:
                return {"payload": bytes(frame), "last": False}
        return {"payload": bytes(frame), "last": True}

    def look(self, probe: dict[str, Any]) -> dict[str, Any]:
        """Reads a file or a database."""
        return probes.observe(self.workspace, probe)

    def open_hidden(self) -> None:
        """Gets ready for hidden commands."""
        self._reclaim()
        if self.over:
            self._baseline.restore_protected()
        self.hidden_folder = self._fresh_path()
        os.mkdir(self.hidden_folder, 0o700)
        self._hidden_env = hidden.prepare(self.hidden_folder, self.env)

    def hidden_command(self, command: str, seconds: float) -> dict[str, Any]:
        """Runs a check's command, and looks up what its output says is missing or malformed."""

        def succeeds(lookup: str) -> bool:
            return self.run(lookup, self._hidden_env, _LOOKUP_SECONDS)["exit_code"] == 0

        seen = self.run(command, self._hidden_env, seconds)
        if self._installed is not None:
            seen["lacking"] = lacking.never_installed(seen["text"], self._installed, self.workspace, succeeds)
        if seen["exit_code"] == 2 and re.search("(?i)syntax error|unexpected EOF", seen["text"]):
            seen["invalid_shell"] = not succeeds(f"{self.shell_path} -n -c {shlex.quote(command)}")
        return seen

    def close_hidden(self) -> None:
        """Leaves nothing of the initial checks for the agent to find."""
        files.remove(self.hidden_folder)

    def run(self, command: str, env: dict[str, str], seconds: float) -> dict[str, Any]:
        """Runs a command to its end."""
        self._reclaim()
        argv = [self.shell_path, "-c", command]
        if len(command.encode()) > _MAX_ARGUMENT_BYTES:
            argv = [self.shell_path, self._fresh_path()]
            with open(argv[1], "xb") as script:
                script.write(command.encode())
        return self.processes.run(argv, env, self.folder, seconds)

    def _reclaim(self) -> None:
        """An agent that deletes or locks its workspace has an empty or an open one, and is graded on that."""
        files.ensure_folder(self._root)
        files.ensure_folder(self.workspace)

    def _fresh_path(self) -> str:
        return os.path.join(self._root, os.urandom(12).hex())


def _listed(changes: list[tuple[str, str, os.stat_result]]) -> list[dict[str, Any]] | None:
    if len(changes) > MAX_CHANGES:
        return None
    return [
        {
            "path": shown(name) + ("/" if stat.S_ISDIR(status.st_mode) else ""),
            "change": change,
            "mode": stat.S_IMODE(status.st_mode),
            "size_bytes": file_size(status),
        }
        for name, change, status in changes
    ]
