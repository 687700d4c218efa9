"""A store with room for a record and none for the evidence."""

import asyncio
from types import SimpleNamespace

import pytest
from support.attempts import planned, run_all, shell

from trialyard.cluster.ray.coordinator import Coordinator
from trialyard.cluster.ray.messages import SessionConfig
from trialyard.core.errors import StoreError
from trialyard.core.plan import TrialId
from trialyard.store.attempts import RunAttempts

FULL = StoreError("store s: No space left on device")


def test_the_run_stops_and_spends_no_attempt(tmp_path):
    run, tickets = planned(tmp_path, trials=2), []

    async def attempt(ticket):
        tickets.append(ticket)
        raise FULL

    job = SessionConfig(
        store=run.blobs.url, run="r", driver="d", settings=run.plan.settings, left=2, env={}, folder=None
    )
    coordinator = Coordinator(job)
    coordinator._load()
    asyncio.run(coordinator._dispatch_loop("worker", SimpleNamespace(attempt=SimpleNamespace(remote=attempt))))
    assert len(tickets) == 1
    assert list(RunAttempts(run)) == []
    assert "No space left on device" in str(coordinator._error)
    assert "trialyard resume r" in str(coordinator._error)


def test_a_violation_outlives_the_evidence_that_did_not_fit(tmp_path, monkeypatch):
    run = planned(tmp_path, {"constraints": [{"name": "no-shell", "never": "shell"}]}, shell("touch done"))
    put = run.blobs.put

    def put_records_only(key, data, **options):
        if "/records/" not in key:
            raise FULL
        put(key, data, **options)

    monkeypatch.setattr(run.blobs, "put", put_records_only)
    monkeypatch.setattr("trialyard.runner.resources.STORE_RETRY_SECONDS", 0)
    with pytest.raises(StoreError):
        run_all(run)
    history = RunAttempts(run)
    assert [(a.record.stop, a.record.violations, a.is_result) for a in history] == [("cancelled", ("no-shell",), False)]
    assert history.ledger.attempts(TrialId("task", "reference", 1)) == 0
