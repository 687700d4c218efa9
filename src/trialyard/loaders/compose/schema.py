"""A Compose file, with every key that Trialyard can honour. Any other is refused by name."""

import re
import shlex
from typing import Annotated, Literal, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, JsonValue, NonNegativeInt, PositiveFloat, model_validator
from pydantic_core import PydanticCustomError

from trialyard.core.base import Many
from trialyard.loaders.dockerfile import parse_duration

_SIZE = re.compile(r"(?i)([0-9]{1,15}(?:\.[0-9]+)?) ?([kmg]?)i?b?")
_BYTES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


class _Section(BaseModel):
    """Keys that start with `x-` are Compose's own comments."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_other_keys(cls, data: object) -> object:
        for key in cast(dict[str, object], data) if isinstance(data, dict) else ():
            if key not in cls.model_fields and not key.startswith("x-"):
                raise PydanticCustomError("unknown_key", "Compose's `{key}` is not supported", {"key": key})
        return {} if data is None else cast(object, data)


def _mebibytes(size: object) -> int:
    spelt = _SIZE.fullmatch(str(size))
    mebibytes = round(float(spelt[1]) * _BYTES[spelt[2].lower()] / (1 << 20)) if spelt else 0
    if not mebibytes:
        raise ValueError(f"'{size}' is not a size such as 512m or 2g")
    return mebibytes


def _words(command: object) -> object:
    return shlex.split(command) if isinstance(command, str) else command


def _by_name(names: object) -> object:
    return dict.fromkeys(map(str, cast(list[object], names))) if isinstance(names, list) else names


def _or_key(key: str) -> BeforeValidator:
    """A section may be written as the value of one of its keys."""
    return BeforeValidator(lambda given: {key: given} if isinstance(given, str) else given)


_Duration = Annotated[float, BeforeValidator(lambda text: parse_duration(str(text)))]
_Mebibytes = Annotated[int, BeforeValidator(_mebibytes)]
_Command = Annotated[tuple[str, ...], BeforeValidator(_words)]
Assignments = dict[str, str | None] | list[str]


class Build(_Section):
    """`build`."""

    context: str = "."
    dockerfile: str = "Dockerfile"
    args: Assignments = {}
    target: str | None = None


class Dependency(_Section):
    """One of `depends_on`."""

    condition: Literal["service_started", "service_healthy", "service_completed_successfully"] = "service_started"
    required: Literal[True] = True
    restart: bool = False


class Health(_Section):
    """`healthcheck`. A key that is left out, or is 0, has the image's value or Docker's default."""

    test: str | tuple[str, ...] = ()
    interval: _Duration = 0
    timeout: _Duration = 0
    start_period: _Duration = 0
    start_interval: _Duration = 0
    retries: NonNegativeInt = 0
    disable: bool = False


class Amounts(_Section):
    """`limits` or `reservations`."""

    cpus: PositiveFloat | None = None
    memory: _Mebibytes | None = None


class Resources(_Section):
    """`deploy.resources`."""

    limits: Amounts = Amounts()
    reservations: Amounts = Amounts()


class Deploy(_Section):
    """`deploy`."""

    resources: Resources = Resources()
    replicas: Literal[1] = 1


class Membership(_Section):
    """One of a service's `networks`."""

    aliases: tuple[str, ...] = ()


class Port(_Section):
    """One of `ports` or `expose`. Nothing is published, so only the container's own side counts."""

    target: str
    published: JsonValue = None
    host_ip: str = ""
    protocol: str = "tcp"


class Mount(_Section):
    """One of a service's `volumes`."""

    type: Literal["volume", "bind"] = "volume"
    source: str = ""
    target: str


def _short_port(port: object) -> object:
    if isinstance(port, dict):
        return cast(object, port)
    target, _, protocol = str(port).rpartition(":")[2].partition("/")
    return {"target": target, "protocol": protocol or "tcp"}


def _short_mount(mount: object) -> object:
    if not isinstance(mount, str):
        return mount
    source, _, rest = mount.partition(":")
    if not rest:
        return {"target": source}
    kind = "bind" if source.startswith((".", "/", "~")) else "volume"
    return {"type": kind, "source": source, "target": rest.partition(":")[0]}


_Ports = tuple[Annotated[Port, BeforeValidator(_short_port)], ...]


class ComposeService(_Section):
    """One of `services`."""

    image: str = ""
    build: Annotated[Build, _or_key("context")] | None = None
    entrypoint: _Command | None = None
    command: _Command | None = None
    working_dir: str | None = None
    user: str = ""
    environment: Assignments | None = None
    env_file: Many[str] = ()
    depends_on: Annotated[dict[str, Dependency], BeforeValidator(_by_name)] = {}
    healthcheck: Health | None = None
    container_name: str = ""
    hostname: str = ""
    networks: Annotated[dict[str, Membership], BeforeValidator(_by_name)] = {}
    expose: _Ports = ()
    ports: _Ports = ()
    volumes: tuple[Annotated[Mount, BeforeValidator(_short_mount)], ...] = ()
    cpus: PositiveFloat | None = None
    mem_limit: _Mebibytes | None = None
    deploy: Deploy = Deploy()
    # These say how an operator keeps a service, and change nothing in one that lives for an attempt.
    restart: JsonValue = None
    labels: JsonValue = None
    logging: JsonValue = None
    pull_policy: str = ""
    stop_grace_period: JsonValue = None
    stop_signal: JsonValue = None


class Network(_Section):
    """One of the file's `networks`."""

    name: str = ""
    driver: Literal["bridge"] = "bridge"


class Volume(_Section):
    """One of the file's `volumes`."""

    name: str = ""
    driver: Literal["local"] = "local"


class ComposeFile(_Section):
    """The whole file."""

    version: JsonValue = None
    name: str = ""
    services: dict[str, ComposeService]
    networks: dict[str, Network] | None = None
    volumes: dict[str, Volume] | None = None
