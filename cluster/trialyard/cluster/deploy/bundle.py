"""The air-gap bundle: the chart, wheels, image archives, a script that pushes those, and checksums."""

import hashlib
import re
import shutil
import sys
import tarfile
import tempfile
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from trialyard.cluster.deploy.images import Builder, check_name, run
from trialyard.core.errors import InputError
from trialyard.core.pods import PodSettings
from trialyard.core.settings import Settings
from trialyard.loaders.task_source import ImageBuild

_NEEDED = ("pyproject.toml", "constraints.txt", "Dockerfile", "helm/Chart.yaml")
_PUSH = """#!/bin/sh
# Checks the bundle and copies its images to a registry: ./push.sh REGISTRY [OPTIONS OF skopeo copy]
set -eu
cd "$(dirname "$0")"
registry=${1:?name the registry, as in the chart value registry}
shift
sha256sum --check --quiet SHA256SUMS
"""


def write_bundle(
    folder: Path,
    source: Path,
    builds: Mapping[str, ImageBuild | None],
    settings: Settings,
    *,
    base: str | None,
    name: str,
    on_step: Callable[[str], object],
) -> None:
    """Builds Trialyard from the checkout at `source`, and makes `folder`, whole or not at all.

    `builds` has each of the tasks' images, with None for one that is pulled.
    """
    images = sorted(builds)
    _check(folder, source, [name, *images])
    builder = Builder()
    project = tomllib.loads((source / "pyproject.toml").read_text())
    version = project["project"]["version"]
    ours = f"{name}:{version}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".bundle-") as scratch:
        made, copy = Path(scratch, "bundle").absolute(), Path(scratch, "source").absolute()
        (made / "images").mkdir(parents=True)
        for image in images:
            if builder.has(image):
                continue
            build = builds[image]
            if build:
                on_step(f"building {image}")
                builder.build_for_task(image, build, settings)
            else:
                on_step(f"pulling {image}")
                builder.pull(image)

        on_step("collecting wheels")
        _copy_source(source, copy, project["tool"]["hatch"]["build"]["targets"]["wheel"]["sources"])
        pins = ["--constraint", str(copy / "constraints.txt")]
        wanted = [str(copy), *project["build-system"]["requires"]]
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--wheel-dir", str(made / "wheels"), *pins, *wanted)

        on_step(f"building {ours}")
        base = base or f"python:{sys.version_info.major}.{sys.version_info.minor}-slim"
        offline = ["--build-context", f"wheels={made / 'wheels'}", "--build-arg", "PIP_NO_INDEX=1"]
        builder.build(ours, copy, *offline, "--build-arg", f"BASE={base}")
        script = _PUSH
        for number, image in enumerate([ours, *images]):
            on_step(f"saving {image}")
            archive = f"images/{number}-{re.sub('[/:]', '_', image)}.tar"
            builder.save(image, made, archive)
            path = PodSettings(registry="$").pull_name(image).removeprefix("$/")
            script += f'skopeo copy "$@" docker-archive:{archive} "docker://${{registry%/}}/{path}"\n'
        (made / "push.sh").write_text(script)
        (made / "push.sh").chmod(0o755)

        with tarfile.open(made / f"trialyard-{version}.tgz", "w:gz") as chart:
            chart.add(source / "helm", "trialyard", filter=lambda item: None if ".py" in item.name else item)
        _write_checksums(made)
        made.rename(folder)


def _check(folder: Path, source: Path, images: list[str]) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} already exists; name a new folder for the bundle")
    if missing := [name for name in _NEEDED if not (source / name).is_file()]:
        raise InputError(f"{source} has no {missing[0]}; give a checkout of Trialyard as --source")
    for image in images:
        check_name(image)
    if sys.platform != "linux":
        raise InputError("make the bundle on Linux, with the cluster's kind of processor: its wheels go into the image")


def _copy_source(source: Path, copy: Path, packages: Iterable[str]) -> None:
    """Building in the checkout would leave files there, and pick up those that an earlier build left."""
    for package in packages:
        shutil.copytree(source / package, copy / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "constraints.txt", "README.md", "Dockerfile", ".dockerignore"):
        shutil.copy(source / name, copy)


def _write_checksums(folder: Path) -> None:
    lines: list[str] = []
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        with path.open("rb") as file:
            lines.append(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {path.relative_to(folder)}\n")
    (folder / "SHA256SUMS").write_text("".join(lines))
