"""Takes a run's credentials out of the archive of the files that an attempt changed."""

import mmap
import os
import shutil
import tarfile
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, NamedTuple

from trialyard.core.masking import Mask
from trialyard.runner.guest.wire import FRAME_BYTES


class ScrubbedArchive(NamedTuple):
    """An archive that is fit to store, and whether it had to be changed."""

    content: Path | bytes
    was_changed: bool


def scrub_archive(archive: IO[bytes], mask: Mask, stack: ExitStack) -> ScrubbedArchive:
    """A credential in a file becomes as many stars, which keeps a database whole, and one in a name becomes its label.

    A large archive is returned as a file, which lasts until `stack` closes.
    """
    secrets = [os.fsencode(spelling) for spelling in mask.credential_spellings]
    is_small = archive.seek(0, os.SEEK_END) <= FRAME_BYTES
    has_secrets = _holds_any(archive, secrets)
    archive.seek(0)
    if is_small and not has_secrets:
        return ScrubbedArchive(archive.read(), was_changed=False)
    copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="trialyard-"))  # noqa: SIM115
    if has_secrets:
        _copy_with_clean_names(archive, copy, mask)
        _overwrite_contents(copy, secrets)
    else:
        shutil.copyfileobj(archive, copy)
    copy.flush()
    return ScrubbedArchive(Path(copy.name), was_changed=has_secrets)


def _holds_any(archive: IO[bytes], secrets: list[bytes]) -> bool:
    if not secrets:
        return False
    overlap, window = max(map(len, secrets)), b""
    archive.seek(0)
    while chunk := archive.read(FRAME_BYTES):
        window = window[-overlap:] + chunk
        if any(secret in window for secret in secrets):
            return True
    return False


def _copy_with_clean_names(archive: IO[bytes], copy: IO[bytes], mask: Mask) -> None:
    """A header has a checksum, so a name cannot be overwritten in place."""
    with (
        tarfile.open(fileobj=copy, mode="w", encoding="utf-8") as target,
        suppress(tarfile.ReadError),  # a regrade finds out what a damaged archive lacks
        tarfile.open(fileobj=archive, mode="r:", encoding="utf-8") as source,
    ):
        for member in source:
            content = source.extractfile(member) if member.isfile() else None
            member.name = mask.without_credentials(member.name)
            member.linkname = mask.without_credentials(member.linkname)
            member.pax_headers = {}
            target.addfile(member, content)
    copy.flush()


def _overwrite_contents(file: IO[bytes], secrets: list[bytes]) -> None:
    file.seek(0)
    with tarfile.open(fileobj=file, mode="r:", encoding="utf-8") as archive:
        extents = [(member.offset_data, member.offset_data + member.size) for member in archive]
    with mmap.mmap(file.fileno(), 0) as data:
        for start, end in extents:
            for secret in secrets:
                found = data.find(secret, start, end)
                while found >= 0:
                    data[found : found + len(secret)] = b"*" * len(secret)
                    found = data.find(secret, found + len(secret), end)
