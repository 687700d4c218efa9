"""Writes a value into a command, a query or a pattern so that it stays a value.

Each function takes the text that comes before the value, and raises ValueError where no quoting is safe.
"""

import re
import shlex
from collections.abc import Callable

from trialyard.loaders.yaml import exact_float

_PLAIN = re.compile(r"[\w.]+(-[\w.]+)*")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_SHELL_CODE = re.compile(r"""\\.?|'[^']*'?|\$\(\(|\$\{\w+\}|\$[{'(]|\$\Z|<<|\bcase\s|["`()#]""", re.DOTALL)
_SHELL_STRING = re.compile(r"""\\.?|\$\(\(|\$\{\w+\}|\$[{(]|\$\Z|["`]""", re.DOTALL)
_SHELL_UNSAFE = ("`", "<<", "$((", "${", "$'", "$", "\\")
_SHELL_WORD_ENDS = " \t\n;&|()"

# PostgreSQL's E'...' and $tag$...$tag$ are here too, since a query does not say which database it is for.
_SQL_OPENING = re.compile(r"""(?<!\w)[eE]'|(?<![\w$])\$(?:[^\W\d]\w*)?\$|--|/\*|['"`\[\]]""")
_SQL_ESCAPED_REST = re.compile(r"(?:[^'\\]|\\.|'')*+'", re.DOTALL)
_SQL_CLOSING = {"--": "\n", "/*": "*/"}


def _open_shell_quote(before: str) -> str | None:
    """The quote that is open at the end of `before`, if any. None where the shell's rules are not those of a word."""
    stack, position = [""], 0
    inside_word = -1  # a position that follows a space or a bracket, and yet starts no word
    while token := (_SHELL_STRING if stack[-1] == '"' else _SHELL_CODE).search(before, position):
        text, start, position = token[0], token.start(), token.end()
        starts_word = start == 0 or (before[start - 1] in _SHELL_WORD_ENDS and start != inside_word)
        if text in _SHELL_UNSAFE:
            return None
        if text.startswith("case") and starts_word and '"' in stack:
            return None  # the bracket after a pattern would be taken for the end of "$(...)"
        if text[0] == "'" and text.count("'") == 1:
            return "'"
        if text == "#" and starts_word:
            position = before.find("\n", position)
            if position < 0:
                return None
        elif text[0] == "\\":
            if text != "\\\n" or not starts_word:
                inside_word = position
        elif text == ")" and len(stack) > 1:
            if stack.pop() == "$(":
                inside_word = position
        elif text == stack[-1] == '"':
            stack.pop()
        elif text in ('"', "(", "$("):
            stack.append(text)
    return '"' if stack[-1] == '"' else ""


def in_shell(before: str, value: str) -> str:
    """The value as one word's worth of a shell command, whether or not it stands inside quotes."""
    _refuse_nul(value)
    if _PLAIN.fullmatch(value) and not re.search(r"\$\w*\Z", before):
        return value
    quote = _open_shell_quote(before)
    if quote is None:
        raise ValueError(
            'cannot be quoted after a here-document, backticks, arithmetic or "$(case ...)"; set a variable to it first'
        )
    quoted = shlex.quote(value)
    if quoted == value:  # it needs no quotes, but must not join a variable's name before it
        quoted = f"'{value}'"
    return f"{quote}{quoted}{quote}"


def _open_in_sql(before: str) -> str:
    """What opened the literal, name, comment or square bracket that is still open at the end of `before`, if any."""
    position, brackets = 0, 0
    while token := _SQL_OPENING.search(before, position):
        opening, position = token[0], token.end()
        if opening == "[":
            brackets += 1
        elif opening == "]":
            brackets = max(brackets - 1, 0)
        elif opening.upper() == "E'":
            rest = _SQL_ESCAPED_REST.match(before, position)
            if not rest:
                return "E'"
            position = rest.end()
        else:
            closing = _SQL_CLOSING.get(opening, opening)
            end = before.find(closing, position)
            if end < 0:
                return opening
            position = end + len(closing)
    return "[" if brackets else ""


def in_sql(before: str, value: str) -> str:
    """The value as part of a query's open literal or name, or else as a literal of its own."""
    _refuse_nul(value)
    opening = _open_in_sql(before)
    if opening in ("'", '"'):
        return value.replace(opening, opening * 2)
    if opening == "E'":
        if "\\" in value:
            raise ValueError("cannot be quoted inside E'...', as it holds a backslash; use '...'")
        return value.replace("'", "''")
    if opening == "[":  # an array to PostgreSQL, and a name to SQLite
        if "]" in value:
            raise ValueError("cannot be quoted inside [...], as it holds a ']'")
    elif opening.startswith("$"):
        if "$" in value:
            raise ValueError(f"cannot be quoted inside {opening}...{opening}, as it holds a '$'")
        return in_sql(before.rpartition(opening)[2], value)  # such a string is a function's body
    elif opening:
        raise ValueError("cannot be quoted inside a comment or backticks")
    if _is_exact_number(value):
        return f"({value})" if value.startswith("-") else value
    return "'" + value.replace("'", "''") + "'"


def _is_exact_number(value: str) -> bool:
    """SQLite rounds a longer number to a float, so a long id would match no row, or the wrong one."""
    if not _NUMBER.fullmatch(value):
        return False
    if "." in value:
        return isinstance(exact_float(value), float)
    return len(value) <= 20 and abs(int(value)) < 1 << 63


def _refuse_nul(value: str) -> None:
    if "\0" in value:
        raise ValueError("holds a NUL character, which no command or query can")


def in_pattern(before: str, value: str) -> str:
    """A regular expression that matches just the value."""
    return re.escape(value)


QUOTING: dict[str, Callable[[str, str], str]] = {
    **dict.fromkeys(("command", "ready", "setup"), in_shell),
    **dict.fromkeys(("pattern", "not_pattern"), in_pattern),
    "sql": in_sql,
}
"""By the key that the text stands under. A kind of check may have other `shell_keys`."""
