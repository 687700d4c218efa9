"""Follows an ATIF trajectory into the files that continue it."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from trialyard.audit.sources import READ_ERRORS, beside, file_pieces
from trialyard.core.json import Json
from trialyard.traces.atif import continuation_of


class Continuation(NamedTuple):
    """A file that a trajectory says it goes on in."""

    file: str
    document: Json | None
    """None where it could not be read, which ends the chain."""


def continuations(file: str, document: Json, scratch: Path) -> Iterator[Continuation]:
    """The files in order, whether or not the audit was given them. Raises ValueError where they form a loop."""
    visited = {file}
    while name := continuation_of(document):
        try:
            file = beside(file, name)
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
