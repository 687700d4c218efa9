"""What the backend makes of each answer of the API server. The tests marked `cluster` use a real one."""

import asyncio
from dataclasses import replace

import pytest
from support.api_server import RUNNING, ApiServer
from support.scheduling import plan_of

from trialyard.cluster.kubernetes import starter
from trialyard.core.errors import InputError
from trialyard.core.plan import AttemptRequest, TrialId
from trialyard.core.stops import Stop, Stopped
from trialyard.runner.sandbox.registry import open_backend
from trialyard.runner.sandbox.spec import sandbox_spec

SERVICES = {"services": [{"name": "db", "image": "db:1", "port": 5432}]}
PLAN = plan_of(environment=SERVICES, sandbox="kubernetes", pods={"reach": "proxy"})
SPEC = sandbox_spec(AttemptRequest(id=TrialId("t0", "a", 1), driver="d"), PLAN.tasks[0].content.task, PLAN.settings)
QUOTA = "exceeded quota: q, requested: memory={}, used: memory=1Gi, limited: memory=1Gi"


def container(state, **fields):
    return {"containerStatuses": [{"name": "sandbox", "image": "python:3.11-slim", "state": {state: fields}}]}


@pytest.fixture
def against(tmp_path, monkeypatch):
    """Runs a scenario with a backend, and requires that no pod is left."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))

    async def run(server, scenario, on_status):
        async with server.serve(tmp_path / "kubeconfig"), asyncio.timeout(30):
            backend = open_backend(PLAN, "d", worker="w", on_status=on_status)
            try:
                return await scenario(backend)
            finally:
                await backend.close()
                assert not server.pods

    return lambda server, scenario, on_status=None: asyncio.run(run(server, scenario, on_status))


def pod(backend, spec=SPEC, on_place=lambda _: None):
    return backend.open(spec, "hash", on_place)


async def start_one(backend):
    async with pod(backend):
        pass


def test_a_pod_is_placed_reached_through_the_proxy_and_lost_for_the_clusters_reason(against):
    server, places = ApiServer(), []

    async def scenario(backend):
        async with pod(backend, on_place=places.append) as handle:
            assert await handle.transport.post("look", {}, b"") == (200, "1", b"look")
            server.set_status(*server.pods, container("terminated", reason="OOMKilled", exitCode=137))
            return await handle.lost

    assert against(server, scenario).stop is Stop.OUT_OF_MEMORY
    assert (places[-1].node, places[-1].zone, places[-1].image_digest) == ("node-1", "zone-a", "sha256:abc")


def test_a_pod_can_have_both_a_copy_of_python_and_sidecars(against):
    server = ApiServer()

    async def scenario(backend):
        async with pod(backend, replace(SPEC, inject_python=True)):
            return [each["name"] for made in server.pods.values() for each in made["spec"]["initContainers"]]

    assert against(server, scenario) == ["copy-python", "service-db"]


def test_a_full_quota_and_an_outage_are_waited_out(against):
    server, notes = ApiServer(refusals=[(403, QUOTA.format("64Mi")), (503, "restarting")]), []
    against(server, start_one, lambda note, _: notes.append(note))
    assert notes == ["waiting for quota in namespace 'default'", "waiting for the API server", ""]


def test_a_pod_that_a_full_node_turned_away_is_made_again(against):
    server = ApiServer([{"phase": "Failed", "reason": "OutOfmemory"}])
    against(server, start_one)
    assert server.made == 2


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ({"refusals": [(403, QUOTA.format("2Gi"))]}, "one pod alone is over the quota"),
        ({"refusals": [(403, "pods is forbidden")]}, "cannot create pods in namespace 'default'"),
        ({"statuses": [container("terminated", exitCode=127)]}, "needs python3"),
        ({"statuses": [container("waiting", reason="ErrImagePull", message="not found")]}, "node-1 cannot pull"),
    ],
)
def test_what_would_befall_every_pod_stops_the_run(against, monkeypatch, answers, cause):
    monkeypatch.setattr(starter, "NO_IMAGE_SECONDS", -1)
    with pytest.raises(InputError, match=cause):
        against(ApiServer(**answers), start_one)


def test_a_failed_pull_of_an_image_that_has_worked_costs_one_attempt(against, monkeypatch):
    monkeypatch.setattr(starter, "NO_IMAGE_SECONDS", -1)
    server = ApiServer()

    async def scenario(backend):
        await start_one(backend)
        server.statuses.append(container("waiting", reason="ErrImagePull", message="not found"))
        await start_one(backend)

    with pytest.raises(Stopped) as raised:
        against(server, scenario)
    assert raised.value.stop is Stop.SANDBOX_NOT_STARTED


def test_a_sweep_deletes_a_dead_workers_pods_and_none_of_another_worker_or_run(against):
    server = ApiServer()

    async def scenario(backend):
        dead, other_run = open_backend(PLAN, "d", worker="dead"), PLAN.model_copy(update={"created": 1})
        namesake = open_backend(other_run, "d", worker="dead")
        async with pod(backend), pod(dead) as handle, pod(namesake):
            living, left_over, theirs = server.pods
            assert await backend.sweep(lambda found: found.worker == "dead") == ((left_over,), (living,))
            assert list(server.pods) == [living, theirs]
            assert (await handle.lost).stop is Stop.EVICTED
        await dead.close()
        await namesake.close()

    against(server, scenario)


def doctor(against, server):
    async def scenario(backend):
        results = await asyncio.to_thread(lambda: list(backend.doctor(PLAN.settings, ["python:3.11-slim"])))
        return {result.part: (result.state, result.text) for result in results}

    return against(server, scenario)


@pytest.mark.parametrize(("canary", "control", "state"), [(9, 0, "ok"), (0, 0, "warning"), (9, 9, "warning")])
def test_doctor_tries_the_nodes_that_take_trials_and_calls_the_policy_enforced_only_on_proof(
    against, canary, control, state
):
    ends = [container("terminated", exitCode=status) | {"phase": "Failed"} for status in (canary, control)]
    results = doctor(against, ApiServer([RUNNING, RUNNING, *ends]))
    assert results["image"] == ("ok", "python:3.11-slim starts on node-1")
    assert results["route"] == ("ok", "sandboxes on node-1 answer through the API server's proxy")
    assert (results["quota"][0], results["network policy"][0]) == ("ok", state)


def test_doctor_goes_no_further_than_a_missing_permission_or_an_image_that_does_not_start(against):
    forbidding = ApiServer(forbidden_verbs=["delete"])
    assert (doctor(against, forbidding)["network policy"][0], forbidding.made) == ("skipped", 0)
    results = doctor(against, ApiServer([container("terminated", exitCode=127)]))
    assert (results["image"][0], results["network policy"][0]) == ("failed", "skipped")
    assert "needs python3" in results["image"][1]
