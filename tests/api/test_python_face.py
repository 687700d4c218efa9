import json
from functools import partial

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
    report = api.run(
        tmp_path / "one",
        agents,
        settings=settings,
        store=tmp_path / "store",
        on_progress=seen.append,
        on_start=seen.append,
    )
    assert (report.agents[0].pass_at_k, report.agents[0].tasks[0].status) == ({1: 0.5, 2: 1}, "flaky")
    assert (seen[0].run, seen[0].trials, seen[-1].done) == (report.run, 2, 2)


def test_audit_returns_its_totals(tmp_path):
    chat = {"messages": [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]}
    (tmp_path / "chat.json").write_text(json.dumps(chat))
    assert api.audit(tmp_path / "chat.json", store=tmp_path / "store").audited == 1


def test_doctor_has_tried_every_part_by_the_time_it_returns(tmp_path):
    told = []
    no_ray = api.Settings(sandbox="local", ray_address="127.0.0.1:1")
    results = api.doctor("starter", "noop", settings=no_ray, store=tmp_path, on_result=told.append)
    states = {result.part: result.state for result in results}
    assert (states["store"], states["ray"], told) == ("ok", "failed", results)


@pytest.mark.parametrize(
    "start",
    [
        lambda: api.run("starter", "noop"),
        lambda: api.verify("task", "a.yaml", "b.yaml"),
        lambda: api.submit("starter", "noop"),
    ],
)
def test_an_agents_own_file_starts_no_run(monkeypatch, start):
    monkeypatch.setenv("TRIALYARD_IN_AGENT", "1")
    with pytest.raises(api.InputError, match="__main__"):
        start()


def test_verify_refuses_a_matrix_and_a_cost_limit_with_no_prices(tmp_path):
    model = {"base_url": "http://127.0.0.1:1", "model": "m"}
    files = {"a.yaml": model, "b.yaml": model | {"model": "n"}, "many.yaml": model | {"matrix": {"model": ["x", "y"]}}}
    write(tmp_path, files | {"suite/t/task.yaml": {"instruction": "x", "outcome": {"file": "a"}}})
    verify = partial(api.verify, tmp_path / "suite/t", tmp_path / "a.yaml", store=tmp_path / "store")
    with pytest.raises(api.InputError, match="holds 2 agents"):
        verify(tmp_path / "many.yaml")
    with pytest.raises(api.InputError, match="no `prices`"):
        verify(tmp_path / "b.yaml", settings=api.Settings(max_cost=1))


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
