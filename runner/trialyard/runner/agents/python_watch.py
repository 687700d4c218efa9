"""Notices, in a Python agent's process, that an agent which ignores the task's tools acts by means of its own."""

import dis
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

_ACTS = frozenset(
    {"socket.connect", "sqlite3.connect", "subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"}
    | {"os.remove", "os.rename", "os.rmdir"}
)


def ignores_tools(function: Callable[..., Any]) -> bool:
    """Whether the function's code never reads its second parameter. Where that is unclear, it is taken to."""
    function = inspect.unwrap(function)
    if not inspect.isfunction(function) or function.__code__.co_argcount < 2:
        return False
    code = function.__code__
    name = code.co_varnames[1]
    if name in code.co_cellvars or "locals" in code.co_names:
        return False
    for step in dis.get_instructions(code):
        names: tuple[object, ...] = step.argval if isinstance(step.argval, tuple) else (step.argval,)  # pyright: ignore[reportUnknownVariableType, reportUnknownMemberType]
        if "LOAD_FAST" in step.opname and name in names:
            return False
    return True


def on_first_act(tell: Callable[[], None]) -> None:
    """Calls `tell` once, when this process first opens a connection, starts a program or changes a file."""
    told = False

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        nonlocal told
        if told or not (event in _ACTS or (event == "open" and _is_write(arguments))):
            return
        if "__pycache__" not in str(arguments[:1]):  # an import's own doing
            told = True
            tell()

    sys.addaudithook(hook)


def _is_write(arguments: tuple[Any, ...]) -> bool:
    path, _, flags = arguments
    return not isinstance(path, int) and bool(flags & (os.O_WRONLY | os.O_RDWR))
