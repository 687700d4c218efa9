"""Finds what the condition of a hidden test's skip depends on, since the agent must not be able to choose a skip."""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

_CONDITIONAL_SKIPS = ("skipIf", "skipUnless", "skipif", "xfail")
_LOOK_FOR_A_MODULE = ("find_spec", "import_module", "__import__")
_LOOK_FOR_A_FILE = ("exists", "isfile", "isdir", "Path", "glob", "open")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class SkipConditions:
    """The conditional skips of one file of tests."""

    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        self._setters: defaultdict[str, list[ast.AST]] = defaultdict(list)
        """By each of the file's own names, the top-level statements that set it."""
        for statement in tree.body:
            for name, setter in _names_set(statement):
                self._setters[name].append(setter)

    def agents_part(self, test: str, asked: str) -> str:
        """The agent's module or file on which it depends whether this test is skipped, or nothing.

        `test` is the id that the runner reports. What is the agent's shows in `asked`, as a path.
        """
        marks = self._with_setters(self._marks_of(test))
        skips = [node for node in marks if isinstance(node, ast.Call) and _called(node) in _CONDITIONAL_SKIPS]
        for node in self._with_setters(part for skip in skips for part in _condition(skip)):
            for module in _modules_used(node):
                if module not in sys.stdlib_module_names and re.search(
                    rf"(?<![\w.-])(?<!-packages/){re.escape(module)}(?:\.py\b|/)", asked
                ):
                    return module
            path = _text_given_to(node, _LOOK_FOR_A_FILE)
            name = PurePosixPath(path).name
            if name and not path.startswith("/") and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", asked):
                return path
        return ""

    def _marks_of(self, test: str) -> Iterator[ast.AST]:
        """The decorators of the test and of its class, and pytest's marks for the whole file."""
        *owners, function = re.split(r"::|\.", test.partition("[")[0])
        yield from self._setters.get("pytestmark", ())
        scopes = [node for node in self._tree.body if isinstance(node, ast.ClassDef) and node.name in owners]
        for scope in scopes or [self._tree]:
            if isinstance(scope, ast.ClassDef):
                yield from scope.decorator_list
            for node in scope.body:
                if isinstance(node, _FUNCTIONS) and node.name == function:
                    yield from node.decorator_list

    def _with_setters(self, roots: Iterable[ast.AST]) -> list[ast.AST]:
        """Every node of these expressions, and of the statements that set the names which they use, in turn."""
        pending = list(roots)
        followed: set[str] = set()
        nodes: list[ast.AST] = []
        while pending:
            for node in ast.walk(pending.pop()):
                nodes.append(node)
                if isinstance(node, ast.Name) and node.id not in followed:
                    followed.add(node.id)
                    pending += self._setters.get(node.id, ())
        return nodes


def _names_set(statement: ast.stmt) -> Iterator[tuple[str, ast.AST]]:
    """Each name that a statement sets, with what decides its value. In a `try` or an `if`, all of it does."""
    if isinstance(statement, (*_FUNCTIONS, ast.ClassDef)):
        yield statement.name, statement
        return
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id, statement
        elif isinstance(node, ast.alias):
            alone = ast.Import([node]) if isinstance(statement, ast.Import) else statement
            yield node.asname or node.name.partition(".")[0], alone


def _condition(skip: ast.Call) -> list[ast.expr]:
    return [*skip.args[:1], *(keyword.value for keyword in skip.keywords if keyword.arg == "condition")]


def _modules_used(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        names = [node.module or ""]
    else:
        names = [_text_given_to(node, _LOOK_FOR_A_MODULE)]
    return [name.partition(".")[0] for name in names if name]


def _called(call: ast.Call) -> str:
    """The last part of the name of the function that is called."""
    return getattr(call.func, "attr", "") or getattr(call.func, "id", "")


def _text_given_to(node: ast.AST, functions: tuple[str, ...]) -> str:
    """The first argument, where the node calls one of these functions with a literal text."""
    if not (isinstance(node, ast.Call) and _called(node) in functions and node.args):
        return ""
    first = node.args[0]
    return first.value if isinstance(first, ast.Constant) and isinstance(first.value, str) else ""
