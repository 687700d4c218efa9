"""Runs real attempts with no Ray: task files on disk, a plan in a folder store, and an AttemptRunner."""

import asyncio
import json
import os
import secrets
from typing import NamedTuple

from trialyard.core.plan import AttemptRequest, TrialId
from trialyard.core.settings import Settings
from trialyard.runner.runner import AttemptRunner
from trialyard.runner.sandbox.registry import open_backend
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run
from trialyard.workflows.run import plan_run


class Tried(NamedTuple):
    run: Run
    record: object
    evidence: object
    grade: object

    @property
    def outcome(self):
        return self.record.verdict.value, self.record.stop.value, self.record.blame and self.record.blame.value

    @property
    def results(self):
        return [call.result for call in self.evidence.calls]

    @property
    def spans(self):
        trace = json.loads(self.run.blobs.get(self.run.trace_key(self.record)))
        return [s for resource in trace["resourceSpans"] for scope in resource["scopeSpans"] for s in scope["spans"]]


def write(folder, files):
    """Text and bytes are written as they are, and anything else as JSON, which is YAML too."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def shell(*commands, answer="Done."):
    """A script of shell commands."""
    return {"steps": [{"tool": "shell", "args": {"command": command}} for command in commands], "answer": answer}


def in_pods():
    """The settings that move an attempt to the test cluster."""
    return {"sandbox": "kubernetes", "image": os.environ["TRIALYARD_TEST_IMAGE"]}


def planned(tmp_path, task=None, script=None, *, files=None, agent="reference", **settings):
    """A stored run of one task, which by default has `shell` and wants a file named `done`."""
    base = tmp_path / secrets.token_hex(3)
    spec = {"instruction": "Make done.", "tools": ["shell"], "outcome": [{"command": "test -e done"}]} | (task or {})
    folder = write(base / "task", {"task.yaml": spec, "reference.yaml": script or shell("touch done"), **(files or {})})
    if isinstance(agent, dict):
        agent = write(folder, {"agent.yaml": {"name": "a", **agent}}) / "agent.yaml"
    blobs = open_blobs(base / "store")
    settings = Settings.model_validate({"allow_host_shell": True, "trials": 1, **settings})
    return Run.create(blobs, plan_run(folder, [agent], blobs, settings=settings, run_id="r"))


def run_all(run, backend=None, at_once=8):
    """One attempt at every trial of a stored run."""

    async def main():
        opened = backend or open_backend(run.plan, "d1", store=run.blobs.url)
        runner, room = AttemptRunner(run, opened), asyncio.Semaphore(at_once)

        async def one(trial):
            replicas = getattr(run.plan.agent[trial.agent].requirements.endpoint, "base_url", [None])
            async with room:
                return await runner.attempt(AttemptRequest(id=trial, driver="d1", replica=replicas[0]))

        try:
            trials = [TrialId(c.task, c.agent, n + 1) for c in run.plan.cells for n in range(c.trials)]
            return await asyncio.gather(*map(one, trials))
        finally:
            await runner.close()
            await opened.close()

    dossiers = [(record, run.graded_evidence(record)) for record in asyncio.run(main())]
    return [Tried(run, record, dossier.evidence, dossier.grade) for record, dossier in dossiers]


def attempt(tmp_path, task=None, script=None, **options):
    """Plans and runs one attempt."""
    return run_all(planned(tmp_path, task, script, **options))[0]
