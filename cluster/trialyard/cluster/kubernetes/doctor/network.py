"""Tells whether trials can look up names, and whether NetworkPolicy is enforced.

A cluster whose network plug-in lacks NetworkPolicy accepts policies all the same.
So three pods of our own take part. A listener takes connections. The canary, labelled as a trial with no network,
connects to it. So does a control that the chart's policy lets out, since silence alone may only be a broken network.
"""

import secrets
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from trialyard.cluster.kubernetes.blocking_client import Kube
from trialyard.cluster.kubernetes.client import ApiError
from trialyard.cluster.kubernetes.doctor.sandboxes import START_SECONDS, made_up_trial
from trialyard.cluster.kubernetes.manifest import manifest, pod_name
from trialyard.cluster.kubernetes.objects import Pod
from trialyard.core.doctor import DoctorResult, ok, warning
from trialyard.core.errors import TrialyardError
from trialyard.core.settings import Settings

PORT = 8643
TRY_SECONDS = 12
REACHED, BLOCKED = 0, 9

PART = "network policy"
_LISTEN = f"""
import socket, time
both = socket.has_dualstack_ipv6()
with socket.create_server(("", {PORT}), family=socket.AF_INET6 if both else socket.AF_INET, dualstack_ipv6=both):
    time.sleep({3 * START_SECONDS})
"""
# It tries from its first moment, so a policy that takes hold late counts as none.
_CONNECT = f"""
import socket, sys, time
end = time.monotonic() + {TRY_SECONDS}
while time.monotonic() < end:
    try:
        socket.create_connection(("ADDRESS", {PORT}), timeout=2)
        sys.exit({REACHED})
    except OSError:
        time.sleep(0.2)
sys.exit({BLOCKED})
"""
_RESOLVE = f"""
import socket, sys, time
end = time.monotonic() + {TRY_SECONDS}
while time.monotonic() < end:
    try:
        socket.getaddrinfo("kubernetes.default", 443)
        sys.exit({REACHED})
    except OSError:
        time.sleep(0.2)
sys.exit({BLOCKED})
"""


def judge(canary: int, control: int) -> DoctorResult:
    """The answer, from the two exit statuses. It is `ok` only on proof."""
    if canary == REACHED:
        fix = "keep the chart's networkPolicy.enabled, and use a network plug-in that enforces it (Calico, Cilium)"
        return warning(PART, "not enforced: a trial with no network reached our listener. Runs record this", fix)
    if (canary, control) == (BLOCKED, REACHED):
        return ok(PART, "enforced: a trial with no network could not reach a listener that the control reached")
    return _unknown(f"the canary exited with {canary} and the control, which should connect, with {control}")


def _unknown(why: object) -> DoctorResult:
    fix = "check that pods reach each other, and that the chart's NetworkPolicies are in this namespace"
    return warning(PART, f"not known, so runs count it as not enforced: {why}", fix)


def network_policy(kube: Kube, settings: Settings, image: str) -> DoctorResult:
    """Runs the three pods, and deletes them."""
    with closing(_Scripts(kube, settings, image)) as scripts:
        try:
            address = scripts.address(scripts.start("listener", _LISTEN))
            pods = [scripts.start(role, _CONNECT.replace("ADDRESS", address)) for role in ("canary", "control")]
            return judge(*map(scripts.exit_status, pods))
        except TrialyardError as error:
            return _unknown(error)


def names(kube: Kube, settings: Settings, image: str) -> DoctorResult:
    """Has a pod that is labelled as a trial with a network look up the API server's name."""
    fix = "let trial pods reach the cluster's DNS (chart: networkPolicy.dnsAddresses)"
    with closing(_Scripts(kube, settings, image)) as scripts:
        try:
            pod = scripts.start("resolver", _RESOLVE, network=True)
            status = scripts.exit_status(pod)
        except TrialyardError as error:
            return warning("DNS", f"not known: {error}", fix)
    if status != REACHED:
        return warning("DNS", "a task with `network: true` cannot look up names, so its agent would fail", fix)
    return ok("DNS", "a task with `network: true` can look up names")


class _Scripts:
    """Pods that are placed and labelled as trials are, and run a script each."""

    def __init__(self, kube: Kube, settings: Settings, image: str) -> None:
        self._kube = kube
        self._context, self._spec = made_up_trial(settings, image)
        self._names: list[str] = []

    def start(self, role: str, script: str, *, network: bool = False) -> str:
        """Makes a pod, and returns its name."""
        name = pod_name(self._spec.trial)
        body: Any = manifest(self._context, replace(self._spec, network=network), name, secrets.token_hex(32))
        body["spec"]["containers"][0]["command"] = ["python3", "-c", script]
        body["metadata"]["labels"]["trialyard/canary"] = role
        self._names.append(name)
        self._kube.send("POST", self._kube.api.pods, body)
        return name

    def address(self, name: str) -> str:
        """The pod's address, once its script has begun."""
        pod = self._when(name, lambda pod: pod.status.pod_ip and pod.sandbox.state.running)
        return pod.status.pod_ip

    def exit_status(self, name: str) -> int:
        """Waits for the script to end. A container that was injected beside it may run on."""
        end = self._when(name, lambda pod: pod.is_over or pod.sandbox.state.terminated).sandbox.state.terminated
        return end.exit_code if end else -1

    def close(self) -> None:
        """Deletes the pods."""
        for name in self._names:
            with suppress(ApiError):  # each ends by itself
                self._kube.run(self._kube.api.delete(name))

    def _when(self, name: str, holds: Callable[[Pod], object]) -> Pod:
        deadline = time.monotonic() + START_SECONDS
        while (pod := self._kube.get(f"{self._kube.api.pods}/{name}", Pod)) and time.monotonic() < deadline:
            if holds(pod):
                return pod
            time.sleep(0.5)
        raise TrialyardError(f"pod {name} did not run")
