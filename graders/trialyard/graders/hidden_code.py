"""Reads the hidden files that a check runs, to confirm an error that its output reports."""

import ast
import builtins
import re
import shutil
import subprocess
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from trialyard.graders.skips import SkipConditions

MAX_SOURCE_BYTES = 1 << 20

_INLINE = "-c.py"
_UNDEFINED = re.compile(r"NameError: name '(\w+)' is not defined")
_NO_ASSERTION = re.compile(r"object has no attribute '(assert\w+)'")
_SETS_NAMES_UNSEEN = re.compile(r"import \*|\b(?:exec|globals)\(")


class HiddenFile:
    """One text file of `checks/`, or Python code that a hidden command holds."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text.replace("\r\n", "\n")
        self.has_windows_line_ends = bool(re.search(r"(?m)^(?:#!|[^#\r\n])[^#\r\n]*\r$", text))
        """A line of code ends in a carriage return, which a shell takes for part of its last word."""
        self._label = "the command's Python" if name == _INLINE else f"checks/{name}"

    def _is_in(self, output: str) -> bool:
        names = ("<string>", "<stdin>") if self.name == _INLINE else (Path(self.name).name,)
        return any(name in output for name in names)

    def reads_beside_itself(self, name: str) -> bool:
        """Whether it looks for a file of this name in `checks/`."""
        return any(name in line and re.search("CHECKS|__file__|HERE", line) for line in self.text.splitlines())

    @cached_property
    def _parsed(self) -> ast.Module | SyntaxError:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.text if self.name.endswith(".py") else "")
        except SyntaxError as error:
            return error
        except (ValueError, RecursionError):
            return ast.Module([], [])

    @cached_property
    def skips(self) -> SkipConditions:
        """The conditional skips of its tests."""
        return SkipConditions(self._parsed if isinstance(self._parsed, ast.Module) else ast.Module([], []))

    def imports(self, module: str) -> bool:
        """Whether it imports the module, other than in a `try` that could do without."""
        return isinstance(self._parsed, ast.Module) and module in _required_modules(self._parsed)

    def error_in(self, output: str) -> str:
        """The mistake in this file that `output` reports, if the file really has it."""
        if self.name.endswith(".sh"):
            reported = re.search(rf"(?i){re.escape(Path(self.name).name)}: .*(?:syntax error|unexpected EOF)", output)
            return f"{self._label} is not valid shell" if reported and not _is_shell(self.text) else ""
        if isinstance(self._parsed, SyntaxError):
            reported = re.search(r"(?:Syntax|Indentation|Tab)Error", output)
            if reported and self._is_in(output):
                return f"{self._label} is not valid Python, at line {self._parsed.lineno}"
            return ""
        for name in _UNDEFINED.findall(output):
            if not _SETS_NAMES_UNSEEN.search(self.text) and name in _undefined_names(self._parsed):
                return f"{self._label} uses the name '{name}', which it never defines"
        for name in _NO_ASSERTION.findall(output):
            exists = _is_in_unittest(name) or f"def {name}(" in self.text
            if f"self.{name}(" in self.text and not exists:
                return f"{self._label} calls {name}, which unittest does not have"
        return ""


def read_hidden_files(folder: Path | None) -> list[HiddenFile]:
    """Every file of the folder. One that is too large to be a script counts as empty."""
    files: list[HiddenFile] = []
    for path in sorted(folder.rglob("*")) if folder else ():
        if folder and path.is_file():
            content = path.read_bytes() if path.stat().st_size <= MAX_SOURCE_BYTES else b""
            files.append(HiddenFile(path.relative_to(folder).as_posix(), content.decode("utf-8-sig", "replace")))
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


def inline_python(command: str) -> list[HiddenFile]:
    """The code that a command gives to Python, after -c or as a here-document, where the shell leaves it as it is."""
    quoted = re.findall(r"""python[\d.]*(?: -[A-Z]+)* -c (?:'([^']*)'|"([^"$`\\]*)")(?=[\s);|&]|$)""", command)
    sources = ["".join(groups) for groups in quoted]
    documents = re.findall(
        r"""python[\d.]*(?: -[A-Z]*)* << ?['"](\w+)['"]\n(.*?)\n\1$""", command, re.DOTALL | re.MULTILINE
    )
    sources += [source for _, source in documents]
    return [HiddenFile(_INLINE, source) for source in sources]


def _is_in_unittest(assertion: str) -> bool:
    import unittest  # late, since reading a plan imports this module

    return hasattr(unittest.TestCase, assertion)


def _is_shell(script: str) -> bool:
    """Whether bash can parse the script, which it does not run. With no bash here, it is taken to be right."""
    bash = shutil.which("bash")
    if not bash:
        return True
    parsed = subprocess.run([bash, "-O", "extglob", "-n"], input=script.encode(), capture_output=True)
    return parsed.returncode == 0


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
