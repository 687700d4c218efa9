"""The chart on the test bed, installed once from the air-gap bundle. The tests run in order; the last uninstalls."""

import base64
import json
import secrets
import subprocess
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from support.drills import fresh_s3_store, kubectl, wait_until
from support.monitoring import collector, prometheus
from support.release import BUNDLE, MODEL_KEY, ReleaseDrill, installed

pytestmark = [pytest.mark.cluster, pytest.mark.slow]

DASHBOARD = json.loads((Path(__file__).parents[2] / "helm/files/dashboard.json").read_text())


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    with collector(tmp_path_factory.mktemp("collector")) as (address, log):
        values = {"otlp": {"endpoint": address}, "trials": {"maxConcurrency": 8, "quota": {"pods": 10}}}
        values["viewer"] = {"enabled": True}
        with installed(f"release-{secrets.token_hex(3)}", fresh_s3_store(), values) as release:
            release.spans = log
            yield release


@pytest.fixture
def drills(tmp_path, release):
    made = []

    def make():
        (folder := tmp_path / str(len(made))).mkdir()
        made.append(ReleaseDrill(folder, release))
        return made[-1]

    yield make
    for drill in made:
        drill.close()


def test_the_bundle_matches_its_checksums(release):
    listed = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=BUNDLE, text=True)
    assert all(words in listed for words in (".tgz: OK", "wheels/ray-", "images/0-", "python_3.11.tar: OK"))


def test_doctor_tries_each_part_from_inside_and_finds_that_this_cluster_enforces_no_network_policy(release, drills):
    drill = drills()
    printed = drill.call("doctor", "--agent", "agent.yaml", "--secret", "llm", "--json")
    findings = {(each["part"], each["state"]) for each in json.loads(printed.splitlines()[-1])["findings"]}
    assert {part for part, state in findings if state != "ok"} == {"network policy"}, printed
    assert {part for part, _ in findings} >= {"store", "permissions", "quota", "ray", "model", "otlp"}, printed
    assert "Succeeded" in release.helm("test")


def test_the_viewer_serves_the_store_only_with_its_token(release):
    address = f"http://{release.pods('viewer')[0]['status']['podIP']}:8080/"
    secret = kubectl("get", "secret", "-n", release.namespace, "trialyard-viewer", "-o", "jsonpath={.data.token}")
    with pytest.raises(HTTPError, match="401"):
        urlopen(address)
    with urlopen(Request(address, headers={"Authorization": f"Bearer {base64.b64decode(secret).decode()}"})) as page:
        assert "Runs" in page.read().decode()


def test_the_runner_may_do_no_more_than_it_needs(release):
    def can(*what, where):
        account = f"--as=system:serviceaccount:{release.namespace}:trialyard"
        return not subprocess.run(["kubectl", "auth", "can-i", "--quiet", *what, "-n", where, account]).returncode

    assert can("create", "pods", where=release.trials)
    assert not can("create", "pods", where=release.namespace)
    assert not can("get", "secrets", where=release.namespace)
    assert not can("create", "pods", "--subresource=exec", where=release.trials)


def test_a_submitted_run_is_spread_scraped_traced_and_reported(release, drills, tmp_path):
    drill = drills()
    drill.agent(["ok", "500"], retries=0)
    drill.model.hold(after=2)
    with prometheus(tmp_path, release.namespace) as query:
        drill.submit(8, 4, "--attempts", 5)
        wait_until(lambda: drill.model.held == 4 and query("trialyard_trials_running"))
        kubectl("delete", "pod", "-n", release.trials, drill.pods()[0]["metadata"]["name"])
        wait_until(lambda: drill.model.held == 5 and query('trialyard_faults_total{stop="evicted"}'))
        targets = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
        empty = {e.replace("$run", "r").replace("$__range", "1h").replace("$__rate_interval", "1m") for e in targets}
        assert len(empty) > 20
        drill.model.release()
        wait_until(lambda: empty.difference_update(list(filter(query, empty))) or not empty, 60)
        report = json.loads(drill.call("watch", "r", "--json").splitlines()[-1])
        assert set(drill.verify()) == {"evicted", "model_down"}
        records = [attempt.record for attempt in drill.attempts()]

        def total(metric, by=""):
            return query(f"sum by ({by}) (max_over_time(trialyard_{metric}_total[1h])) > 0")

        wait_until(lambda: total("trials") == {(): 16}, 30)
        assert total("trials", "verdict") == {("pass",): report["agents"][0]["passed"], ("fail",): 8}
        assert total("retries") == {(): report["retries"]}
        assert total("tokens") == {(): sum(record.usage.tokens or 0 for record in records)}
        assert total("cost") == {(): pytest.approx(sum(record.usage.cost or 0 for record in records))}
    workers = {pod["metadata"]["name"] for pod in release.pods("worker")}
    assert len(workers) == 2 and {record.place.worker.partition("/")[0] for record in records} == workers
    assert drill.model.keys == {f"Bearer {MODEL_KEY}"}
    received = release.spans.read_text()
    assert records[-1].trace_id in received and "execute_tool shell" in received


@pytest.mark.chaos
def test_two_runs_share_the_cluster_and_each_outlives_its_driver_or_a_cancellation(release, drills):
    first, second = drills(), drills()
    for drill in (first, second):
        drill.model.hold(after=1)
        drill.submit(3, 3)
    wait_until(lambda: first.model.held == second.model.held == 3)
    second.call("cancel", "r")
    assert len(first.pods()) == 3 and first.model.held == 3
    (driver,) = (pod for pod in release.pods("driver") if f"{first.store}'" in str(pod["spec"]["containers"]))
    kubectl("delete", "pod", "-n", release.namespace, driver["metadata"]["name"], "--force", "--grace-period=0")
    second.model.release()
    resumed = second.start("resume", "r")
    wait_until(lambda: first.model.held > 3, 240)
    first.model.release()
    first.call("watch", "r")
    second.end(resumed)
    assert set(first.verify()) <= {"cancelled", "worker_died"} and set(second.verify()) <= {"cancelled"}


def test_a_missing_key_is_told_at_once(drills):
    drill = drills()
    drill.known_tasks()
    assert "--secret" in drill.call("submit", "suite", "--agent", "agent.yaml", status=2)


@pytest.mark.chaos
def test_upgrade_and_uninstall_keep_the_data_and_leave_no_pod(release, drills):
    release.trialyard("submit", "starter", "--task", "code-fix-slug", "--validate", "--run-id", "v", "--watch")
    token = ["get", "secret", "-n", release.namespace, "trialyard-ray", "-o", "jsonpath={.data}"]
    before = kubectl(*token)
    release.upgrade({"trials": {"maxConcurrency": 4}})
    assert kubectl(*token) == before
    drill = drills()
    drill.model.hold()
    drill.submit(1, 2)
    wait_until(lambda: drill.model.held == 2)
    release.helm("uninstall", "--wait")
    wait_until(lambda: not release.pods() and not kubectl("get", "pods", "-n", release.namespace, "-o", "name"))
    assert "finished" in release.trialyard("runs").stdout
