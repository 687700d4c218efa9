"""No pod is left when requests to a real API server go wrong, and none outlives its worker."""

import asyncio
import os

import pytest
from support.drills import kubectl, wait_until
from support.scheduling import plan_of

from trialyard.cluster.kubernetes.client import Api, ApiError
from trialyard.core.plan import AttemptRequest, TrialId
from trialyard.core.stops import Stop
from trialyard.runner.sandbox.registry import open_backend
from trialyard.runner.sandbox.spec import sandbox_spec

pytestmark = pytest.mark.cluster


def with_backend(namespace, scenario, on_status=None, **pods):
    plan = plan_of(sandbox="kubernetes", namespace=namespace, image=os.environ["TRIALYARD_TEST_IMAGE"], pods=pods)
    spec = sandbox_spec(AttemptRequest(id=TrialId("t0", "a", 1), driver="d"), plan.tasks[0].content.task, plan.settings)

    async def main():
        backend = open_backend(plan, "d", on_status=on_status)
        try:
            return await scenario(lambda: backend.open(spec, "0" * 64, lambda _: None))
        finally:
            await backend.close()

    return asyncio.run(main())


def pod_count(namespace):
    return len(kubectl("get", "pods", "-n", namespace, "-o", "name").split())


def test_a_lost_reply_makes_no_second_pod_and_a_failed_deletion_is_reported_and_repeated(namespace, monkeypatch):
    send, faults, undeleted = Api.send, {"POST", "DELETE"}, []

    async def faulty(api, method, *arguments, **query):
        if method == "DELETE" and method in faults:
            faults.remove(method)
            raise ApiError(500, "injected")
        reply = await send(api, method, *arguments, **query)
        if method == "POST" and method in faults:
            faults.remove(method)
            raise ApiError(0, "injected")
        return reply

    async def scenario(sandbox):
        async with sandbox():
            assert pod_count(namespace) == 1

    monkeypatch.setattr(Api, "send", faulty)
    with_backend(namespace, scenario, lambda _, count: undeleted.append(count))
    assert (faults, pod_count(namespace), undeleted[-2:]) == (set(), 0, [1, 0])


def test_an_attempt_cancelled_while_its_pod_is_being_made_leaves_none(namespace, monkeypatch):
    send, posting = Api.send, asyncio.Event()

    async def slow(api, method, *arguments, **query):
        if method == "POST":
            posting.set()
            await asyncio.sleep(0.5)
        return await send(api, method, *arguments, **query)

    async def scenario(sandbox):
        attempt = asyncio.create_task(sandbox().__aenter__())
        await posting.wait()
        attempt.cancel()
        await asyncio.wait([attempt])
        await asyncio.sleep(1)

    wait_until(lambda: kubectl("get", "serviceaccounts", "-n", namespace, "-o", "name"))
    monkeypatch.setattr(Api, "send", slow)
    with_backend(namespace, scenario)
    assert pod_count(namespace) == 0


def test_a_pod_that_hears_nothing_from_its_worker_stops_by_itself_and_blames_no_agent(namespace):
    async def scenario(sandbox):
        async with sandbox() as handle:
            return await asyncio.wait_for(handle.lost, 60)

    assert with_backend(namespace, scenario, lease_seconds=5).stop is Stop.NODE_LOST
