"""Content-addressed archives: snapshots, hidden checks, tools and agent code."""

import hashlib
import os
import shutil
import stat
import tarfile
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from trialyard.core.errors import InputError
from trialyard.core.stops import Stop, Stopped
from trialyard.store.blobs import Blobs
from trialyard.store.scratch import Scratch

MAX_BYTES = 8 << 30
MAX_FILES = 500_000

_LITTER = ("__pycache__", ".DS_Store")
_MTIME = 946_684_800  # 2000-01-01; zip refuses files from before 1980


def pack(files: Path | Mapping[str, Path], target: Path) -> str:
    """Writes a folder, or files and folders under the given names, as a tar file, and returns its digest.

    The same content gives the same bytes on any machine: of all metadata only the executable bit is kept, and there is
    no compression, whose output differs between versions of zlib.
    """
    roots = {"": files} if isinstance(files, Path) else files
    size_bytes = 0
    try:
        with tarfile.open(target, "w", format=tarfile.PAX_FORMAT, encoding="utf-8") as archive:
            entries = (entry for name in sorted(roots) for entry in _walk(name, roots[name].resolve(strict=True)))
            for count, (name, path) in enumerate(entries, 1):
                member = _member(name, path)
                size_bytes += member.size
                if size_bytes > MAX_BYTES or count > MAX_FILES:
                    raise InputError(f"{path}: takes its archive over {MAX_BYTES >> 30} GiB or {MAX_FILES:,} files")
                if member.isfile():
                    with path.open("rb") as content:
                        archive.addfile(member, content)
                else:
                    archive.addfile(member)
    except OSError as error:
        raise InputError(f"{error.filename or target}: {error.strerror or error}") from None
    return file_digest(target)


def _walk(name: str, path: Path) -> Iterator[tuple[str, Path]]:
    if name:
        yield name, path
    if path.is_dir() and not path.is_symlink():
        for child in sorted(set(os.listdir(path)).difference(_LITTER)):
            yield from _walk(f"{name}/{child}" if name else child, path / child)


def _member(name: str, path: Path) -> tarfile.TarInfo:
    member, status = tarfile.TarInfo(name), path.lstat()
    member.mtime, member.mode = _MTIME, 0o755
    if stat.S_ISDIR(status.st_mode):
        member.type = tarfile.DIRTYPE
    elif stat.S_ISLNK(status.st_mode):
        member.type, member.linkname = tarfile.SYMTYPE, os.readlink(path)
        reached = os.path.normpath(os.path.join(os.path.dirname(name), member.linkname))
        if reached.split("/")[0] in ("", ".."):
            raise InputError(f"{path}: a link to {member.linkname}, outside its folder; copy the file in instead")
    elif stat.S_ISREG(status.st_mode):
        member.size = status.st_size
        member.mode = 0o755 if status.st_mode & stat.S_IXUSR else 0o644
    else:
        raise InputError(f"{path}: only files, folders and links can be stored")
    return member


def unpack(source: Path, folder: Path) -> None:
    """Writes the content of a tar file that `pack` made into a folder."""
    with tarfile.open(source, encoding="utf-8") as archive:
        extract(archive, archive, folder)


def extract(archive: tarfile.TarFile, members: Iterable[tarfile.TarInfo], folder: Path) -> None:
    """Writes some members of an archive into `folder`, and nothing outside it. Debian 12's Python lacks the filters."""
    for member in members:
        path = folder / member.name
        if not path.resolve().is_relative_to(folder.resolve()):
            raise tarfile.TarError(f"'{member.name}' is outside the archive's folder")
        (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
        if member.issym():
            path.symlink_to(member.linkname)
        elif member.isfile() and (content := archive.extractfile(member)):
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
            path.chmod(member.mode & 0o755)


def file_digest(path: Path) -> str:
    """A file's SHA-256, in hex."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def archive_key(digest: str) -> str:
    """Where an archive is in the store."""
    return f"archives/{digest}.tar"


def put_archive(blobs: Blobs, path: Path, digest: str) -> None:
    """Uploads an archive, unless the store has it."""
    if not blobs.exists(archive_key(digest)):
        blobs.put(archive_key(digest), path)


class Archives:
    """One process's copies of a store's archives. Each is fetched once, however many threads ask."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._scratch = Scratch()
        self._locks: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)
        self._parts: dict[tuple[str, str], tuple[Path, str] | None] = {}

    def file(self, digest: str) -> Path:
        """The archive, verified. Raises Stopped where it is missing or is not what its digest says."""
        path = Path(self._scratch.path, f"{digest}.tar")
        with self._locks[digest]:
            if not path.exists():
                key, partial = archive_key(digest), path.with_suffix(".partial")
                try:
                    self._blobs.download(key, partial)
                except KeyError:
                    raise Stopped(Stop.BAD_SNAPSHOT, f"{self._blobs.url}/{key} is missing") from None
                if file_digest(partial) != digest:
                    raise Stopped(Stop.BAD_SNAPSHOT, f"{self._blobs.url}/{key} does not match its digest")
                partial.rename(path)
        return path

    def folder(self, digest: str) -> Path:
        """The archive, unpacked."""
        path = Path(self._scratch.path, digest)
        with self._locks[digest]:
            if not path.exists():
                partial = Path(tempfile.mkdtemp(dir=self._scratch.path))
                try:
                    unpack(self.file(digest), partial)
                except tarfile.TarError as error:
                    raise Stopped(Stop.BAD_SNAPSHOT, f"{archive_key(digest)} cannot be unpacked: {error}") from None
                partial.rename(path)
        return path

    def part(self, digest: str, name: str) -> tuple[Path, str] | None:
        """One folder of the archive as an archive of its own, with its digest. None where it has no such folder."""
        with self._locks[digest]:
            if (digest, name) not in self._parts:
                folder, path = self.folder(digest) / name, Path(self._scratch.path, f"{digest}-{len(self._parts)}.tar")
                self._parts[digest, name] = (path, pack(folder, path)) if folder.is_dir() else None
        return self._parts[digest, name]

    def close(self) -> None:
        """Deletes the copies."""
        self._scratch.close()
