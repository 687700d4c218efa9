"""The pod of one attempt: locked down unless its task asks otherwise."""

import hashlib
import re
import secrets
from collections.abc import Iterable, Mapping

from trialyard.core.environment import DEFAULT_IMAGE, Resource, Service
from trialyard.core.errors import InputError
from trialyard.core.plan import AttemptRequest, Plan
from trialyard.core.settings import Settings
from trialyard.runner.sandbox.backend import PORT, ROOT, SandboxSpec
from trialyard.runner.sandbox.bootstrap import PYTHON, copy_command, pod_command, pod_env

RUN_LABEL = "trialyard/run"
DRIVER_LABEL = "trialyard/driver"
WORKER_LABEL = "trialyard/worker"
NETWORK_LABEL = "trialyard/network"
ZONE_LABEL = "topology.kubernetes.io/zone"
SERVICE_PREFIX = "service-"
COPIER = "copy-python"

Manifest = dict[str, object]


def run_label(plan: Plan) -> str:
    """Tells this run from one of the same id in another store."""
    return f"{_slug(plan.run, 40)}-{hashlib.sha256(f'{plan.run} {plan.created}'.encode()).hexdigest()[:12]}"


def pod_name(ticket: AttemptRequest) -> str:
    """A fresh name, chosen before the pod is made so that it can be deleted whatever becomes of the request."""
    return f"ty-{_slug(ticket.id.task, 30)}-{ticket.id.trial}-{secrets.token_hex(5)}"


def image_name(settings: Settings, named: str) -> str:
    """The image that the cluster pulls where a task names `named`."""
    return settings.pods.pull_name(settings.image_for(named))


def manifest(plan: Plan, order: SandboxSpec, name: str, driver: str, worker: str) -> Manifest:
    """The body of the request that makes the pod."""
    settings, pods, environment = plan.settings, plan.settings.pods, order.task.environment
    if environment.root and not settings.allow_root:
        raise InputError(f"task '{order.ticket.id.task}' asks to run as root; pass --allow-root to let it")
    services = [service for service in environment.services if service.image]
    resources = {"cpu": environment.cpu, "memory": environment.memory, "ephemeral-storage": environment.disk}
    if environment.gpus:
        resources[pods.gpu_resource] = Resource(request=str(environment.gpus), limit=str(environment.gpus))
    # A Harbor task's image may lack Python, and may have files in /tmp.
    harbor = bool(order.task.harbor)
    scratch = {"name": "tmp", "mountPath": PYTHON if harbor else "/tmp", "readOnly": harbor}
    sandbox: Manifest = {
        "name": "sandbox",
        "image": image_name(settings, environment.image),
        "imagePullPolicy": pods.pull_policy,
        "command": [_literal(part) for part in pod_command(copied=harbor)],
        "env": [
            *_variables(pod_env(order, pods.lease_seconds)),
            {"name": "TRIALYARD_NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        ],
        "ports": [{"containerPort": PORT}],
        "resources": _resources(resources),
        "securityContext": _security(0 if environment.root else pods.user),
        "volumeMounts": [{"name": "sandbox", "mountPath": ROOT}, scratch],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    volumes = ["sandbox", "tmp", *(SERVICE_PREFIX + service.name for service in services)]
    labels = {
        "app.kubernetes.io/name": "trialyard-sandbox",
        RUN_LABEL: run_label(plan),
        DRIVER_LABEL: driver,
        WORKER_LABEL: worker,
        NETWORK_LABEL: str(environment.network).lower(),
    }
    annotations = {
        RUN_LABEL: plan.run,
        "trialyard/trial": str(order.ticket.id),
        "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "labels": pods.labels | labels,
            "annotations": annotations | pods.annotations,
            "ownerReferences": [pods.owner.model_dump()] if pods.owner else [],
        },
        "spec": {
            "containers": [sandbox],
            "initContainers": [_copier(settings)] if harbor else [_service(settings, service) for service in services],
            "volumes": [{"name": volume, "emptyDir": {}} for volume in volumes],
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 0,
            # Only a backstop to the lease: the agent's clock leaves out waiting, so an attempt has no fixed length.
            "activeDeadlineSeconds": min(24 * 3600 + int(10 * order.task.limits.seconds), 2**31 - 1),
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
            "affinity": _affinity(order.ticket),
            "nodeSelector": pods.node_selector,
            "tolerations": [toleration.model_dump(exclude_none=True) for toleration in pods.tolerations],
            "imagePullSecrets": [{"name": secret} for secret in pods.pull_secrets],
            "runtimeClassName": pods.runtime_class,
            "priorityClassName": pods.priority_class,
            "serviceAccountName": pods.service_account,
        },
    }


def _copier(settings: Settings) -> Manifest:
    return {
        "name": COPIER,
        "image": image_name(settings, DEFAULT_IMAGE),
        "imagePullPolicy": settings.pods.pull_policy,
        "command": [_literal(part) for part in copy_command()],
        "resources": _resources(
            {"cpu": Resource(request="50m", limit="1"), "memory": Resource(request="64Mi", limit="256Mi")}
        ),
        "securityContext": _security(settings.pods.user),
        "volumeMounts": [{"name": "tmp", "mountPath": PYTHON}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _service(settings: Settings, service: Service) -> Manifest:
    """A sidecar, which unlike a plain container ends with the sandbox: so an orphaned pod stops wholly by itself."""
    name = SERVICE_PREFIX + service.name
    return {
        "name": name,
        "image": image_name(settings, service.image),
        "imagePullPolicy": settings.pods.pull_policy,
        "restartPolicy": "Always",
        "command": ["sh", "-c", _literal(service.command)] if service.command else None,
        "env": _variables(service.env),
        "resources": _resources({"cpu": service.cpu, "memory": service.memory}),
        "securityContext": _security(service.user or settings.pods.user),
        "volumeMounts": [{"name": name, "mountPath": "/tmp"}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _security(user: int) -> Manifest:
    return {
        "runAsUser": user,
        "runAsGroup": user,
        "runAsNonRoot": user != 0,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL" if user else "NET_RAW"]},  # root needs the rest to install packages
    }


def _resources(resources: Mapping[str, Resource]) -> Manifest:
    return {
        "requests": {name: resource.request for name, resource in resources.items()},
        "limits": {name: resource.limit for name, resource in resources.items()},
    }


def _affinity(ticket: AttemptRequest) -> Manifest | None:
    def away_from(nodes: Iterable[str], zones: tuple[str, ...] = ()) -> Manifest:
        return {
            "matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes],
            "matchExpressions": [{"key": ZONE_LABEL, "operator": "NotIn", "values": zones}] if zones else [],
        }

    rules: Manifest = {}
    if ticket.avoid.nodes or ticket.avoid.zones:
        terms = [away_from(ticket.avoid.nodes, ticket.avoid.zones)]
        rules["requiredDuringSchedulingIgnoredDuringExecution"] = {"nodeSelectorTerms": terms}
    if ticket.spread:
        preference = {"weight": 100, "preference": away_from(ticket.spread)}
        rules["preferredDuringSchedulingIgnoredDuringExecution"] = [preference]
    return {"nodeAffinity": rules} if rules else None


def _variables(env: Mapping[str, str]) -> list[Manifest]:
    return [{"name": name, "value": _literal(value)} for name, value in env.items()]


def _literal(text: str) -> str:
    """Kubernetes expands `$(NAME)` in commands and variables, and turns `$$` into `$`."""
    return text.replace("$", "$$")


def _slug(text: str, length: int) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:length].strip("-") or "x"
