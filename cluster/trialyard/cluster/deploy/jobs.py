"""Jobs in a release's namespace, made from the templates that the chart left there."""

import copy
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from trialyard.cluster.deploy import spans
from trialyard.cluster.deploy.release import Release
from trialyard.cluster.kubernetes.client import ApiError
from trialyard.cluster.kubernetes.manifest import run_label
from trialyard.cluster.kubernetes.objects import Container, Node, Pod
from trialyard.cluster.kubernetes.pod_status import obstacle
from trialyard.cluster.kubernetes.pulls import pull_failure
from trialyard.core.errors import InputError
from trialyard.core.plan import Plan

_INTERNAL = ("python3", "-m", "trialyard.cli", "internal")
_NAME = r"[a-z0-9][a-z0-9.-]*"
_SECRET = re.compile(rf"({_NAME})|([A-Za-z_]\w*)=({_NAME})/([\w.-]+)", re.ASCII)


class Standing(NamedTuple):
    """How a Job is getting on."""

    words: str = ""
    """What is wrong, or what it is waiting for."""
    over: bool = False
    faulty: bool = False
    """Its pod failed, or cannot start until someone acts."""


def parse_secret(text: str) -> re.Match[str]:
    """`NAME`, for all of a Secret's keys, or `VARIABLE=NAME/KEY`."""
    if not (match := _SECRET.fullmatch(text)):
        # The text is not repeated, since it may be the key itself.
        raise InputError("--secret takes the NAME of a Kubernetes Secret, or VARIABLE=NAME/KEY; never the key's value")
    return match


class KubeJob:
    """One Job, which may not exist."""

    def __init__(self, release: Release, name: str) -> None:
        self._release = release
        self._kube = release.kube
        self._jobs = f"/apis/batch/v1/namespaces/{release.namespace}/jobs"
        self.name = name

    def start(
        self, template: str, arguments: Sequence[str], secrets: Sequence[str], span_ports: Sequence[int] = ()
    ) -> None:
        """Makes the Job. It runs `trialyard internal ARGUMENTS`, and gets the spans that are sent to `span_ports`."""
        spec: Any = copy.deepcopy(self._release.installation.jobs[template])
        container = spec["template"]["spec"]["containers"][0]
        container["command"] = [*_INTERNAL, *(part.replace("$", "$$") for part in arguments)]
        for whole, variable, name, key in (parse_secret(secret).groups() for secret in secrets):
            if whole:
                container["envFrom"].append({"secretRef": {"name": whole}})
            else:
                container["env"].append({"name": variable, "valueFrom": {"secretKeyRef": {"name": name, "key": key}}})
        labels, owners = spec["template"]["metadata"]["labels"], [self._release.owner.model_dump()]
        for port in span_ports:
            container["ports"].append({"name": spans.port_name(port), "containerPort": port})
            labels[spans.port_label(port)] = "true"
        metadata = {"name": self.name, "labels": labels, "ownerReferences": owners}
        self._kube.send("POST", self._jobs, {"metadata": metadata, "spec": spec})

    def delete(self) -> None:
        """Deletes the Job and its pods, if there is one."""
        try:
            self._kube.send("DELETE", f"{self._jobs}/{self.name}", propagationPolicy="Background")
        except ApiError as error:
            if error.status != 404:
                raise

    def standing(self) -> Standing:
        """As of now."""
        if not (job := self._kube.get(f"{self._jobs}/{self.name}", Node)):
            return Standing(f"Job {self.name} is gone", over=True)
        pods = self._pods()
        ends = [_own(pod).state.terminated for pod in pods if pod.status.phase == "Failed"]
        last_words = next((end.message.strip().rpartition("\n")[2] or end.reason for end in ends if end), "")
        if failed := job.status.condition("Failed", "True"):
            return Standing(f"Job {self.name} gave up: {last_words or failed.message}", over=True, faulty=True)
        if job.status.condition("Complete", "True"):
            return Standing(over=True)
        if standing := self._held_open(pods):
            return standing
        for pod in (pod for pod in pods if pod.status.phase == "Pending"):
            failure = pull_failure(pod)
            reasons = [each.state.waiting.reason for each in pod.containers if each.state.waiting]
            unusable = (failure and failure.lasting) or "CreateContainerConfigError" in reasons
            return Standing(f"the pod of Job {self.name} has not started: {obstacle(pod)}", faulty=bool(unusable))
        if ends:
            running = any(not pod.is_over for pod in pods)
            return Standing(f"a pod of Job {self.name} failed: {last_words}", faulty=not running)
        describe = f"kubectl -n {self._release.namespace} describe job {self.name}"
        return Standing() if pods else Standing(f"the Job has no pod yet; if that lasts, see `{describe}`")

    def _held_open(self, pods: Sequence[Pod]) -> Standing | None:
        """The standing where our container has ended and an injected one runs on, so that the Job never will end."""
        for pod in pods:
            end = _own(pod).state.terminated
            others = [each.name for each in pod.status.container_statuses if each.state.running]
            if not (end and others):
                continue
            if not end.exit_code:
                return Standing(over=True)
            words = f"a pod of Job {self.name} failed, and the injected container '{others[0]}' keeps it from a restart"
            return Standing(f"{words}: {end.words}", over=True, faulty=True)
        return None

    def log(self) -> str:
        """What its pod has printed so far."""
        started = [pod for pod in self._pods() if _own(pod).state.running or _own(pod).state.terminated]
        logs = (
            self._kube.send("GET", f"{self._kube.api.pods}/{pod.metadata.name}/log", container=_own(pod).name)
            for pod in started
        )
        return b"".join(logs).decode(errors="replace")

    def _pods(self) -> list[Pod]:
        pods, _ = self._kube.run(self._kube.api.list(f"job-name={self.name}"))
        return [pod for pod in pods if not pod.metadata.deletion_timestamp]


def _own(pod: Pod) -> Container:
    """The container of a Job's pod that the chart asked for, which is named for its component."""
    return pod.container(pod.metadata.labels.get("app.kubernetes.io/component", ""))


def job_of(plan: Plan, release: Release) -> KubeJob:
    """A run has one Job at a time."""
    return KubeJob(release, f"run-{run_label(plan)}")
