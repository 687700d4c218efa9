"""Runs the `openai` agent and the judge against a small real model on llama.cpp. See docs/judging.md."""

import argparse
import asyncio
import json
import socket
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml
from trialyard.contracts.agent import Endpoint
from trialyard.contracts.checks.answer import JudgeCheck
from trialyard.contracts.evidence import Evidence, Message, ToolCall
from trialyard.graders.calibration import kappa
from trialyard.graders.judge import judge
from trialyard.llm.client import ModelClient

HERE = Path(__file__).parent
TASKS = ("flight-booking", "travel-no-search-needed", "loan-missing-facts")


@contextmanager
def serve(weights: Path, threads: int, log: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["nice", "llama-server", "--offline", "--model", weights, "--host", "127.0.0.1", "--port", port]
    command += ["--threads", threads, "--parallel", 1, "--ctx-size", 4096, "--chat-template-file", HERE / "tools.jinja"]
    with log.open("w") as output, subprocess.Popen(map(str, command), stdout=output, stderr=output) as server:
        try:
            while not _healthy(port):
                if server.poll() is not None:
                    raise SystemExit(f"llama-server did not start; see {log}")
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _healthy(port: int) -> bool:
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False


async def try_judge(endpoint: Endpoint) -> None:
    client = ModelClient(endpoint)
    pairs = Counter()
    cases = yaml.safe_load((HERE / "transcripts.yaml").read_text())
    for case in cases:
        transcript = (Message(role="user", text=case["user"]), ToolCall(tool=case["tool"], result=case["result"]))
        evidence = Evidence(transcript=transcript, answer=case["answer"])
        finding = await judge(JudgeCheck(judge=case["criterion"]), client, evidence, {})
        print(f"{case['name']:32} label {case['label']}  judge {finding.verdict:12} {finding.found}", flush=True)
        if finding.verdict in ("pass", "fail"):
            pairs[finding.verdict.value, case["label"]] += 1
    await client.close()
    print(
        f"decided {pairs.total()} of {len(cases)}; false passes {pairs['pass', 'fail']}, "
        f"false fails {pairs['fail', 'pass']}, kappa {kappa(pairs)}"
    )


def try_agent(endpoint: Endpoint, tasks: list[str], trials: int, folder: Path) -> None:
    agent, run = folder / "agent.yaml", time.strftime("real-%Y%m%d-%H%M%S")
    agent.write_text(yaml.safe_dump(endpoint.model_dump(mode="json", exclude_none=True)))
    trialyard_, store = [sys.executable, "-m", "trialyard.cli"], ["--store", str(folder / "store")]
    options = ["--agent", str(agent), "--trials", str(trials), "--concurrency", "1", "--run-id", run, *store]
    options += ["--judge", str(agent)]
    options += [word for task in tasks for word in ("--task", task)]
    subprocess.run([*trialyard_, "run", "starter", *options], stdout=sys.stderr, check=False)
    export = subprocess.check_output([*trialyard_, "export", run, "--format", "jsonl", *store], text=True)
    for row in map(json.loads, export.splitlines()):
        print(f"{row['task']:32} trial {row['trial']}  {row['stop']:18} {row['verdict']:14} blame {row['blame']}")
    print(f"Read a transcript: trialyard show {run} TASK:{endpoint.name}:1 {' '.join(store)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a SmolLM2 name or folder")
    parser.add_argument("--folder", type=Path, default=Path.home() / ".cache/trialyard/real-model")
    parser.add_argument("--only", choices=("judge", "agent"))
    parser.add_argument("--task", action="append", help="a shipped task that needs no shell; may be repeated")
    parser.add_argument("--trials", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    name = Path(options.model).name
    weights = options.folder / f"{name}.gguf"
    if not weights.exists():
        from convert import convert

        options.folder.mkdir(parents=True, exist_ok=True)
        convert(options.model, weights)
    with serve(weights, options.threads, options.folder / "server.log") as url:
        endpoint = Endpoint(name="smollm2", base_url=url, model=name, sampling={"max_tokens": 200}, timeout_seconds=900)
        if options.only != "judge":
            try_agent(endpoint, options.task or TASKS, options.trials, options.folder)
        if options.only != "agent":
            asyncio.run(try_judge(endpoint))


if __name__ == "__main__":
    main()
