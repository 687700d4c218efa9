"""Reads an agent's file, and finds the other files that the agent is made of."""

import ast
import os
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from pydantic import TypeAdapter

from trialyard.core.agent import AGENT_KINDS, Agent, CommandAgent, ModelAgent, PythonAgent
from trialyard.core.base import nearest
from trialyard.core.errors import InputError
from trialyard.core.variables import substitute
from trialyard.loaders.agent_variables import fill_variables, refuse_typed_keys
from trialyard.loaders.matrix import expanded
from trialyard.loaders.task_folder import parse_python
from trialyard.loaders.yaml import Document

_KIND_BY_KEY = {"function": "python", "url": "http", "command": "command"}


def read_agent_files(path: Path) -> list[Agent]:
    """The agents in `path`: one, or one for each combination of its `matrix`."""
    return [_agent(document, suffix) for suffix, document in expanded(Document.read(path))]


def read_agent_file(path: Path) -> Agent:
    """The one agent in `path`."""
    spec, *others = read_agent_files(path)
    if others:
        raise InputError(f"{path}: its `matrix` makes {len(others) + 1} agents, and one is wanted here")
    return spec


def _agent(document: Document, suffix: str) -> Agent:
    path = document.path
    fill_variables(document)
    data = cast(dict[str, object], document.data if isinstance(document.data, dict) else {})  # pyright: ignore[reportUnknownMemberType]
    implied = next((kind for key, kind in _KIND_BY_KEY.items() if key in data and "model" not in data), "openai")
    kind = data["kind"] = str(data.get("kind") or implied).strip().lower()
    if kind not in AGENT_KINDS:
        raise InputError(f"{path}:{document.lines['kind',]}: unknown kind '{kind}'; {nearest(kind, AGENT_KINDS)}")
    spec = document.to(TypeAdapter[Agent](AGENT_KINDS[kind]))
    spec = spec.model_copy(update={"name": (spec.name.strip() or path.stem) + substitute(suffix, unset_is_text=True)})
    try:
        refuse_typed_keys(spec)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return spec


def agent_files(spec: Agent, base: Path) -> tuple[Agent, dict[str, Path]]:
    """The agent as it runs from its archive, and that archive's files by name. Its paths start from `base`."""
    refuse_typed_keys(spec)
    if isinstance(spec, ModelAgent):
        skills = {f"{number:03}": _text_file(base / skill, spec) for number, skill in enumerate(spec.skills)}
        return _with_system_text(spec, base), skills
    if isinstance(spec, PythonAgent):
        return _python_files(spec, base)
    if isinstance(spec, CommandAgent) and spec.files:
        if not os.path.isdir(base / spec.files):
            raise InputError(f"agent '{spec.name}': `files` names {base / spec.files}, which is not a folder")
        return spec, {"": base / spec.files}
    return spec, {}


def _with_system_text(spec: ModelAgent, base: Path) -> ModelAgent:
    if spec.system and spec.system_file:
        raise InputError(f"agent '{spec.name}': give `system` or `system_file`, not both")
    named = spec.system.strip()
    if named and os.path.isfile(base / os.path.expanduser(named)):
        raise InputError(
            f"agent '{spec.name}': `system` is the prompt itself, and '{named}' is a file. Write `system_file: {named}`"
        )
    if not spec.system_file:
        return spec
    system = _text_file(base / os.path.expanduser(spec.system_file), spec).read_text("utf-8-sig").strip()
    return spec.model_copy(update={"system": system, "system_file": ""})


def _text_file(path: Path, spec: Agent) -> Path:
    try:
        path.read_text("utf-8")
    except OSError as error:
        raise InputError(f"agent '{spec.name}': {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"agent '{spec.name}': {path} is not UTF-8 text") from None
    return path


def _python_files(spec: PythonAgent, base: Path) -> tuple[Agent, dict[str, Path]]:
    target, _, function = spec.function.rpartition(":")
    root = Path(os.path.abspath(base))
    if target.endswith(".py"):
        file = Path(os.path.abspath(base / target))
        root, waiting = file.parent, [file]
        spec = spec.model_copy(update={"function": f"{file.name}:{function}"})
    else:
        waiting = list(_modules(root, target))
    found: set[Path] = set()
    while waiting:
        if (file := waiting.pop()) not in found and file.is_relative_to(root):
            found.add(file)
            waiting += _imported(file, root)
    for name in spec.include:
        path = Path(os.path.abspath(base / name))
        if not os.path.exists(path) or not path.is_relative_to(root):
            raise InputError(f"agent '{spec.name}': `include` names {path}, which is not a file or folder in {root}")
        inside = (p for p in path.rglob("*") if p.is_file() and not _left_out(p.relative_to(path)))
        found.update(inside if path.is_dir() else [path])
    return spec, {file.relative_to(root).as_posix(): file.resolve() for file in sorted(found)}


def _left_out(path: Path) -> bool:
    """Hidden files hold keys, environments and stores, none of which belong in a run."""
    return any(part.startswith(".") or part == "__pycache__" for part in path.parts)


def _imported(file: Path, root: Path) -> Iterator[Path]:
    """The standard library's modulefinder would do, but it crashes on a package that has no `__init__.py`."""
    for node in ast.walk(parse_python(file)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _modules(root, alias.name)
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[min(node.level, len(file.parents)) - 1] if node.level else root
            for alias in node.names:
                yield from _modules(start, f"{node.module or ''}.{alias.name}")


def _modules(folder: Path, dotted: str) -> Iterator[Path]:
    for part in filter(None, dotted.split(".")):
        yield from filter(os.path.isfile, (folder / f"{part}.py", folder / part / "__init__.py"))
        folder /= part
