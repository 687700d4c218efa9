"""What the text of a cell in a CSV of cases stands for. Each function takes its column's name and the text."""

import json
import re
from contextlib import suppress

from trialyard.core.spreadsheet import formatted_number
from trialyard.loaders.yaml import exact_float, plain_scalar

_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,3999})")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_DECIMAL_COMMA = re.compile(r"-?[0-9][0-9.]*,[0-9]+")
_TRUTHS = {"true": True, "false": False}


def cell_value(column: str, text: str) -> object:
    """The number or truth value that the text is in JSON, else the text. Spreadsheets write TRUE, so case is free.

    `007` and `+8210` are no JSON numbers, so they stay text. So does a decimal that a float cannot hold, and one in
    a column of ids, where `1.10` is not `1.1`.
    """
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and not _holds_ids(column):
        return exact_float(text)
    return _TRUTHS.get(text.lower(), text)


def cell_data(column: str, text: str, *, nested: bool) -> object:
    """A cell that is compared with stored data, where it may be null and, if `nested`, a list or an object."""
    if text in ("", "null"):
        return None
    if nested and text.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(text, parse_float=exact_float)
    number = cell_number(column, text)
    if not nested and formatted_number(text) is not None and number != text:
        return {"one_of": [text, number]}  # a row of a CSV is all text, and may have kept the format
    return cell_value(column, text)


def cell_number(column: str, text: str) -> object:
    """A cell where a number is asked for. It may be as a spreadsheet shows one: `1,200`, `$5`, `(3.25)`."""
    number = None if _holds_ids(column) else formatted_number(text)
    return cell_value(column, text if number is None else str(number))


def cell_argument(column: str, text: str) -> object:
    """A cell that is handed to a tool or a Python check. A fraction may also be written as in a script: `.5`."""
    value = cell_value(column, text)
    typed = plain_scalar(text)
    if isinstance(value, str) and isinstance(typed, float) and not _holds_ids(column):
        return typed
    return value


def refuse_decimal_comma(column: str, text: str) -> None:
    """Raises ValueError for `42,50`, which a file with `;` between its cells may mean as a number or as text."""
    if _DECIMAL_COMMA.fullmatch(text):
        raise ValueError(
            f"{{{{{column}}}}} is '{text}', which may be a number with a decimal comma, or text; "
            "write a number with a point, or save the table with commas between its cells to keep it as text"
        )


def _holds_ids(column: str) -> bool:
    return column == "id" or column.endswith("_id")
