"""Finds a file whose name on disk is spelt with other Unicode characters than the task's."""

from __future__ import annotations

import os
import unicodedata

# The guest has only the standard library, so this repeats core/normalise.py. A test holds the two together.
_SPELLINGS = {
    "-": [*range(0x2010, 0x2016), 0x2043, 0x2212, 0xFE58, 0xFE63],
    " ": [0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000],
    "\n": [0x2028, 0x2029],
    "'": [0x2018, 0x2019, 0x2BC],
    '"': [0x201C, 0x201D],
    "~": [0x223C, 0x301C],
    "₩": [0xFFE6],
    "¥": [0xFFE5],
    "£": [0xFFE1],
    "": [0xAD, *range(0x200B, 0x2010), *range(0x202A, 0x202F), 0x2060, *range(0x2066, 0x206A), 0xFEFF],
}
PLAIN_FORMS = {code: plain for plain, codes in _SPELLINGS.items() for code in codes}
PLAIN_FORMS.update({code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)})


def path_on_disk(root: str, name: str) -> str:
    """The path of `name` below `root`. A part that is not there as spelt is looked for in its other spellings.

    Only the names on disk lose their typography:
    a task that asks about a name with an en dash is not shown one with a hyphen.
    """
    path = os.path.join(root, name)
    if os.path.lexists(path):
        return path
    found = "/" if os.path.isabs(name) else root
    for part in filter(None, name.split("/")):
        found = os.path.join(found, _entry(found, part))
    return found if os.path.lexists(found) else path


def _entry(folder: str, part: str) -> str:
    if os.path.lexists(os.path.join(folder, part)):
        return part
    wanted = unicodedata.normalize("NFC", part)
    try:
        entries = sorted(os.listdir(folder))
    except OSError:
        return part
    for entry in entries:
        if wanted in (unicodedata.normalize("NFC", spelt) for spelt in (entry, entry.translate(PLAIN_FORMS))):
            return entry
    return part
