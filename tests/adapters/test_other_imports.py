import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.attempts import write

from trialyard import api
from trialyard.adapters.agents import ForeignAgent, name_agents
from trialyard.adapters.pending import pending_trials

PUBLIC = Path(__file__).parents[3] / "shared/data/trajectories"


def tb_row(task, resolved, mode="unset", **more):
    return {"trial_name": f"{task}.1-of-1.r", "task_id": task, "is_resolved": resolved, "failure_mode": mode} | more


def test_terminal_bench_blames_the_agent_only_where_it_ran(load):
    cases = [
        (tb_row("a", True, "agent_timeout"), ("pass", None)),
        (tb_row("b", False), ("fail", "agent")),
        (tb_row("c", None, "context_length_exceeded"), ("fail", "agent")),
        (tb_row("d", None, "unknown_agent_error", agent_started_at="2026-01-01T00:00:00Z"), ("fail", "agent")),
        (tb_row("e", None, "unknown_agent_error"), ("undetermined", None)),
        (tb_row("f", None, "test_timeout"), ("fail", "agent")),
        (tb_row("h", None, "parse_error", test_started_at="2026-01-01T00:00:00Z"), ("fail", "agent")),
        (tb_row("i", None, "agent_timeout", test_started_at="2026-01-01T00:00:00Z"), ("fail", "agent")),
        (tb_row("g", False, "agent_installation_failed"), ("undetermined", "infrastructure")),
    ]
    imported = load({"results.json": {"results": [row for row, _ in cases], "accuracy": 1 / 9}}, harness="harbor")
    assert imported.outcomes == [outcome for _, outcome in cases]
    assert "accuracy is 11.1%, and here the pass rate is 14.3%. It counts 2 trials" in imported.said


def test_a_killed_terminal_bench_run_has_its_finished_trials_once_and_the_rest_pending(load):
    metadata = {"run_id": "r", "agent_name": "terminus", "model_name": "m", "n_attempts": 2, "task_ids": ["a", "b"]}
    files = {"run_metadata.json": metadata, "results.json": {"results": [tb_row("a", True)]}}
    files |= {f"{task}/{task}.1-of-1.r/results.json": tb_row(task, task == "a") for task in "ab"}
    assert load(files).counts == {"terminus/m": (4, 1, 1, 0, 2)}


def tau_row(task, reward=1.0, trial=0, **info):
    opening = {"role": "system", "content": "# Retail agent policy\n"}
    return {"task_id": task, "reward": reward, "trial": trial, "info": info, "traj": [] if info else [opening]}


def test_tau_bench_takes_its_agent_and_its_plan_from_the_files_name(load):
    name = "tool-calling-gpt-4o-{}_range_0-3_user-gpt-4o-llm_0101120000.json"
    rows = [tau_row(0), tau_row(1, 0), tau_row(0, 0.9999999, trial=1)]
    imported = load({name.format("0.0"): rows, name.format("1.0"): rows[:1]})
    assert imported.counts == {"gpt-4o[temperature=0.0]": (6, 2, 1, 0, 3), "gpt-4o[temperature=1.0]": (3, 1, 0, 0, 2)}
    assert imported.rows[0].task == "retail-0"


def test_failures_that_only_scored_zero_are_not_taken_to_fail_alike(load):
    imported = load({"m.json": [tau_row(float(task), task % 2, trial) for task in range(2) for trial in range(4)]})
    assert imported.rows[0].task == "retail-0"
    assert not any("fail alike" in notice.text for notice in imported.report.notices)


def test_the_zero_that_tau_bench_gives_any_exception_is_the_agents_only_where_it_raised(load):
    rows = [
        tau_row(0, 0, error="litellm.RateLimitError: slow down"),
        tau_row(1, 0, error="ContextWindowExceededError", traceback="tau_bench/agents/a.py\ntau_bench/envs/user.py"),
        tau_row(2, 0, error="ContextWindowExceededError"),
        tau_row(3, 0, error="Expecting value", traceback="tau_bench/agents/tool_calling_agent.py\njson/decoder.py"),
        tau_row(4, 0, error="odd"),
    ]
    assert load({"m.json": rows}).outcomes == [
        *[("undetermined", "infrastructure")] * 2,
        *[("fail", "agent")] * 2,
        ("undetermined", None),
    ]


@pytest.mark.skipif(not PUBLIC.is_dir(), reason=f"needs the public conversations in {PUBLIC}")
def test_public_tau_bench_rows_keep_their_rewards_and_every_call(load):
    rows = [json.loads(file.read_text()) for file in sorted(PUBLIC.iterdir())]
    imported = load({"gpt-4o-airline.json": rows})
    for row, stored in zip(rows, imported.rows, strict=True):
        calls = sum(len(message.get("tool_calls") or ()) for message in row["traj"])
        assert (stored.task, stored.agent) == (f"airline-{row['task_id']}", "gpt-4o")
        assert (stored.verdict == "pass", stored.tool_calls) == (row["reward"] == 1, calls)


def test_tau2_reads_alike_from_one_file_and_from_a_folder(load):
    reasons = {"user_stop": 1, "max_steps": 0, "user_error": 0, "infrastructure_error": None, "unexpected_error": 0}
    simulations = [
        {"id": reason, "task_id": str(n), "trial": 0, "termination_reason": reason, "reward_info": {"reward": reward}}
        for n, (reason, reward) in enumerate(reasons.items())
    ]
    info = {"num_trials": 1, "agent_info": {"llm": "m"}, "environment_info": {"domain_name": "telecom"}}
    head = {"info": info, "tasks": [{"id": str(n)} for n in range(6)]}
    in_folder = {"results.json": head} | {f"simulations/{each['task_id']}.json": each for each in simulations}
    for imported in (load({"run.json": head | {"simulations": simulations}}), load(in_folder)):
        assert imported.counts == {"m": (6, 1, 1, 3, 1)}
        assert [blame for _, blame in imported.outcomes] == [None, "agent", "infrastructure", "infrastructure", None]
        assert "average reward is 25%, and here the pass rate is 50%" in imported.said
        assert "not read" not in imported.said


def foo_row(test, success=True, column=0, **more):
    return {
        "provider": {"id": "echo"},
        "prompt": {"raw": f"say {test}", "label": f"p{column}"},
        "promptIdx": column,
        "testCase": {"vars": {"w": test}},
        "response": {"output": test},
        "success": success,
        "failureReason": 0 if success else 1,
    } | more


def foo_output(rows, columns=1, **config):
    prompts = [{"provider": "echo", "label": f"p{n}"} for n in range(columns)]
    passed = sum(row["success"] for row in rows)
    stats = {"successes": passed, "failures": len(rows) - passed}
    return {
        "out.json": {"results": {"version": 3, "prompts": prompts, "results": rows, "stats": stats}, "config": config}
    }


def test_promptfoo_has_an_agent_for_each_column_and_a_trial_for_each_repeat(load):
    rows = [foo_row(test, column == 0, column) for test in "aab" for column in (0, 1)]
    expected = {"echo[prompt=p0]": (3, 3, 0, 0, 0), "echo[prompt=p1]": (3, 0, 3, 0, 0)}
    imported = load(foo_output(rows, 2))
    assert (imported.counts, imported.agreeing) == (expected, 1)
    assert [event.text for event in imported.evidence("w=b").transcript] == ["say b", "b"]
    assert load({"out.jsonl": "\n".join(map(json.dumps, rows))}).counts == expected


def test_promptfoo_tests_that_did_not_run_are_pending(load):
    rows = [foo_row("a"), foo_row("b", False, error="Evaluation exceeded max duration of 5ms")]
    imported = load(foo_output(rows, 2, tests=[{"vars": {"w": test}} for test in "abc"]))
    assert imported.counts == {"echo[prompt=p0]": (3, 1, 0, 0, 2), "echo[prompt=p1]": (3, 0, 0, 0, 3)}


def test_promptfoo_errors_and_broken_judges_are_not_the_agents_failures(load):
    judge = {"pass": False, "reason": "no reply", "metadata": {"graderError": True}}
    rows = [
        foo_row("a", False, failureReason=2, error="API error: 429 Too Many Requests"),
        foo_row("b", False, failureReason=2, error="Error: broke\n    at RateLimitRegistry.execute"),
        foo_row("c", False, gradingResult={"componentResults": [judge, {"pass": True}]}),
        foo_row("d", False, gradingResult={"componentResults": [judge, {"pass": False}]}),
    ]
    assert [blame for _, blame in load(foo_output(rows)).outcomes] == ["infrastructure", None, "grader", "agent"]


def test_promptfoo_task_names_hold_no_personal_data_and_stay_distinct(load):
    tasks = {row.task for row in load(foo_output([foo_row("a@example.com"), foo_row("b@example.com")])).rows}
    assert len(tasks) == 2 and not any("example" in task for task in tasks)


def test_promptfoo_providers_whose_rows_are_mixed_are_refused(load):
    files = foo_output([foo_row("a", column=1, testIdx=0), foo_row("a", False, column=1, testIdx=0)], 2)
    files["out.json"]["results"]["prompts"][0]["label"] = "p1"
    with pytest.raises(api.InputError, match="its own `label`"):
        load(files)


@pytest.mark.parametrize(
    ("content", "harness", "said"),
    [
        ({"results": {"mmlu": {}}, "configs": {}}, None, "is an lm-evaluation-harness result file, which"),
        ({"results": {"mmlu": {}}, "configs": {}}, "harbor", "is an lm-evaluation-harness result file, which"),
        ('{"spec": {"eval_name": "x"}}\n{"type": "match"}\n', "inspect", "is an OpenAI Evals log, which"),
        (b"PAR1\x15\xff", None, "is a Parquet file"),
        ([tau_row(0)], "promptfoo", "use `trialyard import tau-bench`"),
        ({"what": 1}, None, "is not a result that Trialyard imports"),
        ([tau_row(0), {"task_id": 1}], None, "result 2 is not an object with task_id and reward"),
        ([tau_row(0, "high")], None, 'the score "high" is not a number'),
        ('[{"task_id": 0,\n"reward"', None, "json:2: not valid JSON"),
    ],
)
def test_what_is_not_read_is_refused_by_name_and_nothing_is_stored(load, tmp_path, content, harness, said):
    with pytest.raises(api.InputError, match=said):
        load({"file.json": content}, harness=harness)
    assert api.runs(store=tmp_path / "store") == []


def test_import_results_chooses_by_shape_and_names_what_it_left(tmp_path, trialyard):
    write(tmp_path / "in", {"m.json": [tau_row(0)], "swe.json": {"resolved_ids": [], "total_instances": 1}})
    said = trialyard("import", "results", "in", "--run-id", "r")
    assert "swe.json was not read: it is a SWE-bench report" in said
    assert "agrees with 1 score" in said and "Imported 1 trial." in said


@given(st.lists(st.dictionaries(st.sampled_from(["a.x", "b.x", "y"]), st.sampled_from(["1", "2", "1,y=2", "z" * 99]))))
def test_agents_share_a_name_only_if_they_share_their_settings(settings):
    agents = {ForeignAgent("m", frozenset(each.items())) for each in settings}
    assert len(set(name_agents(agents, str).values())) == len(agents)


@given(st.dictionaries(st.sampled_from("abc"), st.integers(1, 5)), st.integers(1, 4), st.integers(0, 5000))
def test_finished_and_pending_trials_add_up_to_the_planned_count(done, repeats, total):
    pending = list(pending_trials("", ForeignAgent("m"), done, tasks="bcd", repeats=repeats, total=total))
    assert all(each.trials > 0 for each in pending)
    assert sum(each.trials for each in pending) == max(total - sum(done.values()), 0)


def test_trials_that_a_files_totals_count_and_its_rows_lack_are_pending(load):
    run = {"results": [tb_row("a", True)], "n_resolved": 1, "n_unresolved": 3, "accuracy": 0.25}
    assert list(load({"results.json": run}).counts.values()) == [(4, 1, 0, 0, 3)]
    row = {"provider": {"id": "p"}, "prompt": {"raw": "Hi."}, "vars": {"q": 1}, "success": True}
    output = {"results": {"results": [row], "stats": {"successes": 1, "failures": 4}}}
    assert load({"out.json": output}).counts == {"p": (5, 1, 0, 0, 4)}


@pytest.mark.parametrize(
    ("rows", "planned"),
    [([(0, 0), (1, 0)], 115), ([(4, 0), (9, 0)], 2), ([(0, 0), (1, 0), (0, 1)], 4), ([(0, 0), (0, 2)], 3)],
    ids=["cut short", "chosen tasks", "chosen, since they are repeated", "a trial is missing"],
)
def test_a_tau_bench_run_of_all_tasks_that_was_cut_short_has_the_rest_pending(load, rows, planned):
    name = "tool-calling-m-0.0_range_0--1_user-gpt-4o-llm_0101120000.json"
    imported = load({name: [tau_row(task, trial=trial) for task, trial in rows]})
    assert imported.counts == {"m": (planned, len(rows), 0, 0, planned - len(rows))}


def test_a_table_in_a_folder_of_results_is_named_as_unread(load):
    imported = load({"m.json": [tau_row(0)], "more.csv": "task,agent,passed\nt,a,1\n"})
    assert len(imported.rows) == 1 and "more.csv was not read" in imported.said
