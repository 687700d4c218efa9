"""Where and how trial pods are placed. These belong to the cluster, not to a task."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from trialyard.core.base import AnyCase, InputModel, Many

DEFAULT_USER = 1000


class Toleration(InputModel):
    """As Kubernetes spells it, so that one can be pasted in."""

    key: str | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    seconds: NonNegativeInt | None = Field(default=None, alias="tolerationSeconds")


class Owner(InputModel):
    """An object in the trial namespace whose deletion takes the trial pods with it."""

    api_version: str = Field(default="v1", alias="apiVersion")
    kind: str
    name: str
    uid: str


class PodSettings(InputModel):
    """The content of the file given as `--pods`."""

    reach: AnyCase[Literal["auto", "address", "proxy"]] = "auto"
    start_seconds: PositiveFloat = 300
    lease_seconds: PositiveFloat = 90
    """A sandbox that hears nothing from its worker for this long stops by itself."""

    registry: str = ""
    """Put before each image's name, in place of any registry that the name has."""
    pull_secrets: Many[str] = ()
    pull_policy: Literal["IfNotPresent", "Always", "Never"] = "IfNotPresent"

    node_selector: dict[str, str] = {}
    tolerations: Many[Toleration] = ()
    runtime_class: str | None = None
    priority_class: str | None = None
    service_account: str | None = None
    """Its token is never mounted."""
    user: PositiveInt | None = DEFAULT_USER
    """None leaves it to the cluster, as does the default where OpenShift refuses it."""
    memory_share: float = Field(default=0.5, ge=0, le=1)
    """The share of its memory limit that a container reserves, in place of the default request."""
    gpu_resource: str = "nvidia.com/gpu"
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner: Owner | None = None
    network_enforced: bool = False
    """Whether NetworkPolicy was seen to work on this cluster. Records then count the network among the limits."""

    def pull_name(self, image: str) -> str:
        """The name under which the cluster pulls `image`."""
        registry = self.registry.rstrip("/")
        if not registry or image.startswith(f"{registry}/"):
            return image
        host, slash, rest = image.partition("/")
        names_registry = slash and ("." in host or ":" in host or host == "localhost")
        return f"{registry}/{rest if names_registry else image}"
