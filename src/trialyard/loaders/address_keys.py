"""Finds a key that was typed into an address, where no name says that it is one."""

import re
from itertools import pairwise
from urllib.parse import parse_qsl, unquote

from trialyard.core.errors import InputError
from trialyard.core.secret_shapes import KEY
from trialyard.core.variables import REFERENCE

_UNBROKEN = re.compile(r"[A-Za-z0-9]{20,}")
_HEXADECIMAL = re.compile(r"[0-9a-f]+|[0-9A-F]+")
_NAMES_AN_ID = re.compile(r"v\d+|(?!keys|tokens|secrets|(?:web)?hooks)[a-z]{3,}s|.*id|account|project|tenant", re.I)
"""What stands before a public id in hexadecimal, as in `/accounts/ID`, `/v1/ID` and `?project_id=ID`."""


def refuse_key_in_address(address: str, owner: str) -> None:
    """Raises InputError where a part of the path, or a value in the query, is a key."""
    base, _, query = REFERENCE.sub(r"\3", address).partition("?")
    host, *parts = base.partition("://")[2].split("/")
    places = [(f"path, after '{before}/',", before, unquote(part)) for before, part in pairwise([host, *parts])]
    places += [(f"'{name}'", name, value) for name, value in parse_qsl(query)]
    for place, before, value in places:
        is_an_id = _NAMES_AN_ID.fullmatch(before) and _HEXADECIMAL.fullmatch(value)
        if is_made_up(value) and not is_an_id:
            raise InputError(
                f"{owner}: the address's {place} holds a key, which would be stored with the run. "
                "Put the key in a variable, and write ${VARIABLE} in its place"
            )


def is_made_up(text: str) -> bool:
    """Whether it has a known key's shape, or a long stretch that is random rather than words or a number."""
    return bool(KEY.search(text.removeprefix("bot"))) or any(map(_is_random, _UNBROKEN.findall(text)))


def _is_random(stretch: str) -> bool:
    """Names such as `CustomerSupportAgentV2` are mostly words; a key keeps changing between digits and cases."""
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+", stretch)
    in_words = sum(len(piece) for piece in pieces if re.fullmatch(r"[A-Z][a-z]{3,}", piece))
    return len(pieces) >= 4 and in_words < len(stretch) / 2
