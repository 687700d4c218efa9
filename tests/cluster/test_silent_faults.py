"""Real runs in pods where one place quietly spoils the work. No error is raised: trials there merely fail."""

import json

import pytest

pytestmark = [pytest.mark.cluster, pytest.mark.slow]


def found_and_repaired(drill, dimension, value):
    def report(*command):
        return json.loads(drill.call(*command, "--json").splitlines()[-1])

    before = report("report", "r")
    (incident,) = before["incidents"]
    assert (incident["dimension"], incident["value"], incident["kind"]) == (dimension, value, "silent")
    assert before["agents"][0]["pass_hat_k"]["1"] < 0.9 and incident["effects"][0]["pass_rate_without"] == 1
    after = report("rerun", "r", "--incident", incident["id"])
    assert (after["agents"][0]["pass_hat_k"]["1"], after["replaced"]) == (1, incident["trials"])
    assert [(each["id"], each["state"]) for each in after["incidents"]] == [(incident["id"], "repaired")]
    originals = [attempt.record for attempt in drill.attempts() if not attempt.is_result]
    assert len(originals) == incident["trials"] and {getattr(r.place, dimension) for r in originals} == {value}
    assert drill.pods() == []


def test_a_node_that_loses_writes_is_named_and_a_rerun_restores_the_scores(pod_drill):
    for name in "abcd":
        job = '[ "$TRIALYARD_NODE" = node-2 ] || echo right >> log'
        pod_drill.task(name, ["echo first >> log", job], None)
    pod_drill.end(pod_drill.run(9, 9))
    found_and_repaired(pod_drill, "node", "node-2")


@pytest.mark.chaos
def test_a_replica_that_gives_up_early_is_named_and_a_rerun_restores_the_scores(pod_drill):
    pod_drill.agent(["ok", "ok-too", "lazy"])
    for name in "abcd":
        pod_drill.task(name, ["echo first >> log", "echo right >> log"], None)
    pod_drill.end(pod_drill.run(9, 9))
    found_and_repaired(pod_drill, "endpoint", pod_drill.model.url("lazy"))
