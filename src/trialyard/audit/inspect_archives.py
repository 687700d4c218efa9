"""Reads the samples in an Inspect `.eval` log, which is a ZIP archive of JSON files."""

import io
import sys
from collections.abc import Iterator

from trialyard.traces.scan import Piece, find_pieces

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile


def sample_pieces(path: str) -> Iterator[Piece]:
    """The samples, one at a time. Raises OSError where the archive is damaged or is no Inspect log."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = dict.fromkeys(archive.namelist())  # a later copy replaces an earlier one
            if "header.json" not in names and "_journal/start.json" not in names:
                raise OSError("this is a ZIP archive, which audit does not read; unpack it")
            for name in names:
                if name.startswith("samples/") and name.endswith(".json"):
                    with archive.open(name) as member:
                        yield from find_pieces(io.TextIOWrapper(member, "utf-8"))
    except (zipfile.BadZipFile, ZstdError, RuntimeError) as error:
        raise OSError(f"the archive is damaged: {error}") from None
