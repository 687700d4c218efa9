"""Notices, in a Python agent's process, that the agent acts by means of its own and not through the task's tools."""

import dis
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

_STARTS_A_PROGRAM = frozenset({"subprocess.Popen", "os.system", "os.posix_spawn", "os.exec"})
_CHANGES_A_FILE = frozenset({"sqlite3.connect", "os.remove", "os.rename", "os.rmdir", "os.truncate", "os.chmod"})
_REACHES_OUT = frozenset({"socket.connect", "os.fork"})
_WATCHED = _STARTS_A_PROGRAM | _CHANGES_A_FILE | _REACHES_OUT | {"open"}
_HOUSEKEEPERS = frozenset({"importlib", "logging", "platform", "distro", "ctypes", "uuid", "multiprocessing"})
"""Packages that write files or start programs for their own ends, as when a model's client asks what system this is."""


def watch(function: Callable[..., Any], folder: str | None, tell: Callable[[], None]) -> None:
    """Calls `tell` once, at the first sign that the agent has tools of its own. Its files are in `folder`, if any."""
    function = inspect.unwrap(function)
    ignores_tools = _ignores_tools(function)
    if ignores_tools and _uses_other_code(function):
        tell()
        return
    package = _package(getattr(function, "__module__", None))
    told = False

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        nonlocal told
        if told or event not in _WATCHED or (event == "open" and not _is_write(arguments)):
            return
        callers = list(_callers(inspect.currentframe()))
        if any(_package(frame.f_globals.get("__name__")) in _HOUSEKEEPERS for frame in callers):
            return
        if ignores_tools or event in _STARTS_A_PROGRAM:
            told = True
        elif event not in _REACHES_OUT:  # a connection is how it reaches its model, and libraries keep caches
            told = _is_agents_own(callers, folder, package)
        if told:
            tell()

    sys.addaudithook(hook)


def _ignores_tools(function: Callable[..., Any]) -> bool:
    """Whether the function's code never reads its second parameter. Where that is unclear, it is taken to read it."""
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


def _uses_other_code(function: Callable[..., Any]) -> bool:
    """Whether the function names anything but constants, errors and the standard library. A tool could be behind it."""
    if function.__code__.co_freevars:
        return True
    for step in _instructions(function.__code__):
        if step.opname == "IMPORT_NAME" and _package(step.argval) not in (*sys.stdlib_module_names, "trialyard"):
            return True
        if step.opname == "LOAD_GLOBAL" and not _is_inert(function.__globals__.get(step.argval)):
            return True
    return False


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_inert(value: object) -> bool:
    if value is None or isinstance(value, str | bytes | int | float):
        return True
    if inspect.isclass(value) and issubclass(value, BaseException):
        return True
    if inspect.ismodule(value):
        return _package(value.__name__) in sys.stdlib_module_names
    is_code = inspect.isroutine(value) or inspect.isclass(value)
    return is_code and _package(getattr(value, "__module__", None)) in sys.stdlib_module_names


def _callers(hook: FrameType | None) -> Iterator[FrameType]:
    """The frames that led to the hook, innermost first."""
    frame = hook.f_back if hook else None
    while frame:
        yield frame
        frame = frame.f_back


def _is_agents_own(callers: list[FrameType], folder: str | None, package: str) -> bool:
    """Whether the nearest caller beyond the standard library is the agent's code, and not a library that it uses."""
    for frame in callers:
        caller = _package(frame.f_globals.get("__name__"))
        if caller == package or (folder and frame.f_code.co_filename.startswith(folder)):
            return True
        if caller not in sys.stdlib_module_names:
            return False
    return True  # the agent gave a thread one of the standard library's functions


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _is_write(arguments: tuple[Any, ...]) -> bool:
    path, _, flags = arguments
    return not isinstance(path, int) and path != os.devnull and bool(flags & (os.O_WRONLY | os.O_RDWR))
