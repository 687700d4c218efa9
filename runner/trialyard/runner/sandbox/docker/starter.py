"""Starts the sandboxes of one process, and waits out an engine that is restarting."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager

from trialyard.core.environment import DEFAULT_IMAGE, parse_quantity
from trialyard.core.errors import InputError
from trialyard.core.record import Place
from trialyard.core.stops import Stopped
from trialyard.runner.sandbox.backend import BackendContext, OnPlace
from trialyard.runner.sandbox.docker.engine import Engine
from trialyard.runner.sandbox.docker.group import ContainerGroup
from trialyard.runner.sandbox.docker.handle import DockerHandle
from trialyard.runner.sandbox.docker.images import Images
from trialyard.runner.sandbox.docker.leftovers import Janitor
from trialyard.runner.sandbox.docker.notes import Notes
from trialyard.runner.sandbox.docker.python_copy import PythonCopy
from trialyard.runner.sandbox.spec import SandboxSpec


class ContainerStarter:
    """Starts and removes sandboxes. Make it inside a running event loop."""

    def __init__(self, engine: Engine, context: BackendContext) -> None:
        self._engine = engine
        self._settings = context.plan.settings
        self._notes = Notes(context.on_status)
        self._images = Images(engine, context.plan, self._notes)
        self._janitor = Janitor(engine, context)
        self._python = PythonCopy(engine, self._janitor.labels)
        self._removals: set[asyncio.Task[None]] = set()

    async def close(self) -> None:
        """Finishes removing sandboxes, and leaves the janitor whatever would not go."""
        await asyncio.gather(*self._removals)
        if not await self._python.remove():
            self._janitor.has_work = True
        self._janitor.dismiss()

    @asynccontextmanager
    async def open(self, spec: SandboxSpec, on_place: OnPlace) -> AsyncGenerator[DockerHandle]:
        """A running sandbox, as `SandboxBackend.open` describes."""
        on_place(Place(node=self._engine.host))
        async with AsyncExitStack() as stack:
            try:
                handle = await self._start(spec, on_place, stack)
            except (Stopped, InputError):
                self._images.forget()
                if await self._engine.answers():
                    raise
                await self._await_engine()  # while it is away, every start would fail at once and spend an attempt
                await stack.aclose()
                handle = await self._start(spec, on_place, stack)
            yield handle

    async def _start(self, spec: SandboxSpec, on_place: OnPlace, stack: AsyncExitStack) -> DockerHandle:
        """Starts the containers and their watch. Closing `stack` ends both."""
        task = spec.trial.task
        images = {each.name: await self._images.get(each.image, task) for each in spec.containers}
        main = images[spec.main.name]
        enforced = (*self._engine.limits, "disk") if spec.network else (*self._engine.limits, "disk", "network")
        on_place(Place(node=self._engine.host, image=main.name, image_digest=main.digest, enforced=enforced))
        mounts: list[str] = []
        if spec.inject_python:
            default = await self._images.get(DEFAULT_IMAGE, task)
            mounts.append(await self._python.mount_option(default.id))
        group = ContainerGroup(self._engine, spec, self._settings, self._janitor.labels, self._notes)
        stack.push_async_callback(self._remove_though_cancelled, group)
        handle = await group.start(images, mounts)
        disk_bytes = parse_quantity(spec.main.disk.limit) if spec.main.disk else None
        stack.callback(asyncio.create_task(handle.keep_watch(group.sidecars, disk_bytes)).cancel)
        return handle

    async def _await_engine(self) -> None:
        seconds = self._settings.pods.start_seconds
        deadline = time.monotonic() + seconds
        with self._notes.showing(f"waiting for {self._engine.title} to answer"):
            while not await self._engine.answers():
                if time.monotonic() > deadline:
                    raise InputError(f"{self._engine.title} has not answered for {seconds:g} s; start it, and resume")
                await asyncio.sleep(2)

    async def _remove_though_cancelled(self, group: ContainerGroup) -> None:
        removal = asyncio.create_task(self._remove(group))
        self._removals.add(removal)
        removal.add_done_callback(self._removals.discard)
        await asyncio.shield(removal)

    async def _remove(self, group: ContainerGroup) -> None:
        if not await group.remove():
            self._janitor.has_work = True
