"""The standard workload in Inspect's Docker sandbox. `speed.py` runs it with Inspect's own Python.

    inspect_docker.py IMAGE TRIALS CONCURRENCY CALLS

Inspect gets its best case: no network to make, no wait to stop, and its limits raised to the concurrency.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

START = time.monotonic()

import inspect_ai  # noqa: E402
from inspect_ai.dataset import Sample  # noqa: E402
from inspect_ai.scorer import Score, accuracy, scorer  # noqa: E402
from inspect_ai.solver import solver  # noqa: E402
from inspect_ai.util import sandbox  # noqa: E402

SEED_BYTES = 1 << 20


@solver
def run_commands(calls, call_seconds):
    async def solve(state, _generate):
        for _ in range(calls):
            before = time.monotonic()
            await sandbox().exec(["sh", "-c", "echo x >> out.txt"])
            call_seconds.append(time.monotonic() - before)
        return state

    return solve


@scorer(metrics=[accuracy()])
def check_files(calls):
    async def score(_state, _target):
        check = f"test $(wc -l < out.txt) = {calls} -a $(wc -c < seed.bin) = {SEED_BYTES}"
        done = await sandbox().exec(["sh", "-c", check])
        return Score(value=int(done.success))

    return score


def main(folder, image, trials, width, calls):
    service = {
        "image": image,
        "x-local": True,
        "pull_policy": "never",
        "command": "sleep infinity",
        "init": True,
        "network_mode": "none",
        "working_dir": "/tmp",
    }
    compose, seed = folder / "compose.yaml", folder / "seed.bin"
    compose.write_text(json.dumps({"services": {"default": service}}))
    seed.write_bytes(os.urandom(SEED_BYTES))
    call_seconds = []
    task = inspect_ai.Task(
        [Sample(input="go", files={"seed.bin": str(seed)}) for _ in range(trials)],
        solver=run_commands(calls, call_seconds),
        scorer=check_files(calls),
        sandbox=("docker", str(compose)),
    )
    limits = dict.fromkeys(("max_samples", "max_sandboxes", "max_subprocesses"), width)
    (log,) = inspect_ai.eval(task, model="mockllm/model", display="none", log_dir=str(folder), **limits)
    seconds = time.monotonic() - START
    if log.status != "success" or log.results.scores[0].metrics["accuracy"].value != 1:
        sys.exit(f"not every trial passed: {log.error}")
    call_ms = round(1000 * statistics.median(call_seconds), 1)
    print(
        json.dumps(
            {"seconds": round(seconds, 1), "per_minute": round(60 * trials / seconds, 1), "call_p50_ms": call_ms}
        )
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), sys.argv[1], *map(int, sys.argv[2:]))
