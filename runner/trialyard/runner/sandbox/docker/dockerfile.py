"""Swaps the images that a Dockerfile starts from. The text is rewritten, since only some builders can be told to."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

_FROM = re.compile(r"(?i)\s*FROM\s+(?:--\S+\s+)*(?P<base>[^\s\\-][^\s\\]*)(?:\s+AS\s+(?P<stage>\S+))?\s*")
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?["']?([A-Za-z_]\w*)""")


class Rewritten(NamedTuple):
    """A Dockerfile's new text, and the images that it names as bases."""

    text: str
    bases: list[str]


def with_bases(dockerfile: str, stand_in: Callable[[str], str]) -> Rewritten:
    """Gives each base its stand-in. A stage, or a name with a variable in it, is left as it is."""
    lines = dockerfile.split("\n")
    stages = {"scratch"}
    bases: list[str] = []
    for number in _instruction_starts(lines):
        line = lines[number]
        found = _FROM.fullmatch(line)
        if not found:
            continue
        if found["base"].lower() not in stages and "$" not in found["base"]:
            bases.append(stand_in(found["base"]))
            lines[number] = line[: found.start("base")] + bases[-1] + line[found.end("base") :]
        if found["stage"]:
            stages.add(found["stage"].lower())
    return Rewritten("\n".join(lines), bases)


def _instruction_starts(lines: Sequence[str]) -> Iterator[int]:
    """The numbers of the lines that begin an instruction. A script within one may have a line that says `FROM`."""
    is_continued = False
    awaited: list[str] = []
    for number, line in enumerate(map(str.strip, lines)):
        if awaited and not is_continued:
            if line == awaited[0]:
                del awaited[0]
        elif line and not line.startswith("#"):
            if not is_continued:
                yield number
            awaited += _HERE_DOCUMENT.findall(line)
            is_continued = line.endswith("\\")
