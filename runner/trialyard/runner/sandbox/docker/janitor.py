"""Removes a worker's containers and networks once the worker is gone, however it died.

It runs as a program, `janitor.py ENGINE LABEL`, and waits for the end of its standard input, which the worker holds.
"""

import os
import subprocess
import sys
import time

NOTHING_LEFT = b"nothing is left"
"""What a worker that has removed everything itself writes before it closes the input."""

_PATIENCE_SECONDS = 120
_QUIET_PASSES = 3
"""A command that the worker had started may yet make one more container."""
_KINDS = (
    (["ps", "--all"], ["rm", "--force", "--volumes"]),
    (["network", "ls"], ["network", "rm"]),
)


def main(program: str, label: str) -> None:
    """Leaves the worker's tree of processes, so that whatever kills that tree spares it."""
    if os.fork() or sys.stdin.buffer.read() == NOTHING_LEFT:
        return
    deadline = time.monotonic() + _PATIENCE_SECONDS
    quiet_passes = 0
    while quiet_passes < _QUIET_PASSES and time.monotonic() < deadline:
        quiet_passes = quiet_passes + 1 if _clear(program, label) else 0
        time.sleep(1)


def _clear(program: str, label: str) -> bool:
    """Removes what has the label. Says whether the engine answered, and had nothing."""
    was_clear = True
    for listing, removal in _KINDS:
        try:
            command = [program, *listing, "--quiet", "--filter", f"label={label}"]
            found = subprocess.check_output(command, text=True, timeout=_PATIENCE_SECONDS).split()
            if found:
                was_clear = False
                subprocess.run([program, *removal, *found], timeout=_PATIENCE_SECONDS)
        except subprocess.SubprocessError:
            was_clear = False
    return was_clear


if __name__ == "__main__":
    main(*sys.argv[1:])
