"""The CPU time and peak memory of an audit of 10,000 simulated conversations, and of 100,000.

Exits 1 if the larger takes 100 MiB. With `--against PYTHON`, the interpreter of another installation of Trialyard, it
also exits 1 if the larger takes over 1.2 times that one's CPU time.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import measure

EXAMPLE = Path(__file__).parents[1] / "examples/policy-loan"
COUNTS = (10_000, 100_000)
MAX_MIB = 100
MAX_RATIO = 1.2


def children_cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def audit(python: str, traces: Path) -> tuple[float, float]:
    """Prints and returns the CPU seconds and the peak MiB of one audit into an empty store."""
    with tempfile.TemporaryDirectory() as name:
        options = ["--rules", EXAMPLE / "rules.yaml", "--store", Path(name, "store")]
        before = children_cpu_seconds()
        cost = measure(python, "-m", "trialyard.cli", "audit", traces, *options, output=Path(name, "output"))
        seconds = children_cpu_seconds() - before
    print(f"{seconds:5.1f} s of CPU  {cost.peak_mib:4.0f} MiB  {cost.output.splitlines()[0]}", flush=True)
    return seconds, cost.peak_mib


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--against", metavar="PYTHON")
other = parser.parse_args().against
for count in COUNTS:
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
        subprocess.run([sys.executable, EXAMPLE / "production.py", str(count)], stdout=file, check=True)
        seconds, peak_mib = audit(sys.executable, Path(file.name))
        ratio = 1.0
        if other:
            ratio = seconds / audit(other, Path(file.name))[0]
            print(f"{ratio:.2f} times the CPU time of {other}")
sys.exit(peak_mib >= MAX_MIB or ratio > MAX_RATIO)
