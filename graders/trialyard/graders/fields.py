"""Reads a labelled line, such as `**Result:** 315 million won`."""

import re
from collections.abc import Collection
from typing import NamedTuple

from trialyard.core.normalise import normalise
from trialyard.graders.claims import admits_unfinished, claims_done
from trialyard.graders.numbers import STRUCK_OUT
from trialyard.graders.patterns import late_pattern
from trialyard.graders.stated import is_listed_with_another

_MARKUP = (
    r"`+(?P<code>[^`\n]{1,300})`+"
    r"|\\(?P<escaped>[-_*.#:+!|()\[\]<>~])"
    r"|\[(?P<link>[^\[\]\n]{1,200})\]\([^()\s]{1,500}\)"
    r"|(?P<name>(?<!\w)_{1,2}[^\W_]\w{0,80}\.[A-Za-z]\w*)"  # __init__.py
    r"|\*{2,3}|`+|(?<![^\W_])[*_]++(?=\S)|(?<=\S)[*_]++(?![^\W_])|</?(?:b|i|em|strong|code)>"
)
_LINE_START = r"^[^\w\n]{0,12}+(?:[0-9]{1,2}[.)] +[^\w\n]{0,4})?"
_FINAL = r"(?:final|overall|corrected|updated|revised|최종)"
_NEXT_FIELD = late_pattern(r"[.,;|/] +[A-Z][A-Z_ ]{1,30}:|(?<=\S) [A-Z][A-Z_]{1,30}: ")
_STARTS_WITH_FIELD = late_pattern(r"\W{0,12}[A-Z][A-Z_ ]{1,30}: +\S")
_LIST_ITEM = late_pattern(r" *(?:[-*•+]|[0-9]{1,2}[.)]) +")
_ALTERNATIVE_LINE = late_pattern(r"(?i)\W{0,4}(?:or|또는|혹은|아니면)\b[^\n]{0,40}\Z")
_PLACEHOLDER = late_pattern(r"<([^<>]+)>(?=\W|\Z)")
_MOST_LIST_ITEMS = 20

_REMARK = late_pattern(r" ?\(| - |[,;.!] ")
_DOUBT = late_pattern(
    r"(?i)\b(?:or|maybe|perhaps|possibly|probably|partly|partial|partially|mostly|almost|not really|unless|i think)\b"
    r"|\?|또는|혹은|아니면|아마|일부"
)
_SUCCESS = late_pattern(r"ok|okay|yes|pass|passed|approved|성공")
_SHORT_REMARK_WORDS = 5
# A sign that touches the value is part of it, as in -5, .env, A- and C#.
_DECORATION_BEFORE = late_pattern(r"^(?:(?![./]\w)[^\w$₩€£¥(+<>?❌✗✘-])+")
_VALUE_END = late_pattern(r"(?s).*(?:\w[-#*]?|[%)+?])")


def read_field(text: str, label: str, literals: Collection[str] = ()) -> str | None:
    """What follows the label on the last line that has it, less its Markdown, or None where no line has.

    The label starts a line or a sentence, or fills a table's first cell, in any letter case. Where nothing follows
    it, as after a heading, the value is the next line or the list below. Failing any such line, the label may have a
    remark in brackets, or follow another field on its line. `literals` are texts whose `_` and `*` are no Markdown.
    """
    name = "[ _-]?".join(map(re.escape, re.split(r"[\s_-]+", normalise(label).strip(" :"))))
    final_name = rf"(?:{_FINAL} ?)?{name}(?: \({_FINAL}\))?"
    plain_label = re.compile(
        rf"{_LINE_START}{final_name}[\"'\]]? *(?:[:=|]|- |→)|(?<=[.!?;:,|/-]) +{final_name}[\"']? *:"
        rf"|^[ #]*+{final_name} *$|^ *\[{final_name}\]",
        re.IGNORECASE,
    )
    label_with_remark = re.compile(rf"{_LINE_START}{name} ?\([^()]{{1,40}}\) *[:=|]", re.IGNORECASE)
    label_in_run = re.compile(rf"(?<=\S) +{name.upper()}:")
    lines = _plain_lines(text, literals)
    for pattern in (plain_label, label_with_remark, label_in_run):
        for index in reversed(range(len(lines))):
            line = lines[index]
            found = list(pattern.finditer(line))
            if not found or (pattern is label_in_run and not _STARTS_WITH_FIELD.match(line, 0, found[-1].start())):
                continue
            below = lines[index + 1 : index + 1 + _MOST_LIST_ITEMS]
            if not _is_table_header(line, below):
                return _value(line[found[-1].end() :], below)
    return None


def _plain_lines(text: str, literals: Collection[str]) -> list[str]:
    """The lines that are not blank, without their Markdown."""
    kept = [re.escape(literal) for literal in literals if re.search(r"\A[_*]|[_*]\Z", literal)]
    markup = re.compile(rf"(?P<literal>(?<![_*])(?i:{'|'.join(kept) or '(?!)'})(?![_*]))|{_MARKUP}")

    def content(found: re.Match[str]) -> str:
        return found[found.lastgroup] if found.lastgroup else ""

    lines = (markup.sub(content, STRUCK_OUT.sub("", line)) for line in normalise(text).splitlines())
    return [line for line in lines if line.strip()]


def _is_table_header(line: str, below: list[str]) -> bool:
    following = below[0] if below else ""
    return "|" in line and "|" in following and not following.strip("|-: ")


def _value(rest_of_line: str, below: list[str]) -> str:
    value = rest_of_line.strip(" |\t")
    if not value and below:
        items = _list_items(below)
        value = ", ".join(items) or below[0]
        below = below[max(1, len(items)) :]
    if below and _ALTERNATIVE_LINE.match(below[0]):
        value = f"{value} {below[0].strip()}"
    value = _NEXT_FIELD.split(value, maxsplit=1)[0].strip(" |\t")
    placeholder = _PLACEHOLDER.match(value)
    return placeholder[1] + value[placeholder.end() :] if placeholder else value


def _list_items(lines: list[str]) -> list[str]:
    items: list[str] = []
    for line in lines:
        bullet = _LIST_ITEM.match(line)
        if not bullet:
            break
        items.append(line[bullet.end() :].strip())
    return items


class _Remark(NamedTuple):
    """What follows a field's value, and the mark that sets it off."""

    mark: str
    text: str


def is_field_value(value: str, expected: str) -> bool:
    """Whether a field gives the expected text, alone or with a remark that does not take it back."""
    if _bare(value) == _bare(expected):
        return True
    remark = _remark_after(value, expected)
    if remark is None:
        return False
    is_new_sentence = remark.mark in (".", "!")
    has_doubt = _DOUBT.match(remark.text) if is_new_sentence else _DOUBT.search(remark.text)
    word = _bare(expected)
    has_second_value = is_listed_with_another(f"{word}, {remark.text.casefold().rstrip(')')}", 0, len(word))
    is_short = len(remark.text.split()) <= _SHORT_REMARK_WORDS
    return not (has_doubt or has_second_value or (is_short and _undercuts(remark, expected)))


def field_doubt(value: str, expected: str) -> str:
    """Why a person must say whether a field's remark takes its value back, or an empty text."""
    remark = None if _bare(value) == _bare(expected) else _remark_after(value, expected)
    if remark is None:
        return ""
    if _undercuts(remark, expected):
        return "the remark after the value tells of trouble"
    is_one_word = remark.mark == "," and _bare(remark.text).isalpha()
    if is_one_word and not _is_success(expected) and len(expected.split()) == 1:
        return "what follows the comma may be a second value"
    return ""


def _remark_after(value: str, expected: str) -> _Remark | None:
    for found in _REMARK.finditer(value, 0, len(expected) + 40):
        if _bare(value[: found.start()]) == _bare(expected):
            return _Remark(found[0].strip(), value[found.end() :])
    return None


def _undercuts(remark: _Remark, expected: str) -> bool:
    """Trouble explains `not done`, and contradicts `done`."""
    return _is_success(expected) and admits_unfinished(remark.text)


def _is_success(value: str) -> bool:
    return claims_done(value) or bool(_SUCCESS.fullmatch(_bare(value)))


def _bare(value: str) -> str:
    """A value without quotes, emoji, a full stop or letter case."""
    value = normalise(value)
    up_to_end = _VALUE_END.match(value)
    if not up_to_end:
        return value.strip()
    bare = _DECORATION_BEFORE.sub("", up_to_end[0]).casefold()
    return bare if _has_cross_of_its_own(bare) else bare.lstrip("❌✗✘ ")


def _has_cross_of_its_own(bare: str) -> bool:
    """A cross decorates `not done`, and denies `done`."""
    return bare.startswith(("❌", "✗", "✘")) and claims_done(bare[1:])
