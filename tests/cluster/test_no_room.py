"""A store with room for a record and none for the evidence."""

import asyncio
from types import SimpleNamespace

from support.attempts import planned
from trialyard.cluster.coordinator import Coordinator
from trialyard.cluster.job import Job
from trialyard.contracts.errors import StoreError
from trialyard.store.history import History

FULL = StoreError("store s: No space left on device")


def test_the_run_stops_and_spends_no_attempt(tmp_path):
    run, tickets = planned(tmp_path, trials=2), []

    async def attempt(ticket):
        tickets.append(ticket)
        raise FULL

    job = Job(store=run.blobs.url, run="r", driver="d", settings=run.plan.settings, left=2, env={}, folder=None)
    coordinator = Coordinator(job)
    coordinator._load()
    asyncio.run(coordinator._lane("worker", SimpleNamespace(attempt=SimpleNamespace(remote=attempt))))
    assert len(tickets) == 1
    assert list(History(run)) == []
    assert "No space left on device" in str(coordinator._error)
    assert "trialyard resume r" in str(coordinator._error)
