"""Reads a task's folder: its task.yaml, its scripts, and where the rest of its files are."""

import ast
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import cast

from pydantic import JsonValue, TypeAdapter

from trialyard.core.base import nearest
from trialyard.core.environment import COMPOSED_FIELDS, Environment
from trialyard.core.errors import InputError
from trialyard.core.json import mapping
from trialyard.core.task import BUILT_IN_TOOLS, SOURCE_FIELDS, Script, Task
from trialyard.loaders.cases import Case, read_cases
from trialyard.loaders.task_source import ImageBuild, TaskFiles, TaskSource
from trialyard.loaders.yaml import Document

_SCRIPT_FOLDERS = ("counterexamples", "alternatives")
_YAML = (".yaml", ".yml")
_TASK = TypeAdapter(Task)
_SCRIPT = TypeAdapter(Script)


class TaskFolderSource(TaskSource):
    """Trialyard's own task folders."""

    markers = ("task.yaml", "task.yml")

    def read(self, marker: Path) -> list[TaskFiles]:
        """The folder's task, once for each of its cases."""
        return read_task_folder(marker)


def read_task_folder(file: Path) -> list[TaskFiles]:
    """The task in `file`, once for each of its cases."""
    document = Document.read(file)
    reader = _Reader(document)
    cases = read_cases(document)
    if cases is None:
        return [reader.read(None)]
    found: list[TaskFiles] = []
    for case in cases:
        try:
            found.append(reader.read(case))
        except InputError as error:
            raise InputError(f"{error} (in the case at {case.where})") from None
    return found


def _answer_files(task: Document, scripts: Iterable[Document]) -> tuple[Path, ...]:
    """Those of the task's file, its scripts and its table of cases that really lie outside its folder."""
    folder = task.path.parent
    paths = [task.path, *(script.path for script in scripts)]
    table = mapping(cast(JsonValue, task.data)).get("cases")
    if isinstance(table, str) and os.path.isfile(folder / table):
        paths.append(folder / table)
    return tuple(path.resolve() for path in paths if not path.resolve().is_relative_to(folder.resolve()))


class _Reader:
    """Parses each file once, however many cases there are."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._folder = document.path.parent
        self._name = Path(os.path.abspath(self._folder)).name
        self._scripts = {name: Document.read(path) for name, path in _script_files(self._folder).items()}
        self._answer_files = _answer_files(document, self._scripts.values())
        self._functions: dict[Path | None, list[str]] = {None: []}
        self._composed: dict[str, tuple[Environment, dict[str, ImageBuild]]] = {}

    def read(self, case: Case | None) -> TaskFiles:
        task = (case.fill(self._document) if case else self._document).to(_TASK)
        name = task.id.strip() or self._name
        task = task.model_copy(update={"id": f"{name}/{case.id}" if case else name})
        if ":" in task.id or not task.id.isprintable() or len(task.id) > 200:
            raise self._error(f"'{task.id[:200]}' cannot be an id: use up to 200 characters, none of them ':'", "id")
        files = TaskFiles(
            task=task,
            folder=self._folder,
            scripts={name: self._script(script, task, case) for name, script in self._scripts.items()},
            state=self._path_of(task, "state"),
            tools=self._path_of(task, "tools_file"),
            checks=self._subfolder("checks"),
            services=self._subfolder("services"),
            answer_files=self._answer_files,
        )
        if task.snapshot and (files.state or task.setup):
            raise self._error("`snapshot` stands in for state/ and `setup`; keep one or the other", "snapshot")
        for number, step in enumerate(task.setup):
            if step.script and not os.path.exists(self._folder / step.script):
                raise self._error(f"{self._folder / step.script} does not exist", "setup", number)
        for key in SOURCE_FIELDS:
            if getattr(task, key):
                raise self._error(f"`{key}` is not for task.yaml: such a task is read from its own files", key)
        if not task.environment.mcp:  # whose tools are known only once it runs
            self._check_tools(task, files.tools)
        for key in task.environment.model_fields_set.intersection(COMPOSED_FIELDS):
            if getattr(task.environment, key):
                raise self._error(f"`{key}` is not for task.yaml: name a Compose file as `compose`", "environment", key)
        return self._with_compose(files) if task.environment.compose else files

    def _with_compose(self, files: TaskFiles) -> TaskFiles:
        from trialyard.loaders.compose.environment import with_compose  # few tasks have such a file

        environment = files.task.environment
        file = self._folder / environment.compose
        if not os.path.isfile(file):
            raise self._error(f"compose: there is no file {file}", "environment", "compose")
        key = environment.digest()
        if key not in self._composed:
            self._composed[key] = with_compose(environment, file, self._folder)
        composed, builds = self._composed[key]
        return replace(files, task=files.task.model_copy(update={"environment": composed}), builds=builds)

    def _error(self, cause: str, *location: str | int) -> InputError:
        lines = self._document.lines
        return InputError(f"{self._document.path}:{lines.get(location) or lines.get(location[:1], 1)}: {cause}")

    def _subfolder(self, name: str) -> Path | None:
        return self._folder / name if (self._folder / name).is_dir() else None

    def _path_of(self, task: Task, key: str) -> Path | None:
        path: Path = self._folder / getattr(task, key)
        is_folder = key == "state"
        there = os.path.isdir(path) if is_folder else os.path.isfile(path)
        if not there and key in task.model_fields_set:
            raise self._error(f"{key}: there is no {'folder' if is_folder else 'file'} {path}", key)
        if there and is_folder and self._folder.resolve().is_relative_to(path.resolve()):
            raise self._error("state: this folder holds the task itself, so the agent could read the answers", key)
        return path if there else None

    def _script(self, document: Document, task: Task, case: Case | None) -> Script:
        script = (case.fill(document) if case else document).to(_SCRIPT)
        names = [name for _, name, _ in task.checks("outcome", "constraints", "trajectory")]
        for name in script.fails:
            if name not in names:
                place = f"{document.path}:{document.lines['fails',]}"
                raise InputError(
                    f"{place}: no check that decides the verdict is named '{name}'; {nearest(name, names)}"
                )
        return script

    def _check_tools(self, task: Task, file: Path | None) -> None:
        if file and file not in self._functions:
            self._functions[file] = _public_functions(file)
        known = [*BUILT_IN_TOOLS, *self._functions[file]]
        for name in task.tools:
            if name not in known:
                raise self._error(f"'{name}' is not built in or in {task.tools_file}; {nearest(name, known)}", "tools")
        for number, fault in enumerate(task.environment.faults):
            if fault.tool not in known:
                cause = f"a fault names '{fault.tool}', which is not a tool; {nearest(fault.tool, known)}"
                raise self._error(cause, "environment", "faults", number)


def _script_files(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}

    def add(name: str, path: Path) -> None:
        if path.suffix.lower() not in _YAML or path.name.startswith("."):
            return
        if found.setdefault(name, path) != path:
            raise InputError(f"{found[name]} and {path} are the same script; keep one")

    for entry in sorted(folder.iterdir()):
        plain = entry.stem.lower().replace("-", "").replace("_", "")
        if plain == "reference":
            add(plain, entry)
        elif plain in _SCRIPT_FOLDERS and entry.is_dir():
            for path in sorted(entry.iterdir()):
                add(f"{plain}/{path.stem}", path)
    return found


def parse_python(file: Path) -> ast.Module:
    """The file's syntax tree. Nothing in it is run."""
    try:
        return ast.parse(file.read_bytes(), str(file))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{file}:{getattr(error, 'lineno', 1)}: not valid Python: {error.args[0]}") from None


def _public_functions(file: Path) -> list[str]:
    defined = (n.name for n in ast.walk(parse_python(file)) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef))
    return [name for name in defined if not name.startswith("_")]
