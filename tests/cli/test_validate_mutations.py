import pytest
from support.attempts import write


@pytest.mark.slow
def test_a_task_that_passes_a_hedged_answer_is_invalid(trialyard):
    for name, condition in {"loose": {"pattern": "is 42"}, "strict": {"number": 42}}.items():
        task = {"instruction": "Count.", "outcome": {"answer": condition}}
        write(trialyard.folder / "suite" / name, {"task.yaml": task, "reference.yaml": {"answer": "It is 42 lines."}})
    tasks = trialyard.json("validate", "suite", "--trials", 1, status=1)["tasks"]
    assert {task["task"]: task["valid"] for task in tasks} == {"loose": False, "strict": True}
    assert "its answer hedges, with '42 or 133' for 42" in tasks[0]["problems"][0]["message"]
