"""The CPU that one worker needs for many streams, and the time that a run with no model takes. Linux only.

The model is scripted. See docs/performance.md.
"""

import argparse
import ctypes
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from measuring import TRIALYARD

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.attempts import shell, write
from support.strict import PROTOCOLS, Call, Dripped, Request, Turn, strict_server

STREAMS = 64
TOKENS_A_SECOND = 100
TOKEN = "abc "
"""The mock sends four characters in an event."""
TASK = {"instruction": "Make done.", "tools": ["shell"], "outcome": [{"command": "test -e done"}]}
PR_SET_CHILD_SUBREAPER = 36


class Times(NamedTuple):
    """Seconds on the clock, and of CPU."""

    wall: float
    cpu: float


def streams(service: str, seconds: int, folder: Path) -> None:
    """Measures from when every stream starts until the worker has run every reply's tool call and asked again."""
    readings: list[Times] = []
    together = threading.Barrier(STREAMS, lambda: readings.append(_worker_times()), timeout=600)
    long_reply = Turn(TOKEN * TOKENS_A_SECOND * seconds, [Call("shell", {"command": ": > done"})])

    def script(request: Request) -> Turn | Dripped:
        together.wait()
        return Turn("Done.") if request.turn else Dripped(long_reply, seconds)

    with strict_server(service, script) as server:
        write(folder, {"agent.yaml": server.endpoint})
        options = ["--agent", "agent.yaml", "--trials", STREAMS, "--concurrency", STREAMS, "--workers", 1]
        passed = _run(TRIALYARD, folder, *options, "--allow-host-shell")
    if passed != STREAMS or not all(request.body.get("stream") for request in server.requests):
        sys.exit(f"{service}: not every trial streamed and passed")
    before, after = readings
    wall, cpu = after.wall - before.wall, after.cpu - before.cpu
    tokens = STREAMS * TOKENS_A_SECOND * seconds
    print(
        f"{service:17} {cpu / wall:.2f} of a core over {wall:.1f} s; {cpu / seconds:.2f} over the streams' own "
        f"{seconds} s; {cpu / tokens * 1e6:.0f} µs a token; load {os.getloadavg()[0]:.1f}"
    )


def _worker_times() -> Times:
    (worker,) = (p for p in _descendants(Path("/proc/self")) if (p / "cmdline").read_text().startswith("ray::Worker"))
    user, system = (worker / "stat").read_text().rpartition(")")[2].split()[11:13]
    return Times(time.monotonic(), (int(user) + int(system)) / os.sysconf("SC_CLK_TCK"))


def _descendants(process: Path) -> Iterator[Path]:
    for children in process.glob("task/*/children"):
        with suppress(OSError):  # the thread has ended
            for pid in children.read_text().split():
                yield Path("/proc", pid)
                yield from _descendants(Path("/proc", pid))


def start_up(other_python: str, pairs: int, folder: Path) -> None:
    """Times a run of one scripted trial, by turns with this install and another. The first pair only warms up."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that the CPU of Ray's orphans counts too
    commands = {"this": TRIALYARD, "other": [other_python, *TRIALYARD[1:]]}
    times: dict[str, list[Times]] = {name: [] for name in commands}
    for pair in range(pairs + 1):
        for name in sorted(commands, reverse=pair % 2 == 1):
            times[name].append(_time_one_trial(commands[name], folder))
    for field in Times._fields:
        this, other = ([getattr(each, field) for each in times[name][1:]] for name in commands)
        ratios = [ours / theirs for ours, theirs in zip(this, other, strict=True)]
        print(
            f"{field:4} median {statistics.median(this):.2f} s against {statistics.median(other):.2f} s; "
            f"ratio in a pair: median {statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}"
        )


def _time_one_trial(trialyard: list[str], folder: Path) -> Times:
    started, cpu_before = time.monotonic(), _children_cpu()
    if _run(trialyard, folder, "--agent", "reference", "--trials", 1) != 1:
        sys.exit("the scripted trial did not pass")
    wall = time.monotonic() - started
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return Times(wall, _children_cpu() - cpu_before)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run(trialyard: list[str], folder: Path, *options: object) -> int:
    """How many trials passed."""
    command = [*trialyard, "run", "task", "--store", tempfile.mkdtemp(dir=folder), "--json", *map(str, options)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)["agents"][0]["passed"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--protocol", action="append", choices=PROTOCOLS, help="only this one; may be repeated")
    parser.add_argument("--seconds", type=int, default=20, help="the length of each stream")
    parser.add_argument("--start-up-against", metavar="PYTHON", help="instead, compare start-up with this install")
    parser.add_argument("--pairs", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = write(Path(name), {"task/task.yaml": TASK, "task/reference.yaml": shell("touch done")})
        if options.start_up_against:
            start_up(os.path.abspath(options.start_up_against), options.pairs, folder)
            return
        for service in options.protocol or PROTOCOLS:
            streams(service, options.seconds, folder)


if __name__ == "__main__":
    main()
