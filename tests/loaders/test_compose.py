"""A task's Compose file as containers, and as one pod."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.attempts import write

from trialyard.cluster.kubernetes.manifest import manifest
from trialyard.core.errors import InputError
from trialyard.core.plan import AttemptRequest, Plan, TrialId
from trialyard.core.settings import Settings
from trialyard.loaders.compose.variables import plain_text
from trialyard.loaders.suite import read_suites
from trialyard.runner.sandbox.backend import BackendContext
from trialyard.runner.sandbox.spec import sandbox_spec
from trialyard.workflows.run import plan_run

TASK = {"instruction": "Go.", "environment": {"compose": "compose.yaml"}, "outcome": [{"command": "true"}]}
SHOP = """\
x-common: &common {restart: unless-stopped}
services:
  api:
    <<: *common
    build: {context: api, args: [MODE=test]}
    command: serve --name "a b" $$HOME
    container_name: Shop-API
    ports: ["8080:80"]
    env_file: api.env
    environment: {PORT: 80, DEBUG: true, KEY: "Bearer ${SHOP_KEY}", MODEL: "${SHOP_MODEL:-small}"}
    depends_on: {seed: {condition: service_completed_successfully}}
  seed:
    image: seed:${TAG}
    user: "1000:50"
    depends_on: {db: {condition: service_healthy}}
  db:
    image: postgres:17
    volumes: [data:/var/lib/postgresql/data]
    mem_limit: 1g
    healthcheck: {test: pg_isready, interval: 2s, retries: 5}
volumes:
  data:
"""
FILES = {".env": "TAG=3 # pinned\n", "api.env": "PORT=1\nNOTE='$kept'\n", "api/Dockerfile": "FROM x\n"}


def folder(tmp_path, compose, **files):
    return write(tmp_path / "shop", {"task.yaml": TASK, "compose.yaml": compose} | FILES | files)


def pod(tmp_path, compose, **settings):
    settings = Settings(**{"sandbox": "kubernetes", "allow_root": True} | settings)
    made = plan_run(folder(tmp_path, compose), ["noop"], None, settings=settings)
    plan = Plan.model_validate_json(made.model_dump_json())
    request = AttemptRequest(id=TrialId("shop", "noop", 1), driver="d")
    spec = sandbox_spec(request, plan.tasks[0].content.task, plan.settings)
    return plan, manifest(BackendContext(plan=plan, driver="d", worker="w"), spec, "pod", "hash")["spec"]


def test_services_become_one_pod_in_which_each_waits_for_those_it_depends_on(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "value-of-the-key")
    monkeypatch.setenv("SHOP_MODEL", "not-passed")
    plan, spec = pod(tmp_path, SHOP, pass_env=["SHOP_KEY"])
    db, seed, api = spec["initContainers"]
    assert spec["hostAliases"] == [{"ip": "127.0.0.1", "hostnames": ["main", "db", "seed", "api", "shop-api"]}]
    assert db["startupProbe"]["exec"]["command"] == ["/bin/sh", "-c", "pg_isready"]
    assert db["resources"]["limits"]["memory"] == "1024Mi" and "runAsUser" not in db["securityContext"]
    assert (seed["image"], seed["restartPolicy"], seed["securityContext"]["runAsGroup"]) == ("seed:3", None, 50)
    assert api["image"].startswith("trialyard/shop-api:") and api["args"] == ["serve", "--name", "a b", "$$HOME"]
    env = {each["name"]: each["value"] for each in api["env"]}
    assert env == {"PORT": "80", "NOTE": "$$kept", "DEBUG": "true", "KEY": "Bearer value-of-the-key", "MODEL": "small"}
    assert "value-of-the-key" not in plan.model_dump_json() and "value-of-the-key" in plan.credentials()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "takes SHOP_KEY from the host; allow that with --pass-env SHOP_KEY"),
        ({"allow_root": False}, "service 'db' may run as root"),
        ({"sandbox": "local", "pass_env": ["SHOP_KEY"]}, "service 'db' is a container"),
    ],
)
def test_a_run_must_allow_what_the_services_need(tmp_path, settings, words):
    with pytest.raises(InputError, match=words):
        pod(tmp_path, SHOP, **settings)


@pytest.mark.parametrize(
    ("services", "words"),
    [
        ("a: {image: x, privileged: true}", "Compose's `privileged` is not supported"),
        ("a: {image: x, deploy: {resources: {reservations: {devices: []}}}}", "`devices` is not supported"),
        ("a: {image: x, volumes: ['./src:/src']}", "a bind mount"),
        ("{a: {image: x, volumes: ['v:/a']}, b: {image: x, volumes: ['v:/b']}}", "mounted twice"),
        ("{a: {image: x, networks: [front]}, b: {image: x}}", "keep 'a' and 'b' apart"),
        ("a: {image: x, user: postgres}", "by name"),
        ("a: {image: x, env_file: ../other.env}", "outside the task's folder"),
        ("a: {build: /}", "outside the task's folder"),
        ("a: {build: nowhere}", "No such file"),
        ("a: {image: '${IMAGE}'}", "reach only a service's `environment`"),
        ("a: {image: x, environment: ['A=${B:+c}']}", "is not supported; write"),
        ("a: {image: x, depends_on: [b]}", "there is no service 'b'"),
        ("a: {image: x, depends_on: [main]}", "since it starts last"),
        ("{a: {image: x}, main: {depends_on: {a: {condition: service_healthy}}}}", "needs a `healthcheck`"),
        ("a: {image: x, healthcheck: {test: up, interval: 5}}", "not a duration"),
        ("main: {image: x}", "cannot have `image`"),
        ("a:", "needs an `image` or a `build`"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name_at_its_line(tmp_path, services, words):
    with pytest.raises(InputError, match=f"compose.yaml:2: .*{words}"):
        read_suites([folder(tmp_path, f"services:\n  {services}\n")])


@pytest.mark.parametrize(
    ("services", "words"),
    [
        ("{a: {image: x, depends_on: [b]}, b: {image: x, depends_on: [a]}}", "depend on each other"),
        ("{a: {image: x, hostname: b}, b: {image: x}}", "two services answer to the name 'b'"),
        ("{a: {image: x, expose: [80]}, b: {image: x, ports: ['81:80']}}", "both listen on port 80"),
        ("{my_db: {image: x}}", "cannot have the host name 'my_db'"),
    ],
)
def test_services_that_cannot_share_a_pod_are_refused(tmp_path, services, words):
    with pytest.raises(InputError, match=words):
        pod(tmp_path, f"services: {services}")


def test_variables_that_multiply_are_refused_quickly(tmp_path):
    doubling = "V0=aaaa\n" + "".join(f"V{n + 1}=$V{n}$V{n}\n" for n in range(60))
    with pytest.raises(InputError, match="over 100,000 characters"):
        read_suites([folder(tmp_path, "services: {}", **{".env": doubling})])


@given(st.text("ab${}:-?"))
def test_a_text_whose_dollars_are_doubled_is_itself(text):
    assert plain_text(text.replace("$", "$$"), {"a": ("filled",)}) == text
