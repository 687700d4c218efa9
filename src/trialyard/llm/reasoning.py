"""Takes a model's thinking out of its text, where a server with no reasoning parser left it in."""

import re
from typing import NamedTuple

_TAG = re.compile(r"<(/?)(?:seed:)?(?:think|thinking|thought)>|\[(/?)THINK\]")


class Spoken(NamedTuple):
    """What a model said, and what it thought."""

    text: str
    reasoning: str


def split_reasoning(content: str, reasoning: str = "") -> Spoken:
    """`content` without its thinking, which is added to `reasoning`.

    A closing tag with no opening one ends thinking that the chat template began. An opening tag that is never closed
    begins thinking only at the start of a line, since elsewhere the text is speaking of the tag.
    """
    said: list[str] = []
    thought = [reasoning]
    opening: re.Match[str] | None = None
    position = 0
    for tag in _TAG.finditer(content):
        closes = bool(tag[1] or tag[2])
        if not closes:
            opening = opening or tag
            continue
        if opening:
            said.append(content[position : opening.start()])
            thought.append(content[opening.end() : tag.start()])
        else:
            thought += [*said, content[position : tag.start()]]
            said = []
        opening, position = None, tag.end()
    if opening and not content[position : opening.start()].rpartition("\n")[2].strip():
        said.append(content[position : opening.start()])
        thought.append(content[opening.end() :])
    else:
        said.append(content[position:])
    if len(thought) == 1:
        return Spoken(content, reasoning)
    return Spoken("".join(said).strip(), "\n".join(part.strip() for part in thought if part.strip()))
