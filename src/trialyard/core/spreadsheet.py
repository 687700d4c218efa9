"""Reads a number as a spreadsheet shows it, and so saves it in a CSV."""

import re
from decimal import Decimal

_AMOUNT = r"[$₩€£¥]? ?(?P<digits>(?:[1-9][0-9]{0,2}(?:,[0-9]{3}){1,30}|[1-9][0-9]{0,90}|0)(?:\.[0-9]{1,90})?)"
_SIGNED = re.compile(rf"(?P<minus>-)?{_AMOUNT}")
_IN_BRACKETS = re.compile(rf"[$₩€£¥]? ?\({_AMOUNT}\)")


def formatted_number(text: str) -> Decimal | None:
    """The number in `1,200`, `$1,200.50` or an accountant's `(3.25)`, which is negative. None for any other text."""
    text = text.strip()
    negative = _IN_BRACKETS.fullmatch(text)
    found = negative or _SIGNED.fullmatch(text)
    if not found or text.removeprefix("-").replace(".", "").isdecimal():
        return None
    number = Decimal(found["digits"].replace(",", ""))
    return number.copy_negate() if negative or found["minus"] else number
