"""Tells whether NetworkPolicy is enforced: a cluster whose network plug-in lacks it accepts policies all the same.

Three pods of our own take part. A listener takes connections. The canary, labelled as a trial with no network,
connects to it. So does a control that the chart's policy lets out, since silence alone may only be a broken network.
"""

import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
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
    context, spec = made_up_trial(settings, image)

    def delete(name: str) -> None:
        with suppress(ApiError):  # each ends by itself
            kube.run(kube.api.delete(name))

    def start(role: str, script: str) -> str:
        name = pod_name(spec.trial)
        body: Any = manifest(context, spec, name, secrets.token_hex(32))
        body["spec"]["containers"][0]["command"] = ["python3", "-c", script]
        body["metadata"]["labels"]["trialyard/canary"] = role
        pods.callback(delete, name)
        kube.send("POST", kube.api.pods, body)
        return name

    def when(name: str, holds: Callable[[Pod], object]) -> Pod:
        deadline = time.monotonic() + START_SECONDS
        while (pod := kube.get(f"{kube.api.pods}/{name}", Pod)) and time.monotonic() < deadline:
            if holds(pod):
                return pod
            time.sleep(0.5)
        raise TrialyardError(f"pod {name} did not run")

    with ExitStack() as pods:
        try:
            listener = start("listener", _LISTEN)
            address = when(listener, lambda pod: pod.sandbox.state.running and pod.status.pod_ip).status.pod_ip
            names = [start(role, _CONNECT.replace("ADDRESS", address)) for role in ("canary", "control")]
            ends = [when(name, lambda pod: pod.is_over).sandbox.state.terminated for name in names]
        except TrialyardError as error:
            return _unknown(error)
    return judge(*(end.exit_code if end else -1 for end in ends))
