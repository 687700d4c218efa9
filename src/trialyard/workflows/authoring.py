"""A first task to edit, and large snapshots for tasks to name."""

import os
from pathlib import Path

from trialyard.core.errors import InputError
from trialyard.loaders import snapshots
from trialyard.loaders.suite import STARTER
from trialyard.store.blobs import open_blobs

_TEMPLATE = STARTER.parent / "template"


def init(folder: str | Path = ".") -> list[Path]:
    """Writes a working task and an agent file, and returns their paths. Where any is in the way, it writes none."""
    sources = sorted(path for path in _TEMPLATE.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    targets = [Path(folder, source.relative_to(_TEMPLATE)) for source in sources]
    taken = next(filter(os.path.lexists, targets), None)
    if taken:
        raise InputError(f"{taken} already exists; name another folder, as in `trialyard init evals`")
    try:
        for source, target in zip(sources, targets, strict=True):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(source.read_bytes())
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    return targets


def push_snapshot(folder: str | Path, name: str, *, store: str | Path | None = None) -> snapshots.NamedSnapshot:
    """Stores a folder for tasks to name as `snapshot: NAME`. Runs that used the name before keep what they had."""
    return snapshots.push(open_blobs(store), Path(folder), name)
