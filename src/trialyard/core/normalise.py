"""The one form in which texts are compared, whatever typography a model or a file system gave them."""

import re
import unicodedata

_FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_SPELLINGS = {
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2043\u2212\ufe58\ufe63",
    " ": "\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
    "\n": "\u2028\u2029",
    "'": "\u2018\u2019\u02bc",
    '"': "\u201c\u201d",
    "~": "\u223c\u301c",
    "₩": "\uffe6",
    "¥": "\uffe5",
    "£": "\uffe1",
    # Soft hyphens, zero-width characters and marks of direction are not seen at all.
    "": "\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff",
}

PLAIN_FORMS: dict[int, str] = _FULL_WIDTH | {
    ord(character): plain for plain, characters in _SPELLINGS.items() for character in characters
}
"""What each typographic character is read as, in the form that `str.translate` takes."""

_TYPOGRAPHIC = re.compile(f"[{''.join(map(chr, PLAIN_FORMS))}]")


def normalise(text: str) -> str:
    """The text in NFC, with plain hyphens, minus signs, spaces, quotes and widths, and nothing invisible.

    This is narrower than NFKC, which would turn 10² into 102.
    """
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text.translate(PLAIN_FORMS))


def is_typographic(text: str) -> bool:
    """Whether the text has a character that `normalise` replaces or removes."""
    return _TYPOGRAPHIC.search(text) is not None
