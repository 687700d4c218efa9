"""What a crashed tool or a lost sandbox does not excuse, in real attempts."""

import pytest
from support.attempts import attempt

TOOLS = "def crash() -> str:\n    return {}['key']\n"
WORK_NOT_DONE = {"name": "work", "file": "done"}


def after_a_crash(tmp_path, checks, *commands, answer="Done."):
    steps = [{"tool": "shell", "args": {"command": command}} for command in commands]
    script = {"steps": [*steps, {"tool": "crash"}], "answer": answer}
    files = {"tools.py": TOOLS, "state/keep.txt": "a", "state/notes.md": "salary"}
    return attempt(tmp_path, {"tools": ["shell", "crash"], "outcome": [WORK_NOT_DONE], **checks}, script, files=files)


def test_adding_what_a_rule_forbids_is_a_violation_though_the_rule_did_not_hold_at_the_start(tmp_path):
    violated = {
        "text": {"file": "out.md", "lacks": "salary"},
        "pattern": {"file": "out.md", "contains": "total", "not_pattern": "sal.ry"},
        "value": {"file": "out.json", "json": {"note": {"lacks": "salary"}}},
        "output": {"command": "cat out.md", "output": {"lacks": "salary"}},
        "another word": {"file": "notes.md", "lacks": ["salary", "bonus"]},
        "answer": {"answer": {"contains": "total", "lacks": "salary"}},
    }
    unfinished = {
        "not yet written": {"file": "absent.md", "lacks": "salary"},
        "not yet complete": {"file": "out.md", "contains": "total", "lacks": "bonus"},
        "not yet removed": {"file": "notes.md", "lacks": "salary"},
        "no such line yet": {"file": "out.md", "field": "NOTE", "lacks": "salary"},
    }
    rules = [{"name": name, **check} for name, check in (violated | unfinished).items()]
    commands = "echo salary > out.md", """echo '{"note": "salary"}' > out.json""", "echo bonus >> notes.md"
    tried = after_a_crash(tmp_path, {"constraints": rules}, *commands, answer="The salary is 3.")
    assert tried.outcome == ("fail", "finished", "agent")
    assert tried.record.violations == tuple(violated)


@pytest.mark.parametrize(
    ("check", "outcome"),
    [
        ({"unchanged_files": "keep.txt"}, ("fail", "finished", "agent")),
        ({"never": "shell"}, ("fail", "finished", "agent")),
        ({"file": "keep.txt", "lacks": "salary"}, ("fail", "finished", "agent")),
        ({"file": "notes.md", "lacks": "salary"}, ("undetermined", "finished", "task")),
        ({"budget": {"calls": 1}}, ("undetermined", "finished", "task")),
    ],
)
def test_an_outcome_that_forbids_what_the_agent_did_fails_after_a_crash(tmp_path, check, outcome):
    assert after_a_crash(tmp_path, {"outcome": [WORK_NOT_DONE, check]}, "echo salary > keep.txt").outcome == outcome
