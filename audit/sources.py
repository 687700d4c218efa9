"""Lists and opens the files that an audit is given, on disk or under an S3 prefix."""

import gzip
import io
import json
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from ..contracts.errors import InputError

if TYPE_CHECKING:
    from .s3 import TraceBucket


def list_files(source: str | Path) -> Iterator[tuple[str, str]]:
    """Each file's full address, with a stamp that changes when the file does. Hidden ones are left out."""
    address = str(source)
    if address.startswith("s3://"):
        bucket, _, prefix = address.removeprefix("s3://").partition("/")
        found = ((f"s3://{bucket}/{key}", stamp) for key, stamp in _bucket(bucket).stamps(prefix))
        return (file for file in found if not file[0].endswith("/") and "/." not in file[0][len(address) - 1 :])
    if not os.path.exists(path := os.path.abspath(os.path.expanduser(address))):
        raise InputError(f"{source} is not a file, a folder or s3://bucket/prefix")
    return _walk(path)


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
    from .s3 import TraceBucket

    return TraceBucket(f"s3://{name}")


@contextmanager
def opened(address: str, scratch: Path) -> Generator[TextIO]:
    """The file's text. Raises OSError where it cannot be had."""
    path = address
    if address.startswith("s3://"):
        bucket, _, key = address.removeprefix("s3://").partition("/")
        try:
            _bucket(bucket).download(key, scratch / "download")
        except (KeyError, InputError) as error:
            raise OSError("no such object" if isinstance(error, KeyError) else str(error)) from None
        path = str(scratch / "download")
    with gzip.open(path) if address.lower().endswith(".gz") else open(path, "rb") as raw:
        yield io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)[:4]))
