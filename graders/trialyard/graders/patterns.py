"""Regular expressions that are compiled on first use.

The readers of prose have over a hundred, and a command that only opens a run imports them all.
"""

import re
from functools import cached_property
from typing import cast


class _LatePattern:
    def __init__(self, source: str, flags: int) -> None:
        self._source = source
        self._flags = flags

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self._source, self._flags)

    def __getattr__(self, name: str) -> object:
        attribute = getattr(self._compiled, name)
        setattr(self, name, attribute)
        return attribute


def late_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """What `re.compile` gives, at no cost until one of its methods is called."""
    return cast(re.Pattern[str], _LatePattern(source, flags))
