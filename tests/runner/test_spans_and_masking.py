import gzip
import tarfile
from pathlib import Path

import pytest
from support.attempts import attempt, shell
from support.model_server import calls, in_turn, model_server, says

from trialyard.api import show

PRIVATE = ["kim@example.com", "010-1234-5678", "4111 1111 1111 1111", "900101-1234567", "sk-abcdefghijklmnop1234"]
PRIVATE.append("EMP-0042")
TASK = {"outcome": {"file": "out", "contains": PRIVATE}}
SCRIPT = shell(f"echo '{', '.join(PRIVATE)}' | tee out")


def stored_text(run, *, private):
    root = Path(run.blobs.url)
    files = [p for p in (root / ("private" if private else "runs")).rglob("*") if p.is_file() and p.name != "plan.json"]
    return b"".join(gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in files).decode()


def test_an_attempt_is_one_trace_by_the_genai_conventions(tmp_path):
    with model_server(in_turn(calls("shell", {"command": "touch done"}), says("Ok"))) as server:
        tried = attempt(tmp_path, agent={"base_url": server.url, "model": "m"})
    names = {span["spanId"]: span["name"] for span in tried.spans}
    assert {span["traceId"] for span in tried.spans} == {tried.record.trace_id}
    assert [(span["name"], names.get(span["parentSpanId"])) for span in tried.spans] == [
        ("trial task", None),
        *((name, "trial task") for name in ("start", "seed", "initial state", "tools", "invoke_agent a")),
        *((name, "invoke_agent a") for name in ("chat m", "execute_tool shell", "chat m")),
        *((name, "trial task") for name in ("observe", "grade")),
    ]
    chat = {pair["key"]: [*pair["value"].values()] for pair in tried.spans[6]["attributes"]}
    assert (chat["gen_ai.operation.name"], chat["gen_ai.usage.input_tokens"]) == (["chat"], ["10"])


def test_evidence_is_exact_and_every_view_is_masked(tmp_path):
    tried = attempt(tmp_path, TASK, SCRIPT, mask=r"EMP-\d+")
    masked, exact = (show("r", "task", store=tried.run.blobs.url, unmasked=u).model_dump_json() for u in (False, True))
    assert tried.outcome[0] == "pass"
    for value in PRIVATE:
        assert value in exact and value not in masked and value not in stored_text(tried.run, private=False)


@pytest.mark.parametrize("keep", ["masked", "hashes"])
def test_a_run_may_store_less_with_the_same_verdict(tmp_path, keep):
    tried = attempt(tmp_path, TASK, SCRIPT, mask=r"EMP-\d+", keep=keep)
    assert tried.outcome[0] == "pass"
    assert not [value for value in PRIVATE if value in stored_text(tried.run, private=True)]


def test_a_configured_key_is_stored_nowhere(tmp_path, monkeypatch):
    monkeypatch.setenv("LLM_KEY", "plain-looking-value")
    echo = calls("shell", {"command": "echo plain-looking-value | tee done"})
    with model_server(in_turn(echo, says("Ok"))) as server:
        tried = attempt(tmp_path, agent={"base_url": server.url, "model": "m", "api_key_env": "LLM_KEY"})
    assert "plain-looking" not in stored_text(tried.run, private=True) + stored_text(tried.run, private=False)
    with tarfile.open(Path(tried.run.blobs.url, tried.run.changes_key(tried.record))) as archive:
        assert archive.extractfile("done").read() == b"*" * 19 + b"\n"


def test_changes_take_in_deletions_and_modes(tmp_path, where):
    files = {f"state/{name}": name for name in ("kept", "gone", "edited", "made-runnable")}
    script = shell("rm gone; echo new > edited; chmod +x made-runnable; mkdir d; touch kept d/new")
    changes = attempt(tmp_path, script=script, files=files, **where).evidence.changes
    assert {change.path: change.change for change in changes} == {
        "d/": "added",
        "d/new": "added",
        "edited": "modified",
        "gone": "deleted",
        "made-runnable": "mode",
    }
