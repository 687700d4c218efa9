"""The peak memory of an audit of 5,000 simulated conversations, and of 50,000. Exits 1 if it grows by over a tenth."""

import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import TRIALYARD, measure

EXAMPLE = Path(__file__).parents[1] / "examples/policy-loan"

peaks = []
for count in (5_000, 50_000):
    with tempfile.TemporaryDirectory() as name:
        traces = Path(name, "traces.jsonl")
        with traces.open("w") as file:
            subprocess.run([sys.executable, EXAMPLE / "production.py", str(count)], stdout=file, check=True)
        options = ["--rules", EXAMPLE / "rules.yaml", "--store", Path(name, "store")]
        cost = measure(*TRIALYARD, "audit", traces, *options, output=Path(name, "output"))
        peaks.append(cost.peak_mib)
        print(f"{cost.seconds:5.1f} s  {cost.peak_mib:4.0f} MiB  {cost.output.splitlines()[0]}")
sys.exit(peaks[1] > 1.1 * peaks[0])
