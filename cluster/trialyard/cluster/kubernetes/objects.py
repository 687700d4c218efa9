"""The few fields of Kubernetes' objects that we read. The client's own models take far longer to load and parse."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

SANDBOX = "sandbox"
"""The name of the container in which the agent works."""


class _Object(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, validate_by_name=True)


class Metadata(_Object):
    """The metadata of an object or of a list."""

    name: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    resource_version: str = ""
    deletion_timestamp: str | None = None
    next_page: str = Field(default="", alias="continue")


class Condition(_Object):
    """One condition of a pod or a node."""

    type: str
    status: str
    reason: str = ""
    message: str = ""


class ContainerPhase(_Object):
    """A container that is waiting, running or terminated."""

    reason: str = ""
    message: str = ""
    exit_code: int = 0
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def words(self) -> str:
        """Its reason and the end of its message, on one line."""
        return ": ".join(filter(None, (self.reason, " ".join(self.message.split())[-600:])))


class State(_Object):
    """A container's state, of which at most one part is set."""

    waiting: ContainerPhase | None = None
    running: ContainerPhase | None = None
    terminated: ContainerPhase | None = None


class Container(_Object):
    """The status of one container."""

    name: str
    image: str = ""
    image_id: str = Field(default="", alias="imageID")
    state: State = State()
    last_state: State = State()


class Status(_Object):
    """The status of a pod or a node."""

    phase: str = ""
    reason: str = ""
    message: str = ""
    pod_ip: str = Field(default="", alias="podIP")
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[Container, ...] = ()
    init_container_statuses: tuple[Container, ...] = ()

    def condition(self, kind: str, status: str) -> Condition | None:
        """The condition of this kind, if it has this status."""
        return next((c for c in self.conditions if (c.type, c.status) == (kind, status)), None)


class Placement(_Object):
    """A pod's spec, of which only its node is read."""

    node_name: str | None = None


class Node(_Object):
    """A node."""

    metadata: Metadata = Metadata()
    status: Status = Status()


class Pod(Node):
    """A pod."""

    spec: Placement = Placement()

    @property
    def containers(self) -> tuple[Container, ...]:
        """All of its containers, the init containers first. The cluster may have added some."""
        return (*self.status.init_container_statuses, *self.status.container_statuses)

    def container(self, name: str) -> Container:
        """The container of this name. Its state is empty until the kubelet has reported on it."""
        return next((each for each in self.containers if each.name == name), _NO_CONTAINER)

    @property
    def sandbox(self) -> Container:
        """The container in which the agent works."""
        return self.container(SANDBOX)

    @property
    def is_over(self) -> bool:
        """Whether the pod has stopped for good."""
        return self.status.phase in ("Failed", "Succeeded")


_NO_CONTAINER = Container(name="")


class NodeList(_Object):
    """A list of nodes."""

    items: tuple[Node, ...] = ()


class PodList(_Object):
    """One page of a list of pods."""

    metadata: Metadata = Metadata()
    items: tuple[Pod, ...] = ()


class ApiStatus(_Object):
    """The body of an error."""

    reason: str = ""
    message: str = ""


class WatchEvent(_Object):
    """One change that a watch reports."""

    type: str
    object: Pod
