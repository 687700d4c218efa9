"""Runs the starter suite on a small real model, directly and through a gateway that crashes. See docs/performance.md.

It exits with 1 if the agent was blamed for anything that the servers did.
"""

import argparse
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import yaml
from servers import IDLE_SECONDS, Server, litellm, llama_cpp, nginx

from trialyard.core.record import Record
from trialyard.loaders.suite import STARTER
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run

TRIALYARD = [sys.executable, "-m", "trialyard.cli"]
LIMITS = {"steps": 2, "seconds": 900}
SAMPLING = {"max_tokens": 120, "temperature": 0.3}
OUTAGE_SECONDS = 20
TOO_FEW_VERDICTS = 3
"""The exit status that an outage may rightly cause."""
KEY_VARIABLE = "GATEWAY_KEY"
PLUMBING_STOPS = ("agent_error", "time_limit")
"""Within these limits, the model cannot earn either by what it writes."""


class Attempt(NamedTuple):
    """An attempt's record, and how many tools the model called in it."""

    record: Record
    tool_calls: int


@dataclass
class Experiment:
    """A copy of the starter suite with low limits, and a store for its runs."""

    folder: Path
    model: str
    allow_host_shell: bool
    tasks: list[str]

    def copy_suite(self) -> None:
        """Leaves out the tasks that have `shell`, unless the model may run commands on this machine."""
        for path in shutil.copytree(STARTER, self.folder / "suite").rglob("task.yaml"):
            task = yaml.safe_load(path.read_text())
            task["limits"] = task.get("limits", {}) | LIMITS
            path.write_text(yaml.safe_dump(task, allow_unicode=True))
            if "shell" in task.get("tools", ()) and not self.allow_host_shell:
                path.unlink()

    def start(self, run_id: str, url: str, **agent: str) -> subprocess.Popen[bytes]:
        """Starts `trialyard run`: one trial of each task, one at a time."""
        path = self.folder / f"{run_id}.yaml"
        spec = {"name": "smollm2", "base_url": url, "model": self.model, "sampling": SAMPLING, **agent}
        path.write_text(yaml.safe_dump(spec))
        command = [*TRIALYARD, "run", self.folder / "suite", "--agent", path, "--judge", path, "--run-id", run_id]
        command += ["--trials", "1", "--concurrency", "1", "--store", self.folder / "store"]
        command += [f"--task={task}" for task in self.tasks]
        if self.allow_host_shell:
            command.append("--allow-host-shell")
        return subprocess.Popen(command, stdout=sys.stderr)

    def attempts(self, run_id: str) -> list[Attempt]:
        """The run's attempts so far, in the order in which they started."""
        run = Run(open_blobs(self.folder / "store"), run_id)
        found = []
        for record in sorted(run.each("records", Record), key=lambda record: record.started or 0):
            if dossier := run.graded_evidence(record):
                found.append(Attempt(record, len(dossier.evidence.calls)))
        return found


def run_directly(experiment: Experiment, llama: Server) -> list[str]:
    """What was wrong with the run."""
    status = experiment.start("direct", llama.url).wait()
    return _summarize("Directly", status, experiment.attempts("direct"))


def run_through_gateway(experiment: Experiment, llama: Server) -> list[str]:
    """Kills the proxy in the middle of a reply, and later starts it again. Returns what was wrong with the run."""
    key = os.environ[KEY_VARIABLE] = f"sk-{secrets.token_hex(16)}"
    folder = experiment.folder
    with (
        litellm(experiment.model, llama, key, folder) as proxy,
        nginx(proxy, folder) as gateway,
        experiment.start("gateway", gateway.url, api_key_env=KEY_VARIABLE) as run,
    ):
        while not (experiment.attempts("gateway") and _is_writing(llama)):
            if run.poll() is not None:
                return [f"the run ended with status {run.returncode} before the proxy could be killed"]
            time.sleep(0.3)
        proxy.kill()
        killed = time.time()
        time.sleep(OUTAGE_SECONDS)
        proxy.start()
        restored = time.time()
    attempts = experiment.attempts("gateway")
    problems = _summarize("Through the gateway", run.returncode, attempts)
    _print_traffic(folder / "access.log")
    print(f"  The proxy was down for {restored - killed:.0f} s. The attempts of that time:")
    for record, _ in attempts:
        ended = record.started + record.seconds
        if record.started < restored and killed < ended:
            print(f"    {record.task} #{record.attempt}: {record.stop}, blame {record.blame}. {record.cause[:60]}")
        if killed < ended < restored and record.blame != "infrastructure":
            problems.append(f"{record.task} was graded, though no whole reply could have reached it")
    return problems


def _is_writing(llama: Server) -> bool:
    with urllib.request.urlopen(f"http://127.0.0.1:{llama.port}/slots") as reply:
        (slot,) = json.load(reply)
    return slot["is_processing"] and 3 <= slot["next_token"][0]["n_decoded"] <= 15


def _summarize(title: str, status: int, attempts: list[Attempt]) -> list[str]:
    trials = {attempt.record.task: attempt.record for attempt in attempts}.values()
    model_calls = sum(attempt.record.usage.model_calls or 0 for attempt in attempts)
    tool_calls = sum(attempt.tool_calls for attempt in attempts)
    print(f"{title}: {len(trials)} trials, {len(attempts)} attempts, {model_calls} replies, {tool_calls} tool calls")
    for (verdict, stop, blame), count in Counter((r.verdict, r.stop, r.blame) for r in trials).most_common():
        print(f"  {count:3}  {verdict:13} {stop:18} blame {blame}")
    problems = [f"{r.task}: {r.stop}: {r.cause}" for r, _ in attempts if r.stop in PLUMBING_STOPS]
    print(f"  Exit status {status}")
    if status not in (0, TOO_FEW_VERDICTS):
        problems.append(f"{title}: the run ended with status {status}")
    return problems


def _print_traffic(log: Path) -> None:
    requests = [line.split() for line in log.read_text().splitlines()]
    statuses = Counter(status for status, _ in requests)
    long_replies = sum(status == "200" and float(seconds) > IDLE_SECONDS for status, seconds in requests)
    print(f"  nginx's statuses: {dict(statuses)}; {long_replies} replies took longer than its idle limit")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a SmolLM2 name or folder")
    parser.add_argument("--folder", type=Path, default=Path.home() / ".cache/trialyard/real-model")
    parser.add_argument("--only", choices=("direct", "judge"), help="only the direct run; or the judge, and no run")
    parser.add_argument("--task", action="append", default=[], help="only this starter task; may be repeated")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--allow-host-shell", action="store_true", help="let the model run commands here, as you")
    options = parser.parse_args()
    name = Path(options.model).name
    weights = options.folder / f"{name}.gguf"
    folder = options.folder.resolve() / time.strftime("%Y%m%d-%H%M%S")
    folder.mkdir(parents=True)
    if not weights.exists():
        from convert import convert

        convert(options.model, weights)
    with llama_cpp(weights, folder, threads=options.threads) as llama:
        if options.only == "judge":
            from judging import try_judge

            try_judge(llama.url, name)
            return
        experiment = Experiment(folder, name, options.allow_host_shell, options.task)
        experiment.copy_suite()
        problems = run_directly(experiment, llama)
        if options.only != "direct":
            problems += run_through_gateway(experiment, llama)
    print(f"The store and the servers' logs are in {folder}")
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
