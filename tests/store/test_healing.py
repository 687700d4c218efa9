"""What a crash leaves half written never blocks a run, and never gives a failure a second chance."""

import gzip

import pytest
from support.grading import stored_run

from trialyard import api
from trialyard.store.attempts import RunAttempts

CHECKS = "outcome: [{answer: {contains: good}}]\nconstraints: [{name: polite, answer: {lacks: idiot}}]"
ROWS = [("pass", ()), ("fail", ("polite",)), ("pass", ())]


@pytest.fixture
def run(tmp_path):
    return stored_run(tmp_path, CHECKS, ["good", "good, idiot", "good"])


def rows(run):
    return [(row.verdict, row.violations) for row in api.export("r", store=run.blobs.url)]


def second(tmp_path, folder):
    (path,) = tmp_path.glob(f"store/{folder}/*.t2.*")
    return path


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:20],
        lambda data: b"",
        lambda data: bytes(len(data)),
        lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        lambda data: gzip.compress(gzip.decompress(data)[:-30]),
    ],
)
def test_a_damaged_index_is_passed_over(tmp_path, run, damage):
    run.add_batches("index", RunAttempts(run).results())
    (batch,) = tmp_path.glob("store/runs/r/index/*")
    batch.write_bytes(damage(batch.read_bytes()))
    assert rows(run) == ROWS


def test_what_a_damaged_batch_held_is_indexed_again(tmp_path, run, monkeypatch):
    monkeypatch.setattr("trialyard.store.attempts._WORTH_INDEXING", 1)
    run.blobs.put(run.key("index/cut.jsonl.gz"), b"\x1f\x8b")
    assert rows(run) == ROWS
    for record in tmp_path.glob("store/runs/r/records/*"):
        record.write_text("{}")
    assert rows(run) == ROWS


@pytest.mark.parametrize("left", [b"", bytes(300), b'{"format":1,"task":"t","ag'])
def test_a_lost_record_is_made_again_from_its_evidence(tmp_path, run, left):
    second(tmp_path, "runs/r/records").write_bytes(left)
    assert rows(run) == ROWS


@pytest.mark.parametrize("lose", [lambda path: path.unlink(), lambda path: path.write_bytes(b"")])
def test_with_no_evidence_either_the_trial_is_still_to_run(tmp_path, run, lose):
    second(tmp_path, "runs/r/records").write_bytes(b"")
    lose(second(tmp_path, "private/runs/r/evidence"))
    assert api.report("r", store=run.blobs.url).agents[0].pending == 1


def test_a_record_that_still_says_something_is_never_dropped(tmp_path, run):
    record = second(tmp_path, "runs/r/records")
    record.write_text(record.read_text().replace('"format":1', '"format":2'))
    with pytest.raises(api.InputError, match="newer Trialyard"):
        rows(run)
    record.write_text(record.read_text()[:-5])
    second(tmp_path, "private/runs/r/evidence").unlink()
    with pytest.raises(api.InputError, match=f"{record.name} is damaged"):
        rows(run)


def test_a_drivers_empty_notes_are_passed_over(run):
    for name in ("drivers/d.json", "avoided/node-1.json", "cancel.json"):
        run.blobs.put(run.key(name), b"")
    assert api.resume("r", store=run.blobs.url, stored=True).complete
