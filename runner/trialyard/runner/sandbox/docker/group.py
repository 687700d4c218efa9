"""The containers of one sandbox, from the first that starts to the last that is removed."""

import asyncio
import re
import secrets
from collections.abc import Mapping, Sequence
from typing import cast

from trialyard.core.errors import InputError
from trialyard.core.settings import Settings
from trialyard.core.stops import Stop, Stopped
from trialyard.runner.sandbox.bootstrap import guest_command
from trialyard.runner.sandbox.docker import options
from trialyard.runner.sandbox.docker.container import Container
from trialyard.runner.sandbox.docker.engine import Engine
from trialyard.runner.sandbox.docker.handle import DockerHandle
from trialyard.runner.sandbox.docker.images import Image
from trialyard.runner.sandbox.docker.notes import Notes
from trialyard.runner.sandbox.spec import ContainerSpec, SandboxSpec
from trialyard.runner.sandbox.stdio_transport import GREETING, StdioTransport, stdio_arguments

_POLL_SECONDS = 0.2
_NO_PROGRAM = re.compile(r"executable file.* not found|exec format error", re.I)
_NO_GPU = re.compile(r"could not select device driver|unresolvable CDI devices|failed to discover GPU", re.I)


class NoPythonError(InputError):
    """An image has nothing to run the sandbox's server with."""


class ContainerGroup:
    """One sandbox's containers. Whatever becomes of `start`, `remove` removes all that it made."""

    def __init__(
        self, engine: Engine, spec: SandboxSpec, settings: Settings, labels: Sequence[str], notes: Notes
    ) -> None:
        self._engine = engine
        self._spec = spec
        self._pods = settings.pods
        self._labels = labels
        self._notes = notes
        task = re.sub(r"[^a-z0-9]+", "-", spec.trial.task.lower())[:30].strip("-")
        self._name = f"ty-{task}-{spec.trial.trial}-{secrets.token_hex(5)}"
        self._containers: list[Container] = []
        self._receiver: asyncio.Task[None] | None = None
        self.watched: list[Container] = []
        """The sidecars whose end is the sandbox's."""

    async def start(self, images: Mapping[str, Image], mounts: Sequence[str]) -> DockerHandle:
        """Starts the agent's container and its sidecars. `images` has the image of each, by the container's name."""
        spec = self._spec
        try:
            async with asyncio.timeout(self._pods.start_seconds):
                main = await self._start_main(images[spec.main.name], mounts)
                for sidecar in spec.sidecars:
                    self.watched.append(await self._start_sidecar(sidecar, images[sidecar.name]))
        except TimeoutError:
            cause = f"the sandbox did not start in {self._pods.start_seconds:g} s"
            raise Stopped(Stop.SANDBOX_NOT_STARTED, cause) from None
        transport = StdioTransport(main.output, cast(asyncio.StreamWriter, main.input))
        transport.send_code()
        self._receiver = asyncio.create_task(transport.receive())
        return DockerHandle(main, transport)

    async def _start_main(self, image: Image, mounts: Sequence[str]) -> Container:
        spec = self._spec
        user = self._user_of(spec.main)
        command = [*guest_command(inject_python=spec.inject_python), *stdio_arguments(user, spec.lease_seconds)]
        arguments = [
            *self._labels,
            *([] if spec.network else [options.NO_NETWORK]),
            *mounts,
            *options.limit_options(self._engine, spec.main),
            *options.guest_options(user),
            *options.program_arguments(image.id, command),
        ]
        main = await Container.start(self._engine, self._name, "the sandbox", arguments, spec.main.env, attached=True)
        self._containers.append(main)
        if await main.prints(GREETING):
            return main
        await asyncio.wait([main.ended])
        if _NO_PROGRAM.search(main.words):
            raise NoPythonError(f"image {image.name}, of task '{spec.trial.task}', needs python3: {main.words}")
        if _NO_GPU.search(main.words):
            raise InputError(f"task '{spec.trial.task}' needs a GPU, which {self._engine.title} lacks: {main.words}")
        raise Stopped(Stop.SANDBOX_NOT_STARTED, f"the sandbox did not start: {main.words}")

    async def _start_sidecar(self, sidecar: ContainerSpec, image: Image) -> Container:
        user = self._user_of(sidecar)
        program = options.program_arguments(image.id, ["sh", "-c", sidecar.command]) if sidecar.command else [image.id]
        arguments = [
            *self._labels,
            f"--network=container:{self._name}",
            f"--user={user}:{user}",
            "--no-healthcheck",
            *options.limit_options(self._engine, sidecar),
            *options.privilege_options(user),
            *program,
        ]
        name, title = f"{self._name}-{sidecar.name}", f"service '{sidecar.name}'"
        container = await Container.start(self._engine, name, title, arguments, sidecar.env, attached=False)
        self._containers.append(container)
        while await container.state() != "running":
            await asyncio.wait([container.ended], timeout=_POLL_SECONDS)
            if container.ended.done():
                raise await container.why_it_ended()
        return container

    def _user_of(self, container: ContainerSpec) -> int:
        return self._pods.user if container.user is None else container.user

    async def remove(self) -> bool:
        """Says whether all is surely gone."""
        removed = await asyncio.gather(*(container.remove() for container in self._containers))
        if self._receiver:
            self._receiver.cancel()
        return all(removed)
