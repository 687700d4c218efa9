"""Times a command, and finds the most memory that any one of its processes held."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

TRIALYARD = [sys.executable, "-m", "trialyard.cli"]


class Cost(NamedTuple):
    seconds: float
    peak_mib: float
    """Of the largest single process."""
    output: str


def measure(*command, output: Path, **options) -> Cost:
    """Exits where the command fails."""
    start, peak_kib, looked = time.perf_counter(), 0, 0.0
    with output.open("w") as file, subprocess.Popen(list(map(str, command)), stdout=file, **options) as process:
        while process.poll() is None:
            if time.perf_counter() - looked > 0.5:
                peak_kib, looked = max(peak_kib, _peak_kib(process.pid, 4)), time.perf_counter()
            time.sleep(0.05)
    if process.returncode:
        sys.exit(f"exit status {process.returncode} from {command}")
    return Cost(time.perf_counter() - start, peak_kib / 1024, output.read_text())


def _peak_kib(pid, depth: int) -> int:
    """Four levels reach Ray's workers, and leave out sandboxes, which are small and many."""
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split() if depth > 1 else []
        return max([own, *(_peak_kib(child, depth - 1) for child in children)])
    return 0
