"""SQLite reads a name in double quotes as text where there is no such column, so a misspelt column raises no error."""

from __future__ import annotations

import re
from collections.abc import Callable
from difflib import get_close_matches

_TOKEN = re.compile(r"""'(?:[^']|'')*'|--[^\n]*|/\*.*?\*/|`[^`]*`|\[[^\]]*\]|"((?:[^"]|"")*)["]""", re.DOTALL)
_COMPARISON = r"(?:[=<>]|\b(?:is|not|in|like|glob|between)\b)"
_AFTER_A_VALUE_MARK = re.compile(
    rf"""(?:{_COMPARISON}|\|\||\b(?:then|else)|\bin\s*\((?!\s*select\b)[^()]*|\bbetween\s+\S+\s+and)\s*\Z""",
    re.IGNORECASE,
)
_BEFORE_A_LITERAL = re.compile(
    r"""\s*\)?\s*(?:(?:[=<>!]+|(?:not\s+)?(?:like|glob|between|in\s*\())\s*['"\d.-]|is\s|(?:is|not)null)""",
    re.IGNORECASE,
)
_AFTER_A_COLUMN_MARK = re.compile(
    r"(?:\b(?:count|sum|total|avg|min|max|length|lower|upper|trim|abs|round|coalesce|ifnull|group_concat)\s*\("
    r"|\b(?:by|where|distinct))\s*\Z",
    re.IGNORECASE,
)
_CONTEXT_CHARS = 200


def strict(query: str, columns: Callable[[], list[str]]) -> str:
    """The query with backticks round each double-quoted name that can only mean a column, as SQLite then insists.

    Text in double quotes, as in `status = "paid"`, stays text. `columns` gives the names of the database's columns.
    """

    def respelt(token: re.Match[str]) -> str:
        name = token[1]
        if not name:
            return token[0]
        before = query[max(0, token.start() - _CONTEXT_CHARS) : token.start()]
        after = query[token.end() : token.end() + _CONTEXT_CHARS]
        if not _means_a_column(name, before, after, columns):
            return token[0]
        return "`" + name.replace('""', '"').replace("`", "``") + "`"

    return _TOKEN.sub(respelt, query)


def _means_a_column(name: str, before: str, after: str, columns: Callable[[], list[str]]) -> bool:
    if _AFTER_A_VALUE_MARK.search(before):
        return False
    if re.match(r"\s*[=<>!]+\s*[A-Za-z_]", after):  # `"paid" = status`
        return False
    is_left_side = not re.search(r",\s*\Z", before) and _BEFORE_A_LITERAL.match(after)
    if is_left_side or _AFTER_A_COLUMN_MARK.search(before):
        return True
    known = [column.lower() for column in columns()]
    return name.lower() not in known and bool(get_close_matches(name.lower(), known, n=1, cutoff=0.8))
