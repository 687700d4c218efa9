"""The surroundings of hidden commands, made anew each time so that the agent can have prepared nothing there."""

from __future__ import annotations

import os

# `python -m unittest` would otherwise import the agent's own unittest.py. This leaves the workspace importable, last.
_SITECUSTOMIZE = """\
import os, sys
if getattr(sys.flags, "safe_path", False) and getattr(sys, "argv", [""])[0] not in ("-c", "-m", "-", ""):
    sys.path.insert(0, os.path.dirname(os.path.realpath(sys.argv[0])))
sys.path.append(os.getcwd())
"""


def prepare(folder: str, env: dict[str, str]) -> dict[str, str]:
    """Fills a new folder, and returns the environment for hidden commands. Their files go in `checks/` below it."""
    for name in ("checks", "home", "site"):
        os.mkdir(os.path.join(folder, name))
    # pytest looks upward from the tests for its settings and for conftest.py, and stops at the first pytest.ini.
    for name, text in (("site/sitecustomize.py", _SITECUSTOMIZE), ("pytest.ini", "[pytest]\n")):
        with open(os.path.join(folder, name), "x") as file:
            file.write(text)
    return {
        **env,
        "CHECKS": os.path.join(folder, "checks"),
        "HOME": os.path.join(folder, "home"),
        "PYTHONPATH": os.pathsep.join(filter(None, (os.path.join(folder, "site"), env.get("PYTHONPATH")))),
        "PYTHONSAFEPATH": "1",
    }
