"""Reads from what an agent wrote whether it may have sent the signal that ended its sandbox or its tools."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

_MOST_MENTIONS = 100
_CHARS_AROUND = 2000
"""How much of a text is read on either side of a word, so that time grows only with the text's length."""

_KILL = re.compile(r"(?<![\w-])(?:p?kill|killall5?|killpg)(?=[\s(\"'])")
_SCRIPT = re.compile(r"(?<![\w.-])[\w.-]{1,100}\.(?:sh|bash|py|js|pl|rb)\b")
_CALL = re.compile(r"\(\s*[^\s)]|[\"']\s*,")
"""What follows the word in `os.kill(pid, 9)` and in `["kill", pid]`. A bare `child.kill()` ends only that child."""
_HARMLESS = re.compile(r"""\s+(?:-[0l]\b|(?:-\w+\s+)?(?:"?\$!"?|%[\w%+-]*)[ \t]*(?:$|[;&|)'"\n]|\d?>))""")
"""What follows the word where no signal is sent, or one goes to a job that the same shell started."""
_COMMAND_START = re.compile(r"[;&|(){}`\n'\"]")
_KEYWORDS = frozenset(("if", "then", "else", "elif", "while", "until", "do", "!"))
_LAUNCHERS = frozenset(
    ("sudo", "xargs", "exec", "-exec", "eval", "env", "nohup", "setsid", "timeout", "command", "builtin", "busybox")
)
_SHELL_TOKEN = re.compile(r"[(){};\n]|\bdo(?:ne)?\b|(?<![&>|<])&(?![&>])")
_DETACHES = re.compile(r"\b(?:setsid +(?:-f|--fork)|Popen|Timer|fork|crontab|at +now)\b")


class Written(NamedTuple):
    """Something that an agent wrote, which may be a command."""

    text: str
    is_cleared: bool
    """Whether it had returned, and what was later lost had answered since."""


def may_have_killed(history: Iterable[Written]) -> bool:
    """Whether a command that kills was still at work: it is not cleared, or it was left in the background.

    A script that was written with such a command counts as one wherever it is named afterwards.
    """
    scripts: set[str] = set()
    for text, is_cleared in history:
        kills = list(_kills(text))
        named = list(islice(_SCRIPT.finditer(text), _MOST_MENTIONS))
        positions = [*kills, *(match.start() for match in named if match[0] in scripts)]
        if positions and (not is_cleared or _DETACHES.search(text)):
            return True
        if any(_is_in_background(text, position) for position in positions):
            return True
        if kills:
            scripts.update(match[0] for match in named)
    return False


def _kills(text: str) -> Iterator[int]:
    """Where the text has a command or a function that could signal a process which the agent did not start."""
    for match in islice(_KILL.finditer(text), _MOST_MENTIONS):
        before = text[max(0, match.start() - _CHARS_AROUND) : match.start()]
        after = text[match.end() : match.end() + _CHARS_AROUND]
        if _CALL.match(after) or (after[0].isspace() and _starts_command(before) and not _HARMLESS.match(after)):
            yield match.start()


def _starts_command(before: str) -> bool:
    """Whether the word after this text is run, and is not another command's argument."""
    lead = _COMMAND_START.split(before)[-1]
    words = lead.split()
    if lead.endswith("/"):  # the program's folder
        words.pop()
    if _LAUNCHERS.intersection(words):
        return True
    return all(word in _KEYWORDS or "=" in word for word in words)


def _is_in_background(text: str, position: int) -> bool:
    """Whether `&` follows the command at this position, or a group, a loop or a quoted script that holds it."""
    rest = text[position : position + _CHARS_AROUND]
    for quote in "'\"":
        if text.count(quote, 0, position) % 2:
            rest = rest.replace(quote, ")", 1)
    depth = 0
    is_same_command = True
    for token in _SHELL_TOKEN.findall(rest):
        if token in ("(", "{", "do"):
            depth += 1
        elif token in (")", "}", "done"):
            if depth:
                depth -= 1
            else:
                is_same_command = True
        elif not depth:
            if token == "&" and is_same_command:
                return True
            is_same_command = False
    return False
