"""Reads the hidden files that a check runs, to confirm an error that its output reports."""

import ast
import builtins
import re
import unittest
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

MAX_SOURCE_BYTES = 1 << 20

_UNDEFINED = re.compile(r"NameError: name '(\w+)' is not defined")
_NO_ASSERTION = re.compile(r"object has no attribute '(assert\w+)'")
_SETS_NAMES_UNSEEN = re.compile(r"import \*|\b(?:exec|globals)\(")


class HiddenFile:
    """One text file of `checks/`."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text

    @cached_property
    def _parsed(self) -> ast.Module | SyntaxError:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.text if self.name.endswith(".py") else "")
        except SyntaxError as error:
            return error
        except (ValueError, RecursionError):
            return ast.Module([], [])

    def imports(self, module: str) -> bool:
        """Whether it imports the module, other than in a `try` that could do without."""
        return isinstance(self._parsed, ast.Module) and module in _required_modules(self._parsed)

    def error_in(self, output: str) -> str:
        """The mistake in this file that `output` reports, if the file really has it."""
        if isinstance(self._parsed, SyntaxError):
            reported = re.search(r"(?:Syntax|Indentation|Tab)Error", output) and Path(self.name).name in output
            return f"checks/{self.name}:{self._parsed.lineno} is not valid Python" if reported else ""
        for name in _UNDEFINED.findall(output):
            if not _SETS_NAMES_UNSEEN.search(self.text) and name in _undefined_names(self._parsed):
                return f"checks/{self.name} uses the name '{name}', which it never defines"
        for name in _NO_ASSERTION.findall(output):
            exists = hasattr(unittest.TestCase, name) or f"def {name}(" in self.text
            if f"self.{name}(" in self.text and not exists:
                return f"checks/{self.name} calls {name}, which unittest does not have"
        return ""


def read_hidden_files(folder: Path | None) -> list[HiddenFile]:
    """Every file of the folder. One that is too large to be a script counts as empty."""
    files: list[HiddenFile] = []
    for path in sorted(folder.rglob("*")) if folder else ():
        if folder and path.is_file():
            text = path.read_text("utf-8-sig", "replace") if path.stat().st_size <= MAX_SOURCE_BYTES else ""
            files.append(HiddenFile(path.relative_to(folder).as_posix(), text))
    return files


def reached_from(text: str, files: Iterable[HiddenFile]) -> list[HiddenFile]:
    """The scripts that a command names, those that they name in turn, or all where it is given a folder."""
    scripts = [file for file in files if file.name.endswith((".py", ".sh")) or file.text.startswith("#!")]
    reached: list[HiddenFile] = []
    texts = [text]
    for source in texts:
        for file in scripts:
            if file not in reached and has_word(source, Path(file.name).stem):
                reached.append(file)
                texts.append(file.text)
    if not reached and "CHECKS" in text:
        return scripts
    return reached + [file for file in scripts if reached and file.name.endswith("conftest.py")]


def has_word(text: str, word: str) -> bool:
    """Whether a name is in the text, in any letter case and not as part of a longer name."""
    return bool(re.search(rf"(?<![A-Za-z0-9_]){re.escape(word)}(?![A-Za-z0-9_])", text, re.IGNORECASE))


def _required_modules(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name.partition(".")[0] for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module:
        yield node.module.partition(".")[0]
    elif not isinstance(node, ast.Try):
        for child in ast.iter_child_nodes(node):
            yield from _required_modules(child)


def _undefined_names(tree: ast.Module) -> set[str]:
    used: set[str] = set()
    defined = set(vars(builtins))
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            (used if isinstance(node.ctx, ast.Load) else defined).add(node.id)
        elif isinstance(node, ast.alias):
            defined.add(node.asname or node.name.partition(".")[0])
        else:
            defined.update(str(getattr(node, field, "")) for field in ("name", "arg", "rest"))
    return used - defined
