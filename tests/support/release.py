"""Installs the chart on the test bed from the bundle that `.ci/prepare-image` makes.

with installed("mine", "s3://trialyard-test/mine", {"trials": {"maxConcurrency": 200}}) as release:
    release.trialyard("submit", "starter", "--agent", "reference", "--watch")
"""

import hashlib
import io
import json
import os
import secrets
import subprocess
import sys
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.drills import TRIALYARD, Drill, kubectl
from support.images import testbed

CACHE = Path(os.environ.get("TRIALYARD_TEST_CACHE", "/var/tmp/trialyard-test"))
BUNDLE = CACHE / "bundle"
HOST = "10.77.0.1"
"""Where pods reach a server that a test starts."""
MODEL_KEY = "key-from-a-secret"


def helm(*arguments, values=None):
    given = ["--values", "-"] if values else []
    done = subprocess.run(
        ["helm", *map(str, arguments), *given], input=json.dumps(values), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Release:
    """The release `trialyard` in a namespace of its own."""

    def __init__(self, namespace, store):
        self.namespace, self.trials, self.store = namespace, f"{namespace}-trials", store
        self.env = os.environ | {"TRIALYARD_RELEASE": namespace, "TRIALYARD_STORE": store}

    def install(self, values):
        if not (charts := list(BUNDLE.glob("*.tgz"))):
            (pytest.fail if os.environ.get("TRIALYARD_TEST_REQUIRE_CLUSTER") else pytest.skip)("run .ci/prepare-image")
        kubectl("create", "namespace", self.namespace)
        kubectl("label", "namespace", self.namespace, "pod-security.kubernetes.io/enforce=restricted")
        self.secret("s3", **{name: os.environ[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")})
        store = f"store.url={self.store},store.endpoint={os.environ['AWS_ENDPOINT_URL']},store.secret=s3"
        # The default image of tasks is a stand-in here. Every node has both images under this registry's name.
        ours = ["--set", store, "--set", "registry=testbed.local,trials.image=python:3.11"]
        self.helm("install", charts[0], "--wait", *ours, values=values)

    def upgrade(self, values):
        self.helm("upgrade", next(BUNDLE.glob("*.tgz")), "--wait", "--reuse-values", values=values)

    def helm(self, verb, *arguments, values=None):
        return helm(verb, "trialyard", *arguments, "--namespace", self.namespace, values=values)

    def secret(self, name, **keys):
        literals = [f"--from-literal={key}={value}" for key, value in keys.items()]
        kubectl("-n", self.namespace, "create", "secret", "generic", name, *literals)

    def pods(self, component=None):
        """The release's pods of one component or, with none, its trial pods."""
        where = [self.namespace, "-l", f"app.kubernetes.io/component={component}"] if component else [self.trials]
        return json.loads(kubectl("get", "pods", "-o", "json", "-n", *where))["items"]

    def trialyard(self, *arguments, status=0):
        done = subprocess.run(
            [*TRIALYARD, *map(str, arguments)], env=self.env, capture_output=True, text=True, timeout=3600
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done


class ReleaseDrill(Drill):
    """A drill whose run is submitted to a release. Its model needs the key in the Secret `llm`."""

    def __init__(self, folder, release):
        super().__init__(folder, f"{release.store}/{secrets.token_hex(3)}", release.trials, HOST)
        self.env["TRIALYARD_RELEASE"] = release.namespace

    def agent(self, replicas=("ok",), **fields):
        super().agent(replicas, **{"api_key_env": "LLM_KEY", "prices": {"input": 1000, "output": 2000}} | fields)

    def submit(self, trials, concurrency, *options):
        if not self.expected:
            self.known_tasks()
        self.trials = trials
        sizes = ["--trials", trials, "--concurrency", concurrency]
        self.call("submit", "suite", "--agent", "agent.yaml", "--run-id", "r", "--secret", "llm", *sizes, *options)


@contextmanager
def installed(namespace, store, values=None):
    release = Release(namespace, store)
    try:
        release.install(values)
        release.secret("llm", LLM_KEY=MODEL_KEY)
        yield release
    finally:
        release.helm("uninstall", "--ignore-not-found")
        kubectl("delete", "namespace", namespace, "--wait=false", "--ignore-not-found")


def _last_layer_only(archive, target):
    """The image as an OCI archive that lacks all layers but the last. A node that has those takes it at once."""
    kind = "application/vnd.oci.image"
    with tarfile.open(archive) as source, tarfile.open(target, "w") as slim:

        def add(data, name=None):
            digest = hashlib.sha256(data).hexdigest()
            member = tarfile.TarInfo(name or f"blobs/sha256/{digest}")
            member.size = len(data)
            slim.addfile(member, io.BytesIO(data))
            return {"digest": f"sha256:{digest}", "size": len(data)}

        (image,) = json.load(source.extractfile("manifest.json"))
        add(source.extractfile(image["Layers"][-1]).read())
        layers = [
            {"mediaType": f"{kind}.layer.v1.tar", "digest": f"sha256:{name[:64]}", "size": source.getmember(name).size}
            for name in image["Layers"]
        ]
        config = add(source.extractfile(image["Config"]).read()) | {"mediaType": f"{kind}.config.v1+json"}
        head = {"schemaVersion": 2, "mediaType": f"{kind}.manifest.v1+json"}
        manifest = add(json.dumps(head | {"config": config, "layers": layers}).encode())
        manifest |= {"mediaType": head["mediaType"], "annotations": {"io.containerd.image.name": image["RepoTags"][0]}}
        add(json.dumps({"schemaVersion": 2, "manifests": [manifest]}).encode(), "index.json")
        add(b'{"imageLayoutVersion": "1.0.0"}', "oci-layout")


def load_image():
    """Puts the bundle's image of Trialyard on every node."""
    (archive,) = BUNDLE.glob("images/0-*.tar")
    with tempfile.NamedTemporaryFile() as slim:
        _last_layer_only(archive, slim.name)
        try:
            testbed("load", slim.name)
        except subprocess.CalledProcessError:
            print("a node lacks the lower layers, so the whole image is loaded", file=sys.stderr)
            testbed("load", archive)


if __name__ == "__main__":
    load_image()
