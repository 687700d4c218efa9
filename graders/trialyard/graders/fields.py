"""Reads a labelled line, such as `**Result:** 315 million won`."""

import re

from trialyard.core.normalise import normalise

_EMPHASIS = re.compile(r"\*{2,3}|`+|(?<![^\W_])[*_]+(?=\S)|(?<=\S)[*_]+(?![^\W_])|</?(?:b|i|em|strong|code)>")
_STRUCK_OUT = re.compile(r"~~[^~\n]{1,200}~~")
_LINE_START = r"^[^\w\n]{0,12}+(?:[0-9]{1,2}[.)] +[^\w\n]{0,4})?"
_QUALIFIER = r"(?:(?:final|overall|corrected|updated|revised|최종) ?)?"
_NEXT_FIELD = re.compile(r"[.,;|/] +[A-Z][A-Z_ ]{1,30}:")
_REMARK = re.compile(r" ?\(| - |[,;.] ")
_DOUBT = re.compile(
    r"(?i)\b(?:or|maybe|perhaps|possibly|probably|partly|partial|partially|mostly|almost|not really|unless|i think)\b"
    r"|\?|또는|혹은|아니면|아마|일부"
)
_DECORATION = re.compile(r"^[^\w$₩€£¥(+<>?-]+|(?<![^\w%)+?])[^\w%)+?]+$")


def read_field(text: str, label: str) -> str | None:
    """What follows the label on the last line that has it, less its Markdown, or None where no line has.

    The label starts a line or a sentence, or fills a table's first cell, in any letter case. Where nothing follows
    it, as after a heading, the value is the next line.
    """
    name = _QUALIFIER + "[ _-]?".join(map(re.escape, re.split(r"[\s_-]+", normalise(label).strip(" :"))))
    labelled = re.compile(
        rf"{_LINE_START}{name}[\"'\]]? *(?:[:=|]|- |→)|(?<=[.!?;:,|/-]) +{name}[\"']? *:|^[ #]*+{name} *$",
        re.IGNORECASE,
    )
    lines = [_EMPHASIS.sub("", _STRUCK_OUT.sub("", line)) for line in normalise(text).splitlines()]
    lines = [line for line in lines if line.strip()]
    for index in reversed(range(len(lines))):
        following = lines[index + 1] if index + 1 < len(lines) else ""
        found = list(labelled.finditer(lines[index]))
        if found and not _is_table_rule(following, lines[index]):
            value = lines[index][found[-1].end() :].strip(" |\t") or following
            return _NEXT_FIELD.split(value, maxsplit=1)[0].strip(" |\t")
    return None


def _is_table_rule(following: str, line: str) -> bool:
    """The line is a table's header, whose cells name columns."""
    return "|" in line and "|" in following and not following.strip("|-: ")


def bare_value(value: str) -> str:
    """A field's value without quotes, emoji, a full stop or letter case."""
    return _DECORATION.sub("", value).casefold()


def readings(value: str) -> set[str]:
    """The values that a field may be taken to give: all of it, and what comes before a remark that casts no doubt."""
    remark = _REMARK.search(value)
    if remark and not _DOUBT.search(value, remark.start()):
        return {bare_value(value), bare_value(value[: remark.start()])}
    return {bare_value(value)}
