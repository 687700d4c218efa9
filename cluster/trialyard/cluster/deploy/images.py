"""Builds, pulls, saves and pushes images, with whichever of buildah, Podman and Docker is here."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from trialyard.core.errors import InputError
from trialyard.core.settings import Settings
from trialyard.loaders.task_source import ImageBuild

TOOLS = ("buildah", "podman", "docker")

_IMAGE = re.compile(r"[A-Za-z0-9][\w./:-]*", re.ASCII)


class Builder:
    """This machine's image tool. Whatever fails raises InputError, in the tool's own words."""

    def __init__(self) -> None:
        tool = next(filter(shutil.which, TOOLS), None)
        if not tool:
            raise InputError(f"building an image needs one of {', '.join(TOOLS)}, and none is on the PATH")
        self._tool = tool

    def has(self, image: str) -> bool:
        """Whether it is on this machine."""
        return not subprocess.run([self._tool, "inspect", "--type", "image", image], capture_output=True).returncode

    def pull(self, image: str) -> None:
        """Fetches an image."""
        run(self._tool, "pull", image)

    def build(self, image: str, folder: Path, *options: str, bases: Mapping[str, str] | None = None) -> None:
        """Builds a folder's Dockerfile. `bases` are stand-ins for the images that it starts from."""
        swaps = [f"--build-context={old}=docker-image://{new}" for old, new in (bases or {}).items()]
        verb = ["bud", "--layers"] if self._tool == "buildah" else ["build"]
        run(self._tool, *verb, *options, *swaps, "--tag", image, str(folder))

    def build_for_task(self, image: str, build: ImageBuild, settings: Settings) -> None:
        """Builds one of a task's images, on the settings' stand-ins."""
        options = [f"--file={build.dockerfile}", *(f"--build-arg={name}={value}" for name, value in build.args.items())]
        if build.target:
            options.append(f"--target={build.target}")
        self.build(image, build.context, *options, bases=stand_ins(build.dockerfile, settings))

    def save(self, image: str, folder: Path, archive: str) -> None:
        """Writes a Docker archive, at a path from `folder`."""
        if self._tool == "buildah":
            run(self._tool, "push", image, f"docker-archive:{archive}:{image}", folder=folder)
        else:
            run(self._tool, "save", "--output", archive, image, folder=folder)

    def push(self, image: str, target: str) -> None:
        """Copies one to a registry, under the name `target`."""
        run(self._tool, "tag", image, target)
        run(self._tool, "push", target)


def stand_ins(dockerfile: Path, settings: Settings) -> dict[str, str]:
    """The mapped images that a Dockerfile starts from. A builder swaps exact names; a mapping may omit the tag."""
    bases = re.findall(r"(?im)^\s*FROM\s+(?:--\S+\s+)*(\S+)", dockerfile.read_text(errors="replace"))
    return settings.images | {base: settings.image_for(base) for base in bases if settings.image_for(base) != base}


def check_name(image: str) -> None:
    """Raises InputError for a bad name. A task's text must not become an option of the tool, or a line of a script."""
    if "@" in image:
        raise InputError(f"image {image}: a copy does not keep the registry's digest, so name it by a tag")
    if not _IMAGE.fullmatch(image):
        raise InputError(f"'{image}' is not the name of an image")


def run(*command: str, folder: Path | None = None) -> None:
    """Runs a program quietly."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(f"this failed: {shlex.join(command)}\n{(done.stderr or done.stdout).strip()[-2000:]}")
