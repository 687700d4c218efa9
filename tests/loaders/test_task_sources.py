"""A package adds a kind of task folder, with a spec and a protocol, and its runs open without it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.attempts import write

from trialyard import api
from trialyard.core.errors import InputError
from trialyard.loaders.suite import read_suites
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run

PLUGIN = {
    "quiz-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: quiz\nVersion: 1.0\n",
    "quiz-1.0.dist-info/entry_points.txt": "[trialyard.task_sources]\nquiz = quiz:QuizSource\n",
    "quiz.py": """
from trialyard.api.plugins import SourceSpec, Step, Task, TaskFiles, TaskProtocol, TaskSource

class QuizSpec(SourceSpec):
    questions: tuple[str, ...]

class QuizProtocol(TaskProtocol):
    def steps(self):
        return [Step(number, text, 60) for number, text in enumerate(self.content.task.source_spec.questions)]

    async def observe(self, step, observer):
        return step != self.steps()[-1] or await super().observe(step, observer)

class QuizSource(TaskSource):
    markers = ("quiz.txt", "task.yaml")
    spec = QuizSpec
    protocol = "quiz:QuizProtocol"

    def read(self, marker):
        spec = QuizSpec(source="quiz", questions=marker.read_text().splitlines())
        task = Task(id=marker.parent.name, instruction="-", origin=spec, outcome=[{"command": "true"}])
        return [TaskFiles(task, marker.parent)]
""",
}
RUN = """
from support.attempts import run_all
from trialyard import api
from trialyard.store.blobs import open_blobs
from trialyard.store.runs import Run
from trialyard.workflows.run import plan_run

blobs = open_blobs("store")
Run.create(blobs, plan_run("suite", ["noop"], blobs, settings=api.Settings(trials=1), run_id="r"))
run_all(Run(blobs, "r"))
"""
OWN_TASK = {"instruction": "Go.", "outcome": [{"command": "false"}]}


def test_a_plugins_tasks_follow_its_protocol_and_their_run_opens_without_it(tmp_path):
    write(tmp_path / "suite", {"sums/Quiz.txt": "One?\nTwo?", "own/task.yaml": OWN_TASK})
    path = os.pathsep.join(map(str, (write(tmp_path / "site", PLUGIN), Path(__file__).parents[1])))
    subprocess.run([sys.executable, "-c", RUN], cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, check=True)

    store = tmp_path / "store"
    assert {row.task: row.verdict for row in api.export("r", store=store)} == {"own": "fail", "sums": "pass"}
    transcript = api.show("r", "sums", store=store).evidence.transcript
    assert [message.text for message in transcript if message.role == "user"] == ["One?", "Two?"]
    plan = Run(open_blobs(store), "r").plan
    assert plan.task["sums"].content.task.source_spec.model_dump() == {"source": "quiz", "questions": ["One?", "Two?"]}
    with pytest.raises(InputError, match=r"quiz 1\.0"):
        plan.require_plugins()


@pytest.mark.parametrize("key", ["harbor", "origin"])
def test_a_task_yaml_cannot_pose_as_another_sources_task(tmp_path, key):
    with pytest.raises(InputError, match=f"`{key}` is not for task.yaml"):
        read_suites([write(tmp_path, {"task.yaml": OWN_TASK | {key: {"source": "quiz"}}})])


def test_a_folder_of_two_sources_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"has both task\.toml and task\.yaml"):
        read_suites([write(tmp_path, {"task.yaml": OWN_TASK, "task.toml": ""})])
