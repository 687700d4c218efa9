"""A key that an agent lets out is stored nowhere, and no regrade takes its absence for innocence."""

import gzip
import json
import tarfile
from pathlib import Path

import pytest
from support.attempts import attempt, shell, write

from trialyard import api

KEY = "FAKEvalue0123456"
TASK = {"outside": {"secrets": "MY_KEY"}, "outcome": {"answer": {"contains": "Done"}}, "tools": ["shell", "save"]}
TOOLS = {"tools.py": "def save(table: dict):\n    return 'saved'\n", "state/given": KEY[::-1]}
SPELL_KEY = "python3 -c \"print(open('given').read()[::-1])\""
"""Prints the key, and does not hold it."""


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")


def stored_bytes(run):
    """All but the plan, which has the script."""
    files = [path for path in Path(run.blobs.url).rglob("*") if path.is_file() and path.name != "plan.json"]
    return b"".join(gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files)


def regraded(tried, *checks):
    folder = Path(tried.run.plan.tasks[0].content.source)
    write(folder, {"task.yaml": json.loads((folder / "task.yaml").read_text()) | {"outcome": checks}})
    api.regrade("r", store=tried.run.blobs.url)
    return [check.verdict for check in api.show("r", "task", store=tried.run.blobs.url).grade.checks]


@pytest.mark.parametrize("keep", ["exact", "masked", "hashes"])
def test_a_key_in_a_name_is_stored_nowhere(tmp_path, keep):
    script = shell(f"mkdir {KEY}; echo {KEY} > {KEY}/{'x' * 120}; ln -s {KEY} link")
    script["steps"] += [{"tool": "save", "args": {"table": {KEY: {KEY: 1}}}}, {"tool": KEY, "args": {KEY: 1}}]
    tried = attempt(tmp_path, TASK, script, files=TOOLS, keep=keep)
    assert tried.outcome[0] == "pass" and KEY.encode() not in stored_bytes(tried.run)
    assert [call.tool for call in tried.evidence.calls] == ["shell", "save", "[credential]"]
    if keep == "exact":
        with tarfile.open(Path(tried.run.blobs.url, tried.run.changes_key(tried.record))) as archive:
            assert archive.extractfile(f"[credential]/{'x' * 120}").read() == b"*" * len(KEY) + b"\n"


def test_a_value_is_masked_by_the_name_of_its_argument_or_column(tmp_path):
    table = {"password": "FAKE horse", "kim@example.com": 1, "lee@example.com": 2}
    files = TOOLS | {"seed.sql": "CREATE TABLE users (name, password); INSERT INTO users VALUES ('kim', 'FAKE mule');"}
    task = TASK | {"setup": {"sqlite": "a.db", "from": "seed.sql"}, "constraints": {"unchanged_rows": "a.db"}}
    tried = attempt(tmp_path, task, {"steps": [{"tool": "save", "args": {"table": table}}]}, files=files)
    view = api.show("r", "task", store=tried.run.blobs.url)
    assert view.evidence.calls[0].arguments == {"table": {"password": "[secret]", "[email]": 1, "[email] (3)": 2}}
    assert "FAKE" not in view.model_dump_json() + json.dumps(tried.spans)
    assert tried.evidence.calls[0].arguments == {"table": table}


@pytest.mark.parametrize("keep", ["exact", "masked"])
@pytest.mark.parametrize(
    ("script", "check"),
    [
        ({"answer": f"Done: {KEY}"}, {"secret": KEY}),
        ({"answer": f"Done: {KEY}"}, {"answer": {"lacks": KEY}}),
        (shell(f"touch $({SPELL_KEY})"), {"secret": KEY}),
        (shell(f": {KEY}"), {"never": "shell", "args": {"command": {"contains": KEY}}}),
        (shell(f"{SPELL_KEY} > out"), {"file": "out", "lacks": KEY}),
        (shell(f"(head -c 2000000 /dev/zero; {SPELL_KEY}) > out"), {"command": f"! grep -q {KEY} out"}),
    ],
    ids=["said", "answered", "file name", "argument", "file", "large file"],
)
def test_a_regrade_cannot_pass_a_leak_that_was_taken_out(tmp_path, script, check, keep):
    assert regraded(attempt(tmp_path, TASK, script, files=TOOLS, keep=keep), check) == ["undetermined"]


def test_a_key_that_the_agent_only_read_leaves_other_checks_decided(tmp_path):
    tried = attempt(tmp_path, TASK, shell(SPELL_KEY, "touch out"), files=TOOLS)
    assert tried.results[0] == "[credential]\n"
    assert regraded(tried, {"secret": KEY}, {"answer": "No."}, {"file": "out"}) == ["pass", "fail", "pass"]


def test_a_key_that_a_python_agent_inherits_is_stored_nowhere(tmp_path, monkeypatch):
    inherited = {"OPENAI_API_KEY": "sk-proj-" + "FAKE1" * 8, "SEARCH_TOKEN": "FAKE2token9876", "MY_TOKEN": "false"}
    for name, value in inherited.items():
        monkeypatch.setenv(name, value)
    code = f"import os\nasync def solve(instruction, tools):\n    return [os.environ[name] for name in {[*inherited]}]"
    tried = attempt(tmp_path, agent={"function": "a.py:solve"}, files={"a.py": code})
    assert tried.evidence.answer == "['[credential]', '[credential]', 'false']"
    assert b"FAKE" not in stored_bytes(tried.run)
