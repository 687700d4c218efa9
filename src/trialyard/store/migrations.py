"""Reads a stored file of any format version as today's model. Every migration is written here.

Each kind of file has its own version: the default of its model's `format` field. Raise it only where an earlier
release would misread the new file, and not where that release would refuse it or could safely ignore what is new.
Then add a migration from the last version, and a stored sample to the tests. A file is never rewritten: it is migrated
each time that it is read.
"""

from collections.abc import Callable
from typing import TypeVar

from pydantic import JsonValue, ValidationError
from pydantic_core import ErrorDetails, from_json, to_json

from trialyard.core.base import StoredModel
from trialyard.core.errors import InputError
from trialyard.core.json import Json

M = TypeVar("M", bound=StoredModel)

Migration = Callable[[Json], Json]
"""Turns a file's JSON, and that of the models within it, into the next version's. It need not set `format`."""

MIGRATIONS: dict[tuple[str, int], Migration] = {}
"""By the name of the file's model, and the version that the migration starts from."""

_UNKNOWN_TO_US = ("extra_forbidden", "enum", "literal_error", "union_tag_invalid")
"""Pydantic's names for a key or a value that a later release may have added."""


class DamagedFileError(InputError):
    """A stored file is not what any release wrote."""


class CutFileError(DamagedFileError):
    """A stored file is empty or is not whole, as a crash can leave it."""

    def __init__(self, where: str, cause: str) -> None:
        super().__init__(where, cause)
        self.where = where
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.where} is damaged: {self.cause}. Restore it from a copy, or delete it and lose what it held"


class NewerFileError(InputError):
    """A stored file is whole, and a later release wrote it."""


def migration(model_name: str, *, from_version: int) -> Callable[[Migration], Migration]:
    """Registers a function that brings one kind of file from a version to the next."""

    def register(function: Migration) -> Migration:
        MIGRATIONS[model_name, from_version] = function
        return function

    return register


@migration("GradedEvidence", from_version=1)
def _evidence_that_clears_the_agent(document: Json) -> Json:
    """Version 2 can say that a tool crashed, that a check was broken or that files were scrubbed.

    A reader of version 1 would pass over those keys, and its regrade would blame the agent. Their defaults are right
    for a file that lacks them, so there is nothing to change.
    """
    return document


def format_version(model: type[StoredModel]) -> int:
    """The version in which this release writes a kind of file."""
    return model.model_fields["format"].default


def parse_file(data: bytes, model: type[M], where: str) -> M:
    """A stored file's JSON as `model`, migrated if it is of an earlier version. `where` names the file in errors.

    Raises:
        NewerFileError: It has a later version, or a key or a value that this release does not know.
        DamagedFileError: It is anything else that cannot be read.
    """
    try:
        return model.model_validate_json(data)  # Nearly every file is of today's version.
    except ValidationError:
        document = _migrated(whole_json(data, where), model, where)
    try:
        return model.model_validate_json(to_json(document))
    except ValidationError as error:
        raise _refusal(error.errors()[0], where) from None


def is_blank(data: bytes) -> bool:
    """Whether a file holds nothing, as when a crash came before its content reached the disk."""
    return not data.strip(b"\0 \r\n")


def whole_json(data: bytes, where: str) -> JsonValue:
    """A stored file's JSON as it stands. Raises CutFileError where it is not whole."""
    try:
        return from_json(data)
    except ValueError as error:
        raise CutFileError(where, "it is empty" if is_blank(data) else str(error)) from None


def _migrated(document: JsonValue, model: type[StoredModel], where: str) -> JsonValue:
    if not isinstance(document, dict) or "format" not in document:
        return document
    found, current = document["format"], format_version(model)
    if type(found) is not int or found < 1:
        raise DamagedFileError(f"{where} is damaged: its format is not a version number")
    if found > current:
        raise NewerFileError(
            f"{where} was written by a newer Trialyard; upgrade. Its format is {found}, and this one reads {current}"
        )
    for version in range(found, current):
        migrate = MIGRATIONS[model.__name__, version]
        try:
            document = migrate(document) | {"format": version + 1}
        except (LookupError, TypeError, AttributeError, ValueError):
            raise DamagedFileError(f"{where} is damaged: it is not a file of format {version}") from None
    return document


def _refusal(problem: ErrorDetails, where: str) -> InputError:
    field = ".".join(map(str, problem["loc"])) or "its content"
    if problem["type"] in _UNKNOWN_TO_US:
        return NewerFileError(
            f"{where} was written by a newer Trialyard, or edited; upgrade. This one cannot read its {field}"
        )
    return DamagedFileError(f"{where} is damaged: {field}: {problem['msg']}")
