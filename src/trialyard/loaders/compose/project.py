"""Turns a Compose file's services into containers, in the order in which they start."""

import re
from collections import Counter
from collections.abc import Collection, Generator
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import cast

from pydantic import TypeAdapter, ValidationError

from trialyard.core.environment import MAIN_HOSTNAME, Container, HealthCheck, Resource
from trialyard.core.errors import InputError
from trialyard.core.host_variables import Template, split_env
from trialyard.loaders.compose.schema import Assignments, ComposeFile, ComposeService, Health
from trialyard.loaders.compose.variables import Known, inherited, interpolate, plain_text, read_env_file
from trialyard.loaders.dockerfile import built_image_name, read_dockerfile
from trialyard.loaders.task_source import ImageBuild
from trialyard.loaders.yaml import Document, Location

MAX_SERVICES = 32

_HOSTNAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,200}")
_USER = re.compile(r"(root|[0-9]{1,9})(?::(root|[0-9]{1,9}))?")
_PORTS = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")
_USUAL_CPUS, _USUAL_MEBIBYTES = 1, 2048


class ComposeProject:
    """A Compose file of a task. Whatever cannot be honoured raises InputError, with the file and the line.

    The service `main` is the agent's own container. Its task says what becomes of that.
    """

    def __init__(self, file: Path, task_folder: Path, known: Known, own_folders: Collection[str] = ()) -> None:
        """`known` outranks the `.env` beside the file. `own_folders` are those that `main` has without a mount."""
        self._document = Document.read(file)
        self._folder = file.parent
        self._task_folder = task_folder
        self._own_folders = own_folders
        self._known = known
        self.builds: dict[str, ImageBuild] = {}
        """The builds of the images that `containers` has named."""
        if (self._folder / ".env").is_file():
            with self.at():
                self._known = {**read_env_file(self._path(".env"), known), **known}
        self._document.data = self._filled(self._document.data, ())
        self._services = self._document.to(TypeAdapter(ComposeFile)).services
        if len(self._services) > MAX_SERVICES:
            raise InputError(f"{file}: over the limit of {MAX_SERVICES} services")
        self.main = self._services.get(MAIN_HOSTNAME, ComposeService())
        self._check_networks()
        self._check_volumes()

    @contextmanager
    def at(self, *location: str | int) -> Generator[None]:
        """Gives a ValueError or an OSError the line of a key, or of the nearest above it."""
        try:
            yield
        except (ValueError, OSError) as error:
            lines = self._document.lines
            line = next((lines[location[:n]] for n in range(len(location), 0, -1) if location[:n] in lines), 1)
            raise InputError(f"{self._document.path}:{line}: {_cause(error)}") from None

    def containers(self, repository: str) -> tuple[Container, ...]:
        """Every service but `main`, each after those it depends on. A built image is named under `repository`."""
        containers: dict[str, Container] = {}
        for name in self._services:
            if name != MAIN_HOSTNAME:
                with self.at("services", name):
                    containers[name] = self._container(name, repository)
        self._check_dependencies(containers)
        names = [MAIN_HOSTNAME, *(name for each in containers.values() for name in {each.name, *each.hostnames})]
        for name, count in Counter(names).items():
            if count > 1:
                raise InputError(f"{self._document.path}: two services answer to the name '{name}'")
        return tuple(containers[name] for name in self._order(containers))

    def build(self, service: ComposeService) -> ImageBuild | None:
        """How a service's image is built, if it is."""
        if not service.build:
            return None
        if "://" in service.build.context or service.build.context.startswith("git@"):
            raise ValueError("a build from an address is not supported")
        context = self._path(service.build.context)
        args = {
            name: plain_text(f"${{{name}}}", self._known) if value is None else value
            for name, value in _pairs(service.build.args).items()
        }
        return ImageBuild(context, self._path(context / service.build.dockerfile), args, service.build.target)

    def env(self, service: ComposeService) -> dict[str, Template]:
        """A service's variables. `environment` outranks `env_file`."""
        env: dict[str, Template] = {}
        for file in service.env_file:
            env |= read_env_file(self._path(file), self._known)
        for name, value in _pairs(service.environment or {}).items():
            env[name] = inherited(name, self._known) if value is None else interpolate(value, self._known)
        return env

    def _filled(self, data: object, location: Location) -> object:
        """The data with its variables filled in. Those in `environment` wait, since they may be the host's."""
        is_environment = len(location) == 3 and location[::2] == ("services", "environment")
        if is_environment or (location and str(location[-1]).startswith("x-") and len(location) != 2):
            return data
        if isinstance(data, dict):
            return {key: self._filled(value, (*location, key)) for key, value in cast(dict[str, object], data).items()}
        if isinstance(data, list):
            return [self._filled(item, (*location, index)) for index, item in enumerate(cast(list[object], data))]
        if not isinstance(data, str):
            return data
        with self.at(*location):
            return plain_text(data, self._known)

    def _path(self, named: str | Path) -> Path:
        """A task from elsewhere must not bring this machine's files into an image or a plan."""
        path = (self._folder / named).resolve()
        if not any(path.is_relative_to(root.resolve()) for root in (self._task_folder, self._folder)):
            raise ValueError(f"{named} is outside the task's folder")
        return path

    def _container(self, name: str, repository: str) -> Container:
        service = self._services[name]
        build = self.build(service)
        image, image_health = service.image, None
        if build:
            image_health = read_dockerfile(build).health
            image = built_image_name(repository, f"{self._task_folder.resolve().name}-{name}", build)
            self.builds[image] = build
        if not image:
            raise ValueError(f"service '{name}' needs an `image` or a `build`")
        entrypoint, args = service.entrypoint, service.command
        if entrypoint == ():  # the image's own is cleared, so the command is the whole program
            entrypoint, args = args, None
            if not entrypoint:
                raise ValueError("an empty `entrypoint` needs a `command`")
        if args == () and not entrypoint:
            raise ValueError("an empty `command` needs an `entrypoint`")
        env, host_env = split_env(self.env(service))
        user, group = _user_and_group(service.user)
        runs_once = "service_completed_successfully" in self._conditions_on(name)
        return Container(
            name=re.sub("[^a-z0-9]+", "-", name.lower())[:40].strip("-"),
            image=image,
            hostnames=hostnames(name, service),
            ports=_ports(service),
            entrypoint=entrypoint,
            args=args or None,
            workdir=service.working_dir,
            env=env,
            host_env=host_env,
            user=user,
            group=group,
            cpu=cpu_of(service, _USUAL_CPUS),
            memory=memory_of(service, _USUAL_MEBIBYTES),
            health=None if runs_once else health_check(service.healthcheck, image_health),
            runs_once=runs_once,
        )

    def _conditions_on(self, name: str) -> set[str]:
        return {each.depends_on[name].condition for each in self._services.values() if name in each.depends_on}

    def _check_dependencies(self, containers: dict[str, Container]) -> None:
        for name, service in self._services.items():
            for other, dependency in service.depends_on.items():
                with self.at("services", name, "depends_on", other):
                    if other == MAIN_HOSTNAME:
                        raise ValueError(f"depending on `{MAIN_HOSTNAME}` is not supported, since it starts last")
                    if other not in containers:
                        raise ValueError(f"there is no service '{other}'")
                    if dependency.condition == "service_healthy" and not containers[other].health:
                        raise ValueError(f"service '{other}' needs a `healthcheck` with a `test`, to be waited for")

    def _order(self, containers: dict[str, Container]) -> list[str]:
        """Of those that may start, the ones that nothing need wait for go first: a health check may need them."""
        sorter = TopologicalSorter({name: list(self._services[name].depends_on) for name in containers})
        try:
            sorter.prepare()
        except CycleError as error:
            circle = " -> ".join(error.args[1])
            raise InputError(f"{self._document.path}: services depend on each other: {circle}") from None
        order: list[str] = []
        ready: set[str] = set()
        while sorter.is_active():
            ready.update(sorter.get_ready())
            candidates = [name for name in containers if name in ready]
            first = min(candidates, key=lambda name: bool(containers[name].health or containers[name].runs_once))
            ready.remove(first)
            sorter.done(first)
            order.append(first)
        return order

    def _check_networks(self) -> None:
        joined = {name: set(service.networks or ["default"]) for name, service in self._services.items()}
        for name, networks in joined.items():
            for other, others in joined.items():
                with self.at("services", name, "networks"):
                    if not networks & others:
                        raise ValueError(f"`networks` that keep '{name}' and '{other}' apart are not supported")

    def _check_volumes(self) -> None:
        """A volume of one service is like its own files, since both are new for each attempt."""
        users: dict[str, str] = {}
        for name, service in self._services.items():
            for number, mount in enumerate(service.volumes):
                if name == MAIN_HOSTNAME and mount.source == mount.target and mount.target in self._own_folders:
                    continue
                with self.at("services", name, "volumes", number):
                    if mount.type == "bind":
                        raise ValueError(f"a bind mount ({mount.source}) is not supported; COPY it into the image")
                    if mount.source in users:
                        raise ValueError(f"a volume that is mounted twice ({mount.source}) is not supported")
                if mount.source:
                    users[mount.source] = name


def hostnames(name: str, service: ComposeService) -> tuple[str, ...]:
    """The names by which the other services reach one."""
    aliases = [alias for membership in service.networks.values() for alias in membership.aliases]
    names = [each.lower() for each in (name, service.container_name, service.hostname, *aliases) if each]
    for each in names or [""]:
        if not _HOSTNAME.fullmatch(each):
            raise ValueError(f"'{each}' is not a host name")
    return tuple(dict.fromkeys(names))


def health_check(given: Health | None, of_image: HealthCheck | None) -> HealthCheck | None:
    """A service's `healthcheck`, laid over its Dockerfile's."""
    if not given:
        return of_image
    test = ("CMD-SHELL", given.test) if isinstance(given.test, str) else given.test
    if given.disable or test[:1] == ("NONE",):
        return None
    if len(test) > 1 and test[0] == "CMD":
        command = test[1:]
    elif len(test) == 2 and test[0] == "CMD-SHELL":
        command = ("/bin/sh", "-c", test[1])
    elif of_image and not test:
        command = of_image.command
    else:
        raise ValueError("a `healthcheck` needs a `test`: a command, or a list that starts with CMD or CMD-SHELL")
    usual = of_image or HealthCheck(command=command)
    return HealthCheck(
        command=command,
        interval_seconds=given.interval or usual.interval_seconds,
        timeout_seconds=given.timeout or usual.timeout_seconds,
        start_seconds=given.start_period or usual.start_seconds,
        retries=given.retries or usual.retries,
    )


def cpu_of(service: ComposeService, usual_limit: float) -> Resource:
    """A service's CPUs, with this limit where it sets none."""
    resources = service.deploy.resources
    reserved = resources.reservations.cpus
    limit = service.cpus or resources.limits.cpus or max(usual_limit, reserved or 0)
    return Resource(request=f"{reserved or min(limit, 0.05):g}", limit=f"{limit:g}")


def memory_of(service: ComposeService, usual_mebibytes: int) -> Resource:
    """A service's memory, with this limit where it sets none."""
    resources = service.deploy.resources
    reserved = resources.reservations.memory
    limit = service.mem_limit or resources.limits.memory or max(usual_mebibytes, reserved or 0)
    return Resource(request=f"{reserved or min(limit, 64)}Mi", limit=f"{limit}Mi")


def _user_and_group(user: str) -> tuple[int | None, int | None]:
    if not user:
        return None, None
    found = _USER.fullmatch(user)
    if not found:
        raise ValueError(f"a `user` by name ('{user}') is not supported; give its number")
    number, group = (part and part.replace("root", "0") for part in found.groups())
    return int(number), int(group) if group else None


def _ports(service: ComposeService) -> tuple[int, ...]:
    """The TCP ports that it declares. Of a range, the first stands for all."""
    ports: set[int] = set()
    for port in (*service.expose, *service.ports):
        found = _PORTS.fullmatch(port.target)
        if not found:
            raise ValueError(f"'{port.target}' is not a port")
        if port.protocol == "tcp":
            ports.add(int(found[1]))
    return tuple(sorted(ports))


def _pairs(assignments: Assignments) -> dict[str, str | None]:
    if isinstance(assignments, dict):
        return assignments
    parted = (each.partition("=") for each in assignments)
    return {name: value if has_value else None for name, has_value, value in parted}


def _cause(error: ValueError | OSError) -> str:
    if isinstance(error, ValidationError):
        return error.errors()[0]["msg"].removeprefix("Value error, ")
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error)
