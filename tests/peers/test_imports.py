import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.attempts import attempt, shell, write
from support.peers import peer

from trialyard import api

PUBLIC = Path(__file__).parents[3] / "shared/data/atif"

INSPECT = """
import json
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant, ChatMessageTool, ModelOutput
from inspect_ai.scorer import match
from inspect_ai.solver import solver
from inspect_ai.tool import ToolCall, ToolCallError

@solver
def scripted():
    async def solve(state, generate):
        if state.sample_id == "broken":
            raise RuntimeError("the solver broke")
        state.messages.append(ChatMessageAssistant(content="", tool_calls=[ToolCall("c", "look", {"for": "it"})]))
        state.messages.append(ChatMessageTool(content="", tool_call_id="c", error=ToolCallError("timeout", "too slow")))
        state.output = ModelOutput.from_content("m", ["no", "yes"][state.epoch <= int(state.input_text)])
        state.messages.append(state.output.message)
        return state
    return solve

samples = [Sample(str(n), target="yes", id=name) for n, name in enumerate("never once twice always broken".split())]
for form in ("eval", "json"):
    task = Task(samples, solver=scripted(), scorer=match(), epochs=3, name="t", fail_on_error=False)
    [log] = eval(task, model="mockllm/model", display="none", log_dir=form, log_format=form)
print(json.dumps(log.results.scores[0].metrics["accuracy"].value))
"""


@pytest.mark.slow
def test_a_log_of_the_real_inspect_imports_with_the_same_scores(tmp_path, trialyard):
    made = subprocess.run([peer("inspect") / "bin/python", "-c", INSPECT], cwd=tmp_path, capture_output=True, text=True)
    assert made.returncode == 0, made.stderr
    for form in ("eval", "json"):
        trialyard("import", "inspect", form, "--run-id", form)
        rows = list(api.export(form, store=tmp_path / ".trialyard"))
        passes = {row.task: sum(r.verdict == "pass" for r in rows if r.task == row.task) for row in rows}
        assert passes == {"t/never": 0, "t/once": 1, "t/twice": 2, "t/always": 3, "t/broken": 0}
        decided = [row.verdict == "pass" for row in rows if row.verdict != "undetermined"]
        assert (len(rows), sum(decided) / len(decided)) == (15, pytest.approx(float(made.stdout.splitlines()[-1])))
        (call,) = api.show(form, "t/once", store=tmp_path / ".trialyard").evidence.calls
        assert (call.tool, call.arguments, call.result, call.error) == ("look", {"for": "it"}, "too slow", "failed")
    assert "t/once" in trialyard("report", "eval", "--min-coverage", 0.5)


def validate_with_harbor(folder):
    code = "import sys, harbor.utils.trajectory_validator as v\nfor f in sys.argv[1:]:\n"
    code += "    assert (t := v.TrajectoryValidator()).validate(f), t.errors"
    files = list(folder.iterdir())
    subprocess.run(
        [sys.executable, "-c", code, *files], env=os.environ | {"PYTHONPATH": str(peer("harbor"))}, check=True
    )
    return len(files)


def test_an_exported_trial_is_valid_masked_atif_and_comes_back_the_same(tmp_path):
    script = shell("echo me@example.com", "exit 2")
    script["steps"].insert(1, {"say": "한 번 더"})
    tried = attempt(tmp_path, script=script)
    store = tried.run.blobs.url
    api.export_atif("r", tmp_path / "masked", store=store)
    assert "me@example.com" not in next((tmp_path / "masked").iterdir()).read_text()
    api.export_atif("r", tmp_path / "out", unmasked=True, store=store)
    api.import_logs("atif", [tmp_path / "out"], run_id="back", store=store)
    back = api.show("back", "task:reference:1", unmasked=True, store=store)
    assert (back.record.verdict, back.evidence.transcript) == ("fail", tried.evidence.transcript)
    assert validate_with_harbor(tmp_path / "out") == 1


@pytest.mark.skipif(not PUBLIC.is_dir(), reason=f"needs the public trajectories in {PUBLIC}")
def test_public_trajectories_are_left_to_review_with_all_their_calls(tmp_path):
    assert api.import_logs("atif", [PUBLIC], run_id="r", store=tmp_path) == 4
    for file in PUBLIC.iterdir():
        shown = api.show("r", file.stem, store=tmp_path)
        asked = [
            call["function_name"]
            for step in json.loads(file.read_text())["steps"]
            for call in step.get("tool_calls") or ()
        ]
        assert (shown.record.verdict, [call.tool for call in shown.evidence.calls]) == ("review", asked)
    api.export_atif("r", tmp_path / "out", store=tmp_path)
    assert validate_with_harbor(tmp_path / "out") == 4


def harbor_job(folder, *trials):
    files = {"result.json": {"n_total_trials": len(trials)}}
    for number, (rewards, error) in enumerate(trials):
        files[f"t__{number}/result.json"] = {
            "task_name": "t",
            "agent_info": {"name": "terminus-2", "version": "2", "model_info": {"name": "m"}},
            "agent_result": {"n_input_tokens": 5, "n_output_tokens": 2},
            "agent_execution": {"started_at": "2026-01-01T00:00:00Z", "finished_at": "2026-01-01T00:00:09Z"},
            "verifier_result": rewards and {"rewards": rewards},
            "exception_info": error and {"exception_type": error, "exception_message": "why"},
        }
    return write(folder / "job", files)


def test_a_harbor_job_keeps_its_rewards_and_its_outages_are_not_scored(tmp_path):
    outcomes = [
        (({"reward": 1}, None), ("pass", "finished", None)),
        (({"reward": 1.0}, "AgentTimeoutError"), ("pass", "time_limit", None)),
        (({"reward": 0}, "AgentTimeoutError"), ("fail", "time_limit", "agent")),
        (({"reward": 0}, "ApiRateLimitError"), ("undetermined", "model_down", "infrastructure")),
        ((None, "EnvironmentStartTimeoutError"), ("undetermined", "sandbox_not_started", "infrastructure")),
        ((None, "RewardFileNotFoundError"), ("undetermined", "finished", "grader")),
    ]
    api.import_logs("harbor", [harbor_job(tmp_path, *(given for given, _ in outcomes))], run_id="r", store=tmp_path)
    rows = list(api.export("r", store=tmp_path))
    assert [(row.verdict, row.stop, row.blame) for row in rows] == [outcome for _, outcome in outcomes]
    assert {(row.agent, row.tokens, row.seconds) for row in rows} == {("terminus-2/m", 7, 9)}
    assert api.report("r", store=tmp_path).complete


@pytest.mark.parametrize(("rewards", "words"), [({"reward": 0.5}, "--pass-at"), ({"a": 1, "b": 0}, "--score")])
def test_an_ambiguous_reward_is_refused_and_nothing_is_stored(tmp_path, rewards, words):
    with pytest.raises(api.InputError, match=f"t__1/result.json.*{words}"):
        api.import_logs(
            "harbor", [harbor_job(tmp_path, ({"reward": 1}, None), (rewards, None))], run_id="r", store=tmp_path
        )
    assert api.runs(store=tmp_path) == []
