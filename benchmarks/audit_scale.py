"""The CPU time and peak memory of an audit of 10,000 simulated conversations, and of 100,000.

Exits 1 if the larger takes 100 MiB. With `--against PYTHON`, the interpreter of another installation of Trialyard, it
also exits 1 if the larger takes over 1.2 times that one's CPU time.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples/policy-loan"
COUNTS = (10_000, 100_000)
MAX_MIB = 100
MAX_RATIO = 1.2


def audit(python: str, traces: str) -> tuple[float, float]:
    """The CPU seconds and the peak MiB of one audit into an empty store."""
    with tempfile.TemporaryDirectory() as store:
        command = [python, "-m", "trialyard.cli", "audit", traces, "--rules", EXAMPLE / "rules.yaml", "--store", store]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"the audit by {python} failed")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--against", metavar="PYTHON")
pythons = [sys.executable, *filter(None, [parser.parse_args().against])]
for count in COUNTS:
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as file, ThreadPoolExecutor() as pool:
        subprocess.run([sys.executable, EXAMPLE / "production.py", str(count)], stdout=file, check=True)
        costs = list(pool.map(audit, pythons, [file.name] * len(pythons)))  # at once, so that both meet the same load
    for python, (seconds, mib) in zip(pythons, costs, strict=True):
        print(f"{count:7,} conversations  {seconds:5.1f} s of CPU  {mib:4.0f} MiB  {python}", flush=True)
(seconds, mib), (other_seconds, _) = costs[0], costs[-1]
sys.exit(mib >= MAX_MIB or seconds > MAX_RATIO * other_seconds)
