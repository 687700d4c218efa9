"""Packs what an install with no network needs."""

from collections.abc import Callable, Iterable
from pathlib import Path

from trialyard.core.environment import DEFAULT_IMAGE
from trialyard.core.settings import Settings
from trialyard.loaders.suite import read_suites


def named_images(suites: Iterable[str | Path]) -> tuple[str, ...]:
    """The images that the suites' tasks and their services name. With no suite, the default image."""
    suites = list(suites)
    tasks = [files.task for _, files in read_suites(suites) if not files.unsupported]
    named = [part.image for task in tasks for part in (task.environment, *task.environment.services)]
    named += [DEFAULT_IMAGE for task in tasks if task.harbor]  # it brings their Python
    return tuple(dict.fromkeys(filter(None, named))) or (DEFAULT_IMAGE,)


def bundle(
    folder: str | Path,
    suites: Iterable[str | Path] = (),
    *,
    source: str | Path | None = None,
    settings: Settings | None = None,
    base: str | None = None,
    name: str = "trialyard",
    on_step: Callable[[str], object] = lambda _: None,
) -> None:
    """Makes `folder`, with the chart, wheels, archives of Trialyard's image and the suites' images, and checksums.

    Trialyard's image is built from the checkout `source` on `base`. Of `settings`, the stand-in images are used.
    """
    from trialyard.cluster.deploy.bundle import write_bundle

    images = map((settings or Settings()).image_for, named_images(suites))
    own = Path(__file__).parents[3]  # a checkout, where Trialyard is installed from one as editable
    checkout = Path(source) if source else own if (own / "Dockerfile").exists() else Path.cwd()
    write_bundle(Path(folder), checkout, images, base=base, name=name, on_step=on_step)
