"""Lists and opens the files that an audit is given, on disk or under an S3 prefix."""

import gzip
import io
import json
import os
import posixpath
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from trialyard.core.errors import InputError
from trialyard.core.json import Json
from trialyard.traces.atif import continuation_of
from trialyard.traces.formats import name_binary
from trialyard.traces.scan import Piece, find_pieces

if TYPE_CHECKING:
    from trialyard.audit.s3 import TraceBucket

READ_ERRORS = (UnicodeError, OSError, EOFError, zlib.error)
_HEAD_BYTES = 16
_OTHER_SUFFIXES = {".csv": "a CSV file", ".pb": "a protobuf file", ".binpb": "a protobuf file"}


def list_files(source: str | Path) -> Iterator[tuple[str, str]]:
    """Each file's full address, with a stamp that changes when the file does. Hidden ones are left out."""
    address = str(source)
    if address.startswith("s3://"):
        return _list_bucket(address)
    path = os.path.abspath(os.path.expanduser(address))
    if not os.path.exists(path):
        raise InputError(f"{source} is not a file, a folder or s3://bucket/prefix")
    return _walk(path)


def _list_bucket(address: str) -> Iterator[tuple[str, str]]:
    bucket, _, prefix = address.removeprefix("s3://").partition("/")
    for key, stamp in _bucket(bucket).stamps(prefix):
        file = f"s3://{bucket}/{key}"
        is_hidden = "/." in file[len(address) - 1 :]
        if not is_hidden and not file.endswith("/"):
            yield file, stamp


def _walk(path: str) -> Iterator[tuple[str, str]]:
    try:
        if not os.path.isdir(path):
            status = os.stat(path)
            yield path, f"{status.st_size} {status.st_mtime_ns}"
            return
        with os.scandir(path) as entries:
            for entry in entries:
                if not entry.name.startswith(".") and (entry.is_dir(follow_symlinks=False) or entry.is_file()):
                    yield from _walk(entry.path)
    except OSError:
        yield path, ""  # opening it will say why


@cache
def _bucket(name: str) -> "TraceBucket":
    from trialyard.audit.s3 import TraceBucket

    return TraceBucket(f"s3://{name}")


def file_pieces(address: str, scratch: Path) -> Iterator[Piece]:
    """Everything in a file. Raises one of `READ_ERRORS` where it, or the rest of it, cannot be had."""
    path = address
    if address.startswith("s3://"):
        bucket, _, key = address.removeprefix("s3://").partition("/")
        path = str(scratch / "download")
        Path(path).unlink(missing_ok=True)  # the file that names this one may still be open
        try:
            _bucket(bucket).download(key, Path(path))
        except (KeyError, InputError) as error:
            raise OSError("no such object" if isinstance(error, KeyError) else str(error)) from None
    name = address.lower()
    with gzip.open(path) if name.endswith(".gz") else open(path, "rb") as raw:
        head = raw.peek(_HEAD_BYTES)[:_HEAD_BYTES]
        if head.startswith(b"PK\x03\x04") and not name.endswith(".gz"):
            from trialyard.audit.inspect_archives import sample_pieces

            yield from sample_pieces(path)
            return
        _, suffix = os.path.splitext(name.removesuffix(".gz"))
        other = name_binary(head) or _OTHER_SUFFIXES.get(suffix)
        if other:
            raise OSError(f"this is {other}, which audit does not read; give it JSON or JSON Lines")
        yield from find_pieces(io.TextIOWrapper(raw, json.detect_encoding(head[:4])))


def _beside(address: str, name: str) -> str:
    """The address of a file that another one names. Raises OSError where it is not in that one's folder or below."""
    relative = posixpath.normpath(name)
    if relative.startswith("/") or relative.partition("/")[0] == ".." or "://" in name or "\0" in name:
        raise OSError("it is outside the folder")
    return f"{address.rpartition('/')[0]}/{relative}"


class Continuation(NamedTuple):
    """A file that a trajectory says it goes on in."""

    file: str
    document: Json | None
    """None where it could not be read, which ends the chain."""


def continuations(file: str, document: Json, scratch: Path) -> Iterator[Continuation]:
    """The files that continue an ATIF trajectory, given to the audit or not. Raises ValueError for a loop."""
    visited = {file}
    while name := continuation_of(document):
        try:
            file = _beside(file, name)
        except OSError:
            return
        if file in visited:
            raise ValueError(f"its continuations lead back to {file}")
        visited.add(file)
        try:
            piece = next(file_pieces(file, scratch), None)
        except READ_ERRORS:
            piece = None
        if piece is None or piece.kind != "atif":
            yield Continuation(file, None)
            return
        document = piece.content
        yield Continuation(file, document)
