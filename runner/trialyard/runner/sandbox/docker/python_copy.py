"""A copy of Python in a volume, for images that may have none. All of one worker's sandboxes read the same copy."""

import asyncio
import secrets
from collections.abc import Sequence

from trialyard.core.stops import Stop, Stopped
from trialyard.runner.sandbox.bootstrap import PYTHON, copy_command
from trialyard.runner.sandbox.docker.container import Container
from trialyard.runner.sandbox.docker.engine import Engine
from trialyard.runner.sandbox.docker.options import NO_NETWORK, program_arguments

_COPIED = "copied"
_COPY_AND_HOLD = f'"$@" && echo {_COPIED} && read -r _; exit 0'


class PythonCopy:
    """The container that holds the volume. The volume has no name, so it goes with the last container that uses it."""

    def __init__(self, engine: Engine, labels: Sequence[str]) -> None:
        self._engine = engine
        self._labels = labels
        self._holder: Container | None = None
        self._is_copied = False
        self._lock = asyncio.Lock()

    async def mount_option(self, image_id: str) -> str:
        """The option that gives a container the copy, read-only. The copy is made from this image when needed."""
        async with self._lock:
            if not self._holder or self._holder.ended.done():
                self._is_copied = False
                self._holder = await self._start(image_id)
            self._is_copied = self._is_copied or await self._holder.prints(_COPIED)
            if not self._is_copied:
                await asyncio.wait([self._holder.ended])
                raise Stopped(Stop.SANDBOX_NOT_STARTED, f"{self._holder.title} failed: {self._holder.words}")
            return f"--volumes-from={self._holder.name}:ro"

    async def _start(self, image_id: str) -> Container:
        options = [NO_NETWORK, "--user=0:0", "--cap-drop=ALL", "--security-opt=no-new-privileges", f"--volume={PYTHON}"]
        program = program_arguments(image_id, ["sh", "-c", _COPY_AND_HOLD, "sh", *copy_command()])
        name, title = f"ty-python-{secrets.token_hex(5)}", "the container that brings Python"
        return await Container.start(self._engine, name, title, [*self._labels, *options, *program], {}, attached=True)

    async def remove(self) -> bool:
        """Says whether it is surely gone."""
        return not self._holder or await self._holder.remove()
