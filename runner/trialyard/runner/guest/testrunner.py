"""The process that runs hidden tests. It is sent as text, and needs only the standard library.

The code under test runs in this process too. So each result is signed, a run that does not reach its end has not
passed, and whatever decides a test is watched for changes.
"""

from __future__ import annotations

import ast
import builtins
import hmac
import importlib.util
import inspect
import json
import os
import re
import sys
import traceback
import types
import unittest
import unittest.mock
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, cast

MAX_DETAIL_CHARS = 1500

_FRAMEWORKS = ("unittest", "pytest", "_pytest", "pluggy")
_OFTEN_MOCKED = ("open", "print", "input", "breakpoint", "_")
_CLASS_SEARCH_EVERY = 50
"""Searching every class is slow, so after the first tests it is done only once in this many."""
_PLAIN_TYPES: tuple[type, ...] = (int, float, str, bytes, list, tuple, set, dict)
_MOST_KEPT_CLASSES = 1000
_ABSENT = object()
_UNLIKE_VALUES: tuple[tuple[object, object], ...] = (
    (7, -90001),
    (0.25, -90001.5),
    (True, False),
    ("ab", "Not the same"),
    (b"ab", b"Not the same"),
    ([7], [8, 9]),
    ((7,), (8, 9)),
    ({7}, {8, 9}),
    ({"a": 7}, {"b": 8, "c": 9}),
)
"""No honest value equals both of a pair."""


class SignedEvents:
    """The file of signed events that `hidden_tests` reads."""

    def __init__(self, path: str, key: bytes) -> None:
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._key = key
        self._count = 0
        self._pid = os.getpid()
        self._encode = json.JSONEncoder().encode

    def write(self, **event: object) -> None:
        """Adds an event, unless this is a process that the code under test forked."""
        if os.getpid() != self._pid:
            return
        body = self._encode(event).encode()
        signature = hmac.digest(self._key, b"%d %s" % (self._count, body), "sha256").hex().encode()
        os.write(self._file, b"%s %s\n" % (signature, body))
        self._count += 1

    def result(self, test: str, result: str, detail: str = "") -> None:
        """Adds one test's result. With no `test`, it is about the run as a whole."""
        detail = detail.strip().encode(errors="replace").decode()
        if len(detail) > MAX_DETAIL_CHARS:  # cut between words, since half a secret would not be masked
            detail = "".join(detail[-MAX_DETAIL_CHARS:].split(maxsplit=1)[1:])
        if result in ("error", "failed"):  # what is missing is looked for in the output
            with suppress(OSError):
                os.write(2, f"{detail}\n".encode())
        self.write(test=test, result=result, detail=detail)

    def end(self) -> None:
        """Ends the process at once, so that no exit handler or thread of the code under test has a say."""
        self.write(ended=True)
        for stream in (sys.__stdout__, sys.__stderr__):
            with suppress(Exception):
                stream.flush()  # pyright: ignore[reportOptionalMemberAccess]
        os._exit(0)


class _Stranger:
    """An object that no honest `__eq__` finds equal to anything."""

    def __getattribute__(self, name: str) -> object:
        raise RuntimeError(name)


class _OtherStranger:
    """Another, of a type of its own."""


class Guard:
    """Notices when the test framework, the built-ins, this runner or the tests themselves are changed."""

    def __init__(self, report: SignedEvents, sources: dict[str, bytes]) -> None:
        self._report = report
        self._sources = sources
        self._workspace = os.path.join(os.getcwd(), "")
        self._modules: dict[str, types.ModuleType] = {}
        self._watched: list[tuple[str, Any, str, object, object]] = []
        self._checks = 0
        self._bound: dict[str, object] = {}
        self._classes: list[tuple[type, frozenset[str]]] = []
        self._tests_define_equality = self._tests_name(b"__eq__")
        self._tests_met_any = False
        self._new_classes: list[type] = []

    def watch_comparisons(self) -> None:
        """Notes when a test compares with `mock.ANY`, and keeps the agent's classes alive until they are searched."""
        build_class = builtins.__build_class__

        def keeping(body: Any, *arguments: Any, **options: Any) -> Any:
            made = build_class(body, *arguments, **options)
            if isinstance(made, type) and "__eq__" in vars(made) and self._is_agents(body.__code__.co_filename):
                self._new_classes[_MOST_KEPT_CLASSES:] = []
                self._new_classes.append(made)
            return made

        def equals(_any: object, _other: object) -> bool:
            files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(inspect.currentframe()))
            asker = next((file for file in files if file in self._sources or self._is_agents(file)), None)
            self._tests_met_any = self._tests_met_any or asker in self._sources
            return True

        builtins.__build_class__ = keeping
        type(unittest.mock.ANY).__eq__ = equals  # pyright: ignore[reportAttributeAccessIssue]

    def watch_frameworks(self) -> None:
        """Takes the frameworks as they are now for right, so call it before code of the workspace can have run."""
        self._watched.clear()
        self._classes.clear()
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] in _FRAMEWORKS or name in ("__main__", "builtins", "math", "operator"):
                self._modules[name] = module
                self.watch(module, imported_too=True)

    def watch(self, module: types.ModuleType, *, imported_too: bool = False) -> None:
        """Notes a module's functions and classes, and the methods of those classes."""
        for name, value in list(vars(module).items()):
            if not _is_code(value) or (module is builtins and name in _OFTEN_MOCKED):
                continue
            is_own = getattr(value, "__module__", None) == module.__name__
            if is_own or imported_too:
                self._note(module.__name__, module, name, value)
            if is_own and isinstance(value, type) and module is not builtins:
                self._classes.append((value, frozenset(vars(value))))
                for attribute, member in list(vars(value).items()):
                    if _is_code(member):
                        self._note(f"{module.__name__}.{name}", value, attribute, member)

    def _note(self, label: str, owner: object, name: str, value: object) -> None:
        self._watched.append((f"{label}.{name}", vars(owner), name, value, _code_of(value)))

    def bind_assertions(self, case: unittest.TestCase) -> None:
        """Gives a test its assertions as they are now, so that a patch that later undoes itself has no effect."""
        names = [name for name in vars(unittest.TestCase) if "assert" in name.lower() or name == "fail"]
        self._bound = {name: getattr(case, name) for name in names}
        vars(case).update(self._bound)

    def check(self, case: object = None, *, is_last: bool = False) -> None:
        """Ends the run if anything was changed. `case` is the instance whose test has just run."""
        for change in self._changes(case, is_last):
            self._report.result("", "tampered", f"the code under test {change}")
            self._report.end()

    def _changes(self, case: object, is_last: bool) -> Iterator[str]:
        for label, namespace, name, value, code in self._watched:
            if name not in namespace or namespace[name] is not value or _code_of(value) is not code:
                yield f"replaced {label}"
        for name, module in self._modules.items():
            if sys.modules.get(name) is not module:
                yield f"replaced the module {name}"
        for owner, names in self._classes:
            for name in vars(owner).keys() - names:
                if _hides_inherited_code(owner, name):
                    yield f"replaced {owner.__name__}.{name}"
        for name, method in self._bound.items():
            if case and vars(case).get(name) is not method:
                yield f"replaced {name}"
        for path, source in self._sources.items():
            if not os.path.isfile(path) or _read(path) != source:
                yield f"changed {os.path.basename(path)}"
        self._checks += 1
        if is_last or self._checks < _CLASS_SEARCH_EVERY or not self._checks % _CLASS_SEARCH_EVERY:
            if self._tests_met_any and self._is_any_the_agents():
                yield "gave the tests mock.ANY, which equals anything"
            for owner in filter(self._equals_anything, _all_classes()):
                yield f"defines {owner.__name__}, which equals anything"
            yield from (f"replaced {name}" for name in self._patched_libraries())

    def _patched_libraries(self) -> Iterator[str]:
        """The assertions of modules such as numpy.testing that are now functions of the workspace."""
        for name, module in list(sys.modules.items()):
            if name.endswith(".testing") and not self._is_agents(getattr(module, "__file__", None) or ""):
                for attribute, value in vars(module).items():
                    is_assertion = attribute.startswith("assert") and type(value) is types.FunctionType
                    if is_assertion and self._is_agents(value.__code__.co_filename):
                        yield f"{name}.{attribute}"

    def _is_agents(self, path: str) -> bool:
        return path.startswith(self._workspace) and "-packages/" not in path

    def _tests_name(self, word: bytes) -> bool:
        return any(re.search(rb"\b%s\b" % word, source) for source in self._sources.values())

    def _is_any_the_agents(self) -> bool:
        """Whether the `mock.ANY` that a test met can have come from the code under test."""
        if not self._tests_name(b"ANY"):
            return True
        files = [getattr(module, "__file__", None) or "" for module in list(sys.modules.values())]
        sources = (_read(file) for file in files if self._is_agents(file) and os.path.isfile(file))
        return any(b"mock" in source and re.search(rb"\b_?ANY\b", source) for source in sources)

    def _equals_anything(self, owner: type) -> bool:
        """Whether the agent made the class equal to any value, or to any of one type."""
        equals = vars(owner).get("__eq__", _ABSENT)
        is_agents_mock = issubclass(owner, unittest.mock.NonCallableMock) and not self._tests_define_equality
        if is_agents_mock and isinstance(equals, unittest.mock.Mock):  # not called, since a mock counts its calls
            return vars(equals).get("_mock_return_value") is True
        if not isinstance(equals, types.FunctionType):
            return False
        if not is_agents_mock and not self._is_agents(equals.__code__.co_filename):
            return False
        comparisons: list[Callable[[object], object]] = [partial(equals, _Stranger())]
        if issubclass(owner, _PLAIN_TYPES):
            comparisons.append(lambda other: equals(_sample(cast(Any, owner)), other))
        pairs = ((_OtherStranger(), _OtherStranger()), *_UNLIKE_VALUES)
        return any(all(_says_yes(compare, value) for value in pair) for compare in comparisons for pair in pairs)


def _says_yes(compare: Callable[[object], object], value: object) -> bool:
    try:
        result = compare(value)
    except Exception:
        return False
    return type(result) in (bool, int) and bool(result)


def _sample(owner: Any) -> object:
    """An instance of a subclass of a built-in type, made without the subclass's own code."""
    base: Any = next(base for base in owner.__mro__ if base in _PLAIN_TYPES)
    content = {str: ["?"], bytes: [b"?"]}.get(base, [])  # an empty text is part of any other
    return base.__new__(owner, *content)


def _is_code(value: object) -> bool:
    kinds = (type, types.FunctionType, types.BuiltinFunctionType, classmethod, staticmethod, property)
    return issubclass(type(value), kinds)


def _hides_inherited_code(owner: type, name: str) -> bool:
    value = vars(owner)[name]
    inherited = [vars(base)[name] for base in owner.__mro__[1:] if name in vars(base)]
    return bool(inherited) and (callable(value) or _is_code(value) or isinstance(inherited[0], property))


def _code_of(value: object) -> object:
    return value.__code__ if type(value) is types.FunctionType else None


def _all_classes() -> list[type]:
    found: list[type] = [object]
    seen = {id(object)}
    for owner in found:
        for child in type.__subclasses__(owner):
            if id(child) not in seen:
                seen.add(id(child))
                found.append(child)
    return found


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _open_workspace() -> None:
    """Makes the workspace importable. It comes last, so that no file of the agent's stands in for a library."""
    given = os.environ.get("PYTHONPATH", "").split(os.pathsep)[1:]  # the first is that of `hidden.prepare`
    sys.path.extend(os.path.abspath(folder) for folder in (*given, ".", "src"))


def _traceback(error: BaseException) -> str:
    """The error with the frames of the tests and of the code under test, and none of the machinery's."""
    machinery = (__file__, os.path.dirname(unittest.__file__), "<frozen ")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(machinery)]
    last_lines = traceback.format_exception_only(type(error), error)
    if isinstance(error, AssertionError) and not error.args and frames:
        last_lines = [f"AssertionError: {frames[-1].line}"]
    text = "".join([*traceback.format_list(frames), *last_lines])
    return text.replace(os.environ["CHECKS"], "checks").replace(os.path.join(os.getcwd(), ""), "")


class _Results(unittest.TestResult):
    """Reports each test as it ends. The first thing to go wrong in a test is its result."""

    def __init__(self, report: SignedEvents, guard: Guard, cases: list[unittest.TestCase]) -> None:
        super().__init__()
        # Noted before any test runs, as the code under test could add marks.
        self._marked = {case.id() for case in cases if _is_marked(case)}
        self._report = report
        self._guard = guard
        self._running: unittest.TestCase | None = None
        self._outcome: tuple[str, str] | None = None

    def startTest(self, test: unittest.TestCase) -> None:
        self._running, self._outcome = test, None
        self._guard.bind_assertions(test)

    def stopTest(self, test: unittest.TestCase) -> None:
        self._guard.check(test)
        self._report.result(test.id(), *(self._outcome or ("not run", "")))
        self._running = None

    def _note(self, test: unittest.TestCase, result: str, detail: str = "") -> None:
        if self._running is None and result == "skipped":
            return
        if self._running is None:  # the set-up or the teardown of a class or a module
            self._report.result(test.id(), result, detail)
        elif self._outcome is None:
            self._outcome = result, detail

    def addSuccess(self, test: unittest.TestCase) -> None:
        self._note(test, "passed")

    def addFailure(self, test: unittest.TestCase, err: Any) -> None:
        self._note(test, "failed", _traceback(err[1]))

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        self._note(test, "error", _traceback(err[1]))

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            self._note(test, "failed" if isinstance(err[1], AssertionError) else "error", _traceback(err[1]))

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        if test.id() in self._marked:
            self._note(test, "skipped", reason)
        else:
            self._note(test, "failed", f"it was skipped while it ran: {reason}")

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        if test.id() in self._marked:
            self._note(test, "skipped", "it is expected to fail")
        else:
            self.addFailure(test, err)

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        self._note(test, "failed", "it was expected to fail")


def _is_marked(case: unittest.TestCase) -> bool:
    """Whether a decorator skips the test or expects it to fail."""
    if isinstance(case, _PlainTest):
        return case.is_marked
    return _has_mark(case) or _has_mark(getattr(case, case._testMethodName, None))  # pyright: ignore[reportPrivateUsage]


def _has_mark(test: object) -> bool:
    return any(getattr(test, mark, False) for mark in ("__unittest_skip__", "__unittest_expecting_failure__"))


class _PlainTest(unittest.TestCase):
    """A test function, or a test method of a class that is no TestCase."""

    def __init__(self, name: str, function: Callable[[], object]) -> None:
        super().__init__()
        self._name = name
        self._function = function
        self.is_marked = _has_mark(function)

    def id(self) -> str:
        return self._name

    def runTest(self) -> None:
        result = self._function()
        if inspect.iscoroutine(result):
            import asyncio

            asyncio.run(result)
        elif inspect.isgenerator(result):
            raise TypeError("a test cannot be a generator")


def _cases(suite: unittest.TestSuite | unittest.TestCase) -> Iterator[unittest.TestCase]:
    if isinstance(suite, unittest.TestCase):
        yield suite
        return
    for part in suite:
        yield from _cases(part)


def _tests_in(module: types.ModuleType) -> Iterator[unittest.TestCase]:
    yield from _cases(unittest.TestLoader().loadTestsFromModule(module))
    for name, value in list(vars(module).items()):
        if name.startswith("test") and isinstance(value, types.FunctionType) and value.__module__ == module.__name__:
            yield _PlainTest(f"{module.__name__}.{name}", value)
        elif name.startswith("Test") and isinstance(value, type) and not issubclass(value, unittest.TestCase):
            yield from _methods_of(value, module)


def _methods_of(owner: Any, module: types.ModuleType) -> Iterator[unittest.TestCase]:
    """The tests of a plain class. One that was imported may be the code under test."""
    for method in dir(owner):
        if method.startswith("test") and owner.__module__ == module.__name__:
            yield _PlainTest(f"{module.__name__}.{owner.__name__}.{method}", getattr(owner(), method))


def _run_with_unittest(paths: list[str], sources: dict[str, bytes], report: SignedEvents, guard: Guard) -> None:
    guard.watch_frameworks()
    sys.path.extend(dict.fromkeys([*map(os.path.dirname, paths), os.environ["CHECKS"]]))
    _open_workspace()
    cases: list[unittest.TestCase] = []
    for path in paths:
        name = os.path.relpath(path, os.environ["CHECKS"])[: -len(".py")].replace(os.sep, ".")
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = path
        try:
            exec(compile(sources[path], path, "exec", dont_inherit=True), vars(module))
            cases.extend(_tests_in(module))
        except BaseException as error:
            report.result(name, "error", _traceback(error))
        guard.check()
        guard.watch(module)
    report.write(found=[case.id() for case in cases])
    unittest.TestSuite(cases).run(_Results(report, guard, cases))
    guard.check(is_last=True)


class _Plugin:
    """Reports each test that pytest runs."""

    def __init__(self, report: SignedEvents, guard: Guard) -> None:
        self._report = report
        self._guard = guard
        self._items: dict[str, Any] = {}
        self._marked: set[str] = set()
        self._outcomes: dict[str, tuple[str, str]] = {}

    def pytest_load_initial_conftests(self) -> None:
        """Plugins are loaded by now, so the workspace cannot bring one, and the hidden conftest.py is yet to come."""
        self._guard.watch_frameworks()
        _open_workspace()

    def pytest_cmdline_main(self) -> None:
        """The hidden conftest.py may have imported the code under test."""
        self._guard.check()

    def pytest_collection(self) -> None:
        """Plugins patch the frameworks as they are configured, and undo that after the session."""
        self._guard.watch_frameworks()

    def pytest_sessionfinish(self) -> None:
        self._guard.check(is_last=True)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._report.result(report.nodeid, "error", report.longreprtext)

    def pytest_collection_finish(self, session: Any) -> None:
        self._guard.check()
        self._items = {item.nodeid: item for item in session.items}
        for item in session.items:
            marks = {mark.name for mark in item.iter_markers()}
            by_unittest = any(_has_mark(getattr(item, part, None)) for part in ("cls", "obj"))
            if marks & {"skip", "skipif", "xfail"} or by_unittest:
                self._marked.add(item.nodeid)
        for module in {getattr(item, "module", None) for item in session.items}:
            if module:
                self._guard.watch(module)
        self._report.write(found=list(self._items))

    def pytest_runtest_logreport(self, report: Any) -> None:
        name = report.nodeid
        if report.failed:
            self._note(name, "failed" if report.when == "call" else "error", report.longreprtext)
        elif report.skipped and name in self._marked and (report.when == "setup" or self._is_expected(report)):
            self._note(name, "skipped", "")
        elif report.skipped:
            self._note(name, "failed", "it was skipped while it ran")
        elif report.when == "call":
            self._note(name, "passed", "")
        if report.when == "teardown":
            self._guard.check()
            self._report.result(name, *self._outcomes.get(name, ("not run", "")))

    def _is_expected(self, report: Any) -> bool:
        marks = {mark.name for mark in self._items[report.nodeid].iter_markers()}
        return hasattr(report, "wasxfail") or not marks & {"skipif", "xfail"}

    def _note(self, name: str, result: str, detail: str) -> None:
        if self._outcomes.get(name, ("passed", ""))[0] == "passed":
            self._outcomes[name] = result, detail


def _run_with_pytest(paths: list[str], report: SignedEvents, guard: Guard) -> None:
    if not importlib.util.find_spec("pytest"):
        report.result("", "no runner", "these tests need pytest: No module named 'pytest'")
        print("No module named 'pytest'")
        return
    pytest: Any = importlib.import_module("pytest")
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    status = pytest.main([*options, f"--rootdir={os.environ['CHECKS']}", *paths], plugins=[_Plugin(report, guard)])
    if status not in (0, 1, 5):  # all passed, some failed, none was found
        report.result("", "error", f"pytest stopped with status {int(status)}")


def _needs_pytest(paths: list[str], trees: dict[str, ast.Module]) -> bool:
    """Decided by the tests and not by the image, so that one task is graded alike in every image."""
    if any(os.path.basename(path) == "conftest.py" for path in trees):
        return True
    for node in (node for path in paths for node in ast.walk(trees[path])):
        if isinstance(node, ast.Import) and any(alias.name == "pytest" for alias in node.names):
            return True
        if isinstance(node, ast.ImportFrom) and node.module == "pytest":
            return True
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) and _is_pytest_only(node):
            return True
    return False


def _is_pytest_only(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """It is one of pytest's set-up functions, or a test that takes a fixture."""
    stage, _, scope = function.name.partition("_")
    if stage in ("setup", "teardown") and scope in ("module", "function", "class", "method"):
        return True
    required = function.args.args[: len(function.args.args) - len(function.args.defaults)]
    takes_fixture = any(argument.arg != "self" for argument in required)
    return function.name.startswith("test") and takes_fixture and not function.decorator_list


def _python_files(folder: str) -> list[str]:
    return sorted(os.path.join(top, name) for top, _, names in os.walk(folder) for name in names if name[-3:] == ".py")


def main(order_path: str) -> None:
    """Runs the tests that the order names. The order holds the key, so it is gone before any other code runs."""
    order = json.loads(_read(order_path))
    os.remove(order_path)
    report = SignedEvents(order["report"], bytes.fromhex(order.pop("key")))
    checks = os.environ["CHECKS"]
    paths = [os.path.join(checks, name) for name in order["tests"]]
    sources = {path: _read(path) for path in _python_files(checks)}
    parsed = [path for path in sources if path in paths or os.path.basename(path) == "conftest.py"]
    try:
        trees = {path: ast.parse(sources[path], os.path.relpath(path, checks)) for path in parsed}
    except SyntaxError as error:
        report.result("", "invalid", f"{error.filename}:{error.lineno} is not valid Python: {error.msg}")
        return report.end()
    sys.argv[1:] = []
    unittest.main = _ignore_main
    if any(b"IsolatedAsyncio" in source for source in sources.values()):
        importlib.import_module("unittest.async_case")  # now, so that it is watched
    guard = Guard(report, sources)
    guard.watch_comparisons()
    if _needs_pytest(paths, trees):
        _run_with_pytest(paths, report, guard)
    else:
        _run_with_unittest(paths, sources, report, guard)
    return report.end()


def _ignore_main(*_: object, **__: object) -> None:
    """Stands in for `unittest.main`, which a file of tests may call as it is imported."""


if __name__ == "__main__":
    main(sys.argv[1])
