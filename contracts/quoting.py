"""Writes a value into a command, a query or a pattern so that it stays a value.

Each function takes the text that comes before the value, and raises ValueError where no quoting is safe.
"""

import re
import shlex
from collections.abc import Callable

_PLAIN = re.compile(r"[\w.]+(-[\w.]+)*")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_SHELL_CODE = re.compile(r"""\\.?|'[^']*'?|(?<![^\s;&|(])#[^\n]*|\$\(\(|\$\{\w+\}|\$[{'(]|\$\Z|<<|["`()]""", re.DOTALL)
_SHELL_STRING = re.compile(r"""\\.?|\$\(\(|\$\{\w+\}|\$[{(]|\$\Z|["`]""", re.DOTALL)
_SQL_CLOSED = re.compile(r"""(?:'[^']*'|"[^"]*"|--[^\n]*\n|/\*.*?\*/|(?!--|/\*)[^'"`])*+""", re.DOTALL)


def _open_shell_quote(before: str) -> str | None:
    """The quote that is open at the end of `before`, if any. None where the shell's rules are not those of a word."""
    stack, position = [""], 0
    while token := (_SHELL_STRING if stack[-1] else _SHELL_CODE).search(before, position):
        text, position = token[0], token.end()
        if text in ("`", "<<", "$((", "${", "$'", "$", "\\") or (text[0] == "#" and position == len(before)):
            return None
        if text[0] == "'" and text.count("'") == 1:
            return "'"
        if text == (stack[-1] or ")") and len(stack) > 1:
            stack.pop()
        elif text in ('"', "(", "$("):
            stack.append(text.strip("$("))
    return stack[-1]


def in_shell(before: str, value: str) -> str:
    """One word's worth of text, whether or not it stands inside quotes."""
    if _PLAIN.fullmatch(value) and not re.search(r"\$\w*\Z", before):
        return value
    quote = _open_shell_quote(before)
    if quote is None:
        raise ValueError("cannot be quoted after a here-document, backticks or arithmetic; set a variable to it first")
    quoted = shlex.quote(value)
    return f"{quote}{quoted if quoted != value else repr(value)}{quote}"


def in_sql(before: str, value: str) -> str:
    """Part of the open literal or name, else a literal of its own."""
    quote = _SQL_CLOSED.sub("", before, count=1)[:1]
    if quote in ("'", '"'):
        return value.replace(quote, quote * 2)
    if quote:
        raise ValueError("cannot be quoted inside a comment or backticks")
    if _NUMBER.fullmatch(value):
        return f"({value})" if value.startswith("-") else value
    return "'" + value.replace("'", "''") + "'"


def in_pattern(before: str, value: str) -> str:
    """A regular expression that matches just the value."""
    return re.escape(value)


QUOTING: dict[str, Callable[[str, str], str]] = {
    **dict.fromkeys(("command", "oracle", "ready", "setup"), in_shell),
    **dict.fromkeys(("pattern", "not_pattern"), in_pattern),
    "sql": in_sql,
}
"""By the key that the text stands under."""
