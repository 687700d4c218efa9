"""How the cost of a report grows: 100,000 simulated, imported trials against 1,000,000, each with one bad node.

    python benchmarks/report_scale.py [--repeats 10]

Exits 1 if the larger takes over 12 times the CPU time of the smaller, or 1 GiB, or misses the node.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NODES = 100


def write_results(path, trials, repeats):
    draw = random.Random(trials)
    rates = [draw.betavariate(0.2, 0.2) for _ in range(trials // repeats)]
    with path.open("w") as file:
        file.write("task,agent,trial,passed,node,endpoint,started\n")
        for row in range(trials):
            trial, task = divmod(row, len(rates))
            node = draw.randrange(NODES)
            passed = draw.random() < rates[task] * (0.5 if node == 7 else 1)
            file.write(f"t{task},a,{trial + 1},{passed:d},node-{node},llm-{draw.randrange(4)},{1_767_225_600 + row}\n")


def timed(output, *arguments):
    """A command's CPU seconds, wall seconds and peak MiB."""
    began = time.perf_counter()
    with output.open("w") as file:
        child = subprocess.Popen([sys.executable, "-m", "trialyard.cli", *map(str, arguments)], stdout=file)
        _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"trialyard {arguments[0]} exited with {child.returncode}")
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - began, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=10, help="trials of each task")
    repeats = parser.parse_args().repeats
    costs, named = [], True
    for trials in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            results, output, store = Path(folder, "results.csv"), Path(folder, "output"), Path(folder, "store")
            write_results(results, trials, repeats)
            imported = timed(output, "import", "results", results, "--run-id", "scale", "--store", store)
            costs.append(timed(output, "report", "scale", "--json", "--store", store))
            incidents = [incident["id"] for incident in json.loads(output.read_text())["incidents"]]
            named &= "node-7" in incidents
            for name, (cpu, wall, memory) in (("import", imported), ("report", costs[-1])):
                print(f"{trials:9,} trials  {name}  {cpu:5.1f} CPU-s  {wall:5.1f} s  {memory:4.0f} MiB")
            print(f"{'':18}{sum(path.is_file() for path in store.rglob('*'))} files; incidents {incidents}", flush=True)
    ratio = costs[1][0] / costs[0][0]
    print(f"Ten times the trials took {ratio:.1f} times the CPU time to report.")
    sys.exit(ratio > 12 or costs[1][2] >= 1024 or not named)


if __name__ == "__main__":
    main()
