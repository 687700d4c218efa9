"""Which systems can run trials. Any can read their results."""

import sys

from trialyard.core.errors import InputError


def require_posix() -> None:
    """Raises InputError on Windows."""
    if sys.platform == "win32":
        raise InputError("running trials needs Linux or macOS, so on Windows install Trialyard inside WSL")
