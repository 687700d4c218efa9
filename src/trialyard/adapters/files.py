"""Reads other harnesses' JSON files, with errors that name the file."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pydantic import JsonValue

from trialyard.core.errors import InputError
from trialyard.core.json import DECODER, Json, fix_surrogates, number, text
from trialyard.traces.formats import name_binary, name_format

MAX_FILE_BYTES = 1 << 30
AS_CSV = "To import it, write a CSV file with the columns task, agent, trial and passed"


def parse_document(where: str, size_bytes: int, read: Callable[[], bytes]) -> JsonValue:
    """One JSON value, or the list of the lines of JSON Lines."""
    if size_bytes > MAX_FILE_BYTES:
        raise InputError(f"{where}: over the limit of {MAX_FILE_BYTES >> 30} GiB for one JSON document")
    content = read()
    if binary := name_binary(content):
        raise InputError(f"{where}: is {binary}, which Trialyard does not import. {AS_CSV}")
    try:
        source = content.decode("utf-8-sig")
        del content
        return fix_surrogates(_decode(source), source)
    except json.JSONDecodeError as error:
        raise InputError(f"{where}:{error.lineno}: not valid JSON: {error.msg}") from None
    except UnicodeError:
        raise InputError(f"{where}: is not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: not valid JSON: {error}") from None


def _decode(source: str) -> JsonValue:
    values: list[JsonValue] = []
    position = _next_value(source, 0)
    while not values or position < len(source):
        value, end = DECODER.raw_decode(source, position)
        values.append(value)
        position = _next_value(source, end)
    return values if len(values) > 1 else values[0]


def _next_value(source: str, position: int) -> int:
    while position < len(source) and source[position].isspace():
        position += 1
    return position


def read_document(path: Path) -> JsonValue:
    """The JSON in a file."""
    try:
        return parse_document(str(path), path.stat().st_size, path.read_bytes)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_object(path: Path) -> Json:
    """The JSON object in a file."""
    document = read_document(path)
    if not isinstance(document, dict):
        raise InputError(f"{path}: holds no JSON object")
    return document


def read_optional(path: Path) -> Json:
    """The JSON object in a file, or an empty one where there is no such file."""
    return read_object(path) if path.is_file() else {}


def rows_of(where: object, rows: JsonValue, *keys: str) -> list[Json]:
    """A list of results, each an object with these keys. A row that lacks one is refused, never skipped."""
    found: list[Json] = []
    for place, row in enumerate(rows if isinstance(rows, list) else [rows], 1):
        if not isinstance(row, dict) or any(key not in row for key in keys):
            raise InputError(f"{where}: result {place} is not an object with {' and '.join(keys)}")
        found.append(row)
    return found


def count_of(value: JsonValue) -> int | None:
    """A whole number that a file states."""
    found = number(value)
    return None if found is None else int(found)


def id_of(value: JsonValue) -> str:
    """An id as text. A data frame saves the id 7 as 7.0."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return text(value)


def stated_score(value: JsonValue) -> float | None:
    """A total that a file states, which unlike a count may be negative. None where it is no number."""
    return value if isinstance(value, float) else number(value)


def score_of(where: object, value: JsonValue) -> float | None:
    """A score, or None where there is none."""
    if value is None:
        return None
    try:
        if isinstance(value, int | float | str):
            return float(value)
    except (ValueError, OverflowError):
        pass
    raise InputError(f"{where}: the score {json.dumps(value)[:50]} is not a number")


def wrong_format(file: Path, document: JsonValue, expected: str) -> InputError:
    """The refusal of a file that is not `expected`, which says what it is."""
    found = name_format(document)
    if found is None:
        return InputError(f"{file}: is not {expected}. {AS_CSV}")
    if found.command:
        return InputError(f"{file}: is {found.name}, not {expected}; use `{found.command}`")
    return InputError(f"{file}: is {found.name}, which Trialyard does not import. {AS_CSV}")


def files_in(paths: Iterable[Path], wanted: Callable[[Path], bool]) -> Iterator[Path]:
    """Each file that is named, and the wanted ones below each folder, once."""
    found: dict[Path, Path] = {}
    for path in paths:
        files = [path]
        if path.is_dir():
            files = sorted(file for file in path.rglob("*") if file.is_file() and wanted(file))
        if not files:
            raise InputError(f"{path}: holds no trials")
        for file in files:
            found.setdefault(file.resolve(), file)
    return iter(found.values())
