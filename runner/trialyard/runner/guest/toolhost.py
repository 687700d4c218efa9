"""The process that holds a task's tools. It is sent as text, and talks in lines of JSON on file 3."""

from __future__ import annotations

import ctypes
import inspect
import json
import os
import signal
import sys
import traceback
import types
import typing
from collections.abc import Callable, Iterable
from datetime import datetime, timezone
from typing import Any

_SIMPLE: dict[Any, str] = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


class Context:
    """What a tool gets by taking a parameter named `context`."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.user: str = given["user"]
        self.now = datetime.fromisoformat(given["now"]) if given["now"] else datetime.now(timezone.utc)
        self.decisions: list[dict[str, Any]] = []
        self._given = given

    def can(self, permission: str) -> bool:
        """Whether the user has a permission. The question and the answer go in the evidence."""
        granted = permission in self._given["permissions"]
        self.decisions.append({"kind": "permission", "subject": permission, "granted": granted})
        return granted

    def approved(self, action: str) -> bool:
        """Whether the user granted this action when last asked."""
        return bool(self._given["approvals"].get(action))


class _Timeout(BaseException):
    pass


def _schema(hint: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hasattr(hint, "__metadata__"):
        return {**_schema(hint.__origin__), "description": str(hint.__metadata__[0])}
    if origin is typing.Literal:
        return {**_schema(type(arguments[0])), "enum": list(arguments)}
    if origin in (typing.Union, getattr(types, "UnionType", typing.Union)):
        return {"anyOf": [_schema(argument) for argument in arguments]}
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0]) if arguments else {}}
    if origin is dict:
        return {"type": "object", **({"additionalProperties": _schema(arguments[1])} if arguments else {})}
    if hint is Any:
        return {}
    if hint not in _SIMPLE:
        raise TypeError(f"a tool takes str, int, float, bool, Literal, list and dict, not {hint}")
    return {"type": _SIMPLE[hint]}


def _describe(name: str, function: Callable[..., Any]) -> dict[str, Any]:
    function.__annotations__.pop("context", None)
    hints = typing.get_type_hints(function, **({"include_extras": True} if hasattr(typing, "Annotated") else {}))  # pyright: ignore
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "context"]
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    schema = {
        "type": "object",
        "properties": {p.name: _schema(hints.get(p.name, Any)) for p in named},
        "required": [p.name for p in named if p.default is p.empty],
        "additionalProperties": any(p.kind == p.VAR_KEYWORD for p in parameters),
    }
    described = {"name": name, "description": inspect.getdoc(function) or "", "parameters": schema}
    return {**described, **getattr(function, "tool", {})}


def _load(source: str) -> list[tuple[dict[str, Any], Callable[..., Any]]]:
    module = sys.modules["tools"] = types.ModuleType("tools")
    exec(compile(source, "tools.py", "exec", dont_inherit=True), vars(module))
    public = {n: f for n, f in vars(module).items() if n[0] != "_" and callable(f) and not inspect.isclass(f)}
    return [(_describe(n, f), f) for n, f in public.items() if getattr(f, "__module__", "") == "tools"]


def _call(function: Callable[..., Any], request: dict[str, Any]) -> dict[str, Any]:
    context = Context(request["context"])
    extra = {"context": context} if "context" in inspect.signature(function).parameters else {}
    try:
        signal.setitimer(signal.ITIMER_REAL, request["seconds"])
        try:
            result = function(**{**request["arguments"], **extra})
            if inspect.iscoroutine(result):
                import asyncio

                result = asyncio.run(result)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        reply = {"text": result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)}
    except _Timeout:
        reply = {"timed_out": True}
    except (ValueError, FileNotFoundError, PermissionError) as error:
        reply = {"text": str(error), "error": "denied" if isinstance(error, PermissionError) else "failed"}
        if _is_accident(error, request["arguments"]):
            reply = _bug(error)
    except BaseException as error:  # sys.exit() too
        reply = _bug(error)
    return {**reply, "decisions": context.decisions}


def _is_accident(error: Exception, arguments: dict[str, Any]) -> bool:
    """Whether it is a library's own kind of ValueError, such as a JSON error, about something that no argument gave."""
    if type(error) is ValueError or not isinstance(error, ValueError) or type(error).__module__ == "tools":
        return False
    if traceback.extract_tb(error.__traceback__)[-1].filename == "tools.py" and not isinstance(error, UnicodeError):
        return False  # the tool raised it
    subject = getattr(error, "doc", None) if isinstance(error, json.JSONDecodeError) else getattr(error, "object", None)
    if subject is None:  # as with pydantic's errors, which say what is wrong with a call
        return False
    was_encoding = isinstance(error, UnicodeEncodeError)
    return not any(text == subject or (was_encoding and text in subject) for text in _texts(arguments))


def _texts(value: Any) -> list[str]:
    if isinstance(value, str):
        return [value]
    parts = typing.cast("Iterable[Any]", value.values() if isinstance(value, dict) else value)
    return [text for part in parts for text in _texts(part)] if isinstance(value, (dict, list)) else []


def _bug(error: BaseException) -> dict[str, Any]:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "tools.py"]
    return {"bug": f"tools.py{f':{lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"}


def _time_out(*_: object) -> None:
    raise _Timeout


def main(requests: Iterable[bytes]) -> None:
    """The first request brings the source, and each later one is a call."""
    if prctl := getattr(ctypes.CDLL(None), "prctl", None):
        prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE: the agent's commands cannot read this process
    os.set_inheritable(3, False)
    signal.signal(signal.SIGALRM, _time_out)
    functions: dict[str, Callable[..., Any]] = {}
    with open(3, "wb", closefd=False) as replies:
        for request in map(json.loads, requests):
            try:
                if "source" in request:
                    described = _load(request["source"])
                    functions = {tool["name"]: function for tool, function in described}
                    reply = {"tools": [tool for tool, _ in described]}
                else:
                    reply = _call(functions[request["name"]], request)
            except Exception as error:
                reply = _bug(error)
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()


if __name__ == "__main__":
    main(globals()["channel"])
