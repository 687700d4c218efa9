"""Makes the images that tasks need."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from trialyard.core.environment import DEFAULT_IMAGE
from trialyard.core.errors import InputError
from trialyard.core.pods import PodSettings
from trialyard.core.settings import Settings
from trialyard.loaders.suite import read_suites, refuse_unsupported, select


def make_images(
    suites: Iterable[str | Path],
    *,
    registry: str | None,
    settings: Settings,
    tasks: Sequence[str] = (),
    tags: Sequence[str] = (),
) -> Iterator[tuple[str, str]]:
    """Builds those of Harbor tasks and, given a registry, copies all there. Yields each, with why it failed if so."""
    from trialyard.cluster.deploy.images import Builder, check_name

    chosen = select(read_suites(suites), tasks, tags)
    refuse_unsupported(chosen)
    wanted: dict[str, Path | None] = {}
    for _, files in chosen:
        environment = files.task.environment
        others = [*(service.image for service in environment.services), DEFAULT_IMAGE * bool(files.task.harbor)]
        wanted |= {environment.image: files.build} | dict.fromkeys(filter(None, others))
    builder = Builder()
    for image, folder in wanted.items():
        if not (folder or registry):
            continue
        source = image if folder else settings.image_for(image)
        target = PodSettings(registry=registry or "").pull_name(image)
        try:
            check_name(source)
            check_name(target)
            if not builder.has(source):
                builder.build(image, folder, bases=stand_ins(folder, settings)) if folder else builder.pull(source)
            if registry:
                builder.push(source, target)
        except InputError as error:  # one broken Dockerfile should not cost a large suite its other images
            yield target, str(error)
        else:
            yield target, ""


def stand_ins(folder: Path, settings: Settings) -> dict[str, str]:
    """The mapped images that a Dockerfile starts from. A builder swaps exact names; a mapping may omit the tag."""
    bases = re.findall(r"(?im)^\s*FROM\s+(?:--\S+\s+)*(\S+)", (folder / "Dockerfile").read_text(errors="replace"))
    return settings.images | {base: settings.image_for(base) for base in bases if settings.image_for(base) != base}
