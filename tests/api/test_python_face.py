import pytest
from support.attempts import planned, shell, write

from trialyard import api


def test_every_public_name_resolves():
    assert all(callable(getattr(api, name)) for name in api.__all__)


def test_a_function_is_an_agent(tmp_path):
    code = "async def diligent(instruction, tools, trial):\n    await tools['shell'](command=f'touch {trial.number}')\n"
    task = {"instruction": "Make 1.", "tools": "shell", "outcome": {"file": "1"}}
    write(tmp_path, {"own.py": code, "one/task.yaml": task})
    settings, seen = api.Settings(trials=2, allow_host_shell=True), []
    agents = [f"{tmp_path}/own.py:diligent"]
    report = api.run(tmp_path / "one", agents, settings=settings, store=tmp_path / "store", on_progress=seen.append)
    assert (report.agents[0].pass_at_k, report.agents[0].tasks[0].status) == ({1: 0.5, 2: 1}, "flaky")
    assert seen[-1].done == 2


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ({"agent.yaml": {"name": "a", "base_url": "http://127.0.0.1:1", "model": "other"}}, "model changed from 'm'"),
        ({"skill.md": "New."}, "skill files"),
        ({"state/data": "2"}, "snapshot"),
        ({"checks/test": "2"}, "checks/"),
        ({"reference.yaml": shell("true")}, "reference"),
        ({"task.yaml": {"instruction": "x", "limits": {"steps": 2}, "outcome": {"file": "a"}}}, "limits.steps"),
    ],
)
def test_resume_refuses_and_names_what_changed(tmp_path, edit, named):
    agent = {"base_url": "http://127.0.0.1:1", "model": "m", "skills": "skill.md"}
    run = planned(tmp_path, agent=agent, files={"skill.md": "Old.", "state/data": "1", "checks/test": "1"})
    write(tmp_path / run.plan.tasks[0].content.source, edit)
    with pytest.raises(api.InputError, match=named):
        api.resume("r", store=run.blobs.url)
