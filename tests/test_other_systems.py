"""macOS and Windows, imitated on Linux by hiding what they lack from Trialyard's own code."""

import json
import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.attempts import attempt, shell

from trialyard.runner.sandbox import local

# psutil itself still reads /proc, where on a Mac it would ask the kernel.
LIKE_A_MAC = """
import ctypes, os, select, socket, sys, tempfile, threading
sys.path.append({packages!r})
import psutil
sys.platform = "darwin"
del os.waitid, os.O_PATH
def refuse(event, arguments):
    if event in ("open", "os.listdir") and str(arguments[0]).startswith(("/proc", "/sys")):
        if "/guest/" in sys._getframe(1).f_code.co_filename:
            raise FileNotFoundError(arguments[0])
    if event == "ctypes.dlsym" and arguments[1] in ("prctl", "unshare", "capset"):
        raise AttributeError(arguments[1])
sys.addaudithook(refuse)
"""

LIKE_WINDOWS = """
import asyncio, os, signal, socket, subprocess, sys, tempfile
import aiohttp, numpy, rich.console, scipy.special, typer
sys.platform = "win32"
for name in "fork killpg getuid geteuid uname setsid getsid statvfs waitid O_NOFOLLOW O_NONBLOCK O_PATH".split():
    delattr(os, name)
del signal.SIGKILL, signal.SIGPIPE, socket.AF_UNIX
for name in "fcntl pwd grp resource termios ray".split():
    sys.modules[name] = None
from trialyard.cli.main import main
import trialyard.viewer.server
sys.platform = "win32" if sys.argv[1] == "run" else "linux"  # the libraries that print would call Windows itself
main()
"""


@pytest.fixture
def mac(monkeypatch):
    prelude = LIKE_A_MAC.format(packages=str(Path(psutil.__file__).parents[1]))
    monkeypatch.setattr(local, "_BOOT", prelude + local._BOOT)


def alive(mark):
    return [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or ())]


def test_on_a_mac_a_trial_runs_and_leaves_no_process(tmp_path, mac):
    mark = f"600.{secrets.randbelow(10**9)}"
    escapes = f"(sleep {mark} &); (setsid sleep {mark} &); (env -i sleep {mark} &); sleep 0.2"
    tried = attempt(tmp_path, script=shell(escapes, "echo ${TRIALYARD_SANDBOX:+marked}; touch done"))
    assert (tried.outcome, tried.results[1]) == (("pass", "finished", None), "marked\n")
    assert alive(mark) == []


def test_on_a_mac_the_agents_orphans_end_before_its_state_is_observed(tmp_path, mac):
    task = {"outcome": [{"command": "touch observing; sleep 1; test ! -e late"}]}
    orphan = "touch started; for i in $(seq 600); do test -e observing && touch late; sleep 0.05; done"
    script = shell(f"(setsid sh -c '{orphan}' &); until test -e started; do sleep 0.05; done")
    tried = attempt(tmp_path, task, script)
    assert tried.outcome[0] == "pass"


def test_on_a_mac_a_command_that_hangs_is_ended(tmp_path, mac):
    tried = attempt(tmp_path, {"limits": {"tool_seconds": 0.3}}, shell("sleep 60", "touch done"))
    assert (tried.outcome[0], tried.evidence.calls[0].error) == ("pass", "timeout")


@pytest.mark.slow
def test_on_windows_results_open_and_running_names_wsl(tmp_path):
    store = shutil.copytree(Path(__file__).parent / "pins/format-1", tmp_path / "store")

    def trialyard(*arguments):
        command = [sys.executable, "-c", LIKE_WINDOWS, *arguments]
        return subprocess.run(command, env=os.environ | {"TRIALYARD_STORE": str(store)}, capture_output=True, text=True)

    page = trialyard("report", "agents", "--format", "html")
    assert "<html" in page.stdout, page.stderr
    row = json.loads(trialyard("export", "agents").stdout.splitlines()[0])
    assert "Transcript" in trialyard("show", "agents", f"{row['task']}:{row['agent']}:{row['trial']}").stdout
    refused = trialyard("run", "starter", "--agent", "reference")
    assert refused.returncode == 2 and "WSL" in refused.stderr and len(refused.stderr.splitlines()) == 1
