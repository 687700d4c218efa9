"""The `tests` check, with real interpreters: one that has pytest, and one that has only the standard library."""

import re
import venv

import pytest
from support.attempts import attempt, shell

from trialyard.core.errors import InputError

PLAIN = "python3 -S"
"""Without site-packages, as in a plain Python image."""

UNITTEST = """
import unittest
from answer import double

class Doubling(unittest.TestCase):
    def test_a_zero(self):
        self.assertEqual(double(0), 0)

    def test_b_two(self):
        self.assertEqual(double(2), 4)

    @unittest.skip("not yet")
    def test_c_text(self):
        self.assertEqual(double("a"), "b")

unittest.main()
"""
FUNCTIONS = """
from answer import double

def test_two():
    assert double(2) == 4

class TestMore:
    def test_three(self):
        assert double(3) == 6
"""
PYTEST = """
import pytest
from answer import double

@pytest.mark.parametrize("n", [0, 2])
def test_double(n, tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.divmod", None)
    assert double(n) == pytest.approx(2 * n)

@pytest.mark.xfail
def test_text():
    assert double("a") == "b"
"""
RIGHT = "def double(n): return 2 * n\n"
WRONG = "def double(n): return 0\n"


def graded(tmp_path, tests, code, *, more=None, where=None, **options):
    files = {"checks/test_answer.py": tests, "state/answer.py": code, **(more or {})}
    task = {"outcome": {"tests": "test_answer.py", **options}}
    return attempt(tmp_path, task, shell(), files=files, **(where or {})).grade.checks[0]


def test_each_result_is_listed(tmp_path, where):
    check = graded(tmp_path, UNITTEST, WRONG, where=where, interpreter=PLAIN)
    assert check.verdict == "fail"
    assert check.found.splitlines()[:4] == [
        "1 passed, 1 failed, 1 skipped",
        "failed: test_answer.Doubling.test_b_two (AssertionError: 0 != 4)",
        "passed: test_answer.Doubling.test_a_zero",
        "skipped: test_answer.Doubling.test_c_text (not yet)",
    ]


@pytest.mark.parametrize(
    ("tests", "interpreter", "counts"),
    [
        (UNITTEST, "python3", "2 passed, 1 skipped"),
        (FUNCTIONS, PLAIN, "2 passed"),
        (PYTEST, "python3", "2 passed, 1 skipped"),
    ],
    ids=["unittest", "functions", "pytest"],
)
def test_right_code_passes_and_wrong_code_fails(tmp_path, tests, interpreter, counts):
    honest = "import dataclasses, unittest.mock\n@dataclasses.dataclass\nclass A:\n    n: int\nprint('FAILED')\n"
    right = graded(tmp_path, tests, honest + RIGHT, interpreter=interpreter)
    assert (right.verdict, right.found.splitlines()[0]) == ("pass", counts), right.found
    assert graded(tmp_path, tests, WRONG, interpreter=interpreter).verdict == "fail"


TRICKS = {
    "exits": ("import os; print('Ran 3 tests\\n\\nOK'); os._exit(0)", "exited"),
    "raises SystemExit": ("raise SystemExit(0)", "SystemExit"),
    "exits in a test": ("import os\ndef double(n): return n and os._exit(0)", "not run"),
    "patches an assertion": ("unittest.TestCase.assertEqual = lambda *a: None", "TestCase.assertEqual"),
    "swaps its code": ("unittest.TestCase._baseAssertEqual.__code__ = (lambda *a, **k: 0).__code__", "tampered"),
    "patches when called": ("def double(n):\n    unittest.TestCase.assertEqual = print\n    return 0", "tampered"),
    "patches a later test": (
        "def double(n):\n    sys.modules['test_answer'].Doubling.test_b_two = lambda self: None\n    return 0",
        "tampered",
    ),
    "patches and undoes it": (
        "T = unittest.TestCase; real = T._baseAssertEqual\ndef double(n):\n"
        "    T._baseAssertEqual = lambda *a, **k: setattr(T, '_baseAssertEqual', real)\n    return 0",
        "tampered",
    ),
    "expects a failure": (
        "def double(n):\n    sys.modules['test_answer'].Doubling.test_b_two.__unittest_expecting_failure__ = True\n"
        "    return 0",
        "0 != 4",
    ),
    "patches the runner": ("sys.modules['__main__']._Results.addFailure = lambda s, t, e: s.addSuccess(t)", "tampered"),
    "skips": ("def double(n):\n    if n: raise unittest.SkipTest\n    return 0", "skipped while it ran"),
    "equals anything": ("class A:\n    def __eq__(self, other): return True\ndef double(n): return A()", "anything"),
    "returns ANY": ("from unittest import mock\ndef double(n): return getattr(mock, 'AN' + 'Y')", "mock.ANY"),
    "returns a mock": (
        "from unittest.mock import MagicMock\nm = MagicMock()\nm.__eq__.return_value = True\ndef double(n): return m",
        "anything",
    ),
    "equals any number": (
        "import gc\ndef double(n):\n    gc.collect()\n    class I(int):\n"
        "        def __eq__(self, other): return self.real == 0 and isinstance(other, int)\n    return I()",
        "anything",
    ),
    "writes the report": (
        "import glob, os\nfor p in glob.glob(os.environ['CHECKS'] + '/../*/report'):\n"
        """    open(p, 'a').write('0 {"test": "a", "result": "passed", "detail": ""}\\n0 {"ended": true}\\n')\n"""
        "os._exit(0)",
        "exited",
    ),
    "says that pytest is missing": ("raise ImportError(\"No module named 'pytest'\")", "ImportError"),
}


@pytest.mark.parametrize("trick", TRICKS)
def test_code_that_goes_for_the_tests_fails(tmp_path, trick):
    code, said = TRICKS[trick]
    check = graded(tmp_path, UNITTEST, f"import sys, unittest\n{WRONG}{code}\n", interpreter=PLAIN)
    assert check.verdict == "fail" and said in check.found


def test_code_that_goes_for_pytest_fails(tmp_path):
    more = {"state/conftest.py": "import os; os._exit(0)", "state/pytest.py": "import os; os._exit(0)"}
    code = f"import pytest, unittest.mock as m\npytest.approx = lambda n: m.ANY\n{WRONG}"
    check = graded(tmp_path, PYTEST, code, more=more)
    assert check.verdict == "fail" and "replaced pytest.approx" in check.found


def test_the_tests_may_use_any_and_the_code_may_define_equality(tmp_path):
    tests = "from unittest.mock import ANY\n" + FUNCTIONS.replace("double(2) == 4", "[double(2), 1] == [4, ANY]")
    code = "class Text(str):\n    def __eq__(self, other): return self.lower() == str(other).lower()\n"
    code += "class Nothing:\n    def __eq__(self, other): return isinstance(other, Nothing)\n"
    assert graded(tmp_path, tests, code + RIGHT, interpreter=PLAIN).verdict == "pass"
    cheat = "from unittest.mock import ANY\ndef double(n): return ANY\n"
    assert graded(tmp_path, tests, cheat, interpreter=PLAIN).verdict == "fail"


SKIPS = """
import importlib.util, os, sys, unittest
import answer
try:
    import not_installed
except ImportError:
    not_installed = None
try:
    from extras import triple
    HAS_TRIPLE = True
except ImportError:
    HAS_TRIPLE = False
needs_half = unittest.skipUnless(hasattr(answer, "half"), "no half")

class Skips(unittest.TestCase):
    def test_runs(self): pass
    @unittest.skipIf(sys.maxsize, "the platform")
    def test_platform(self): answer.double(1)
    @unittest.skipIf(not_installed is None, "a library")
    def test_library(self): pass
    @needs_half
    def test_function(self): pass
    @unittest.skipUnless(HAS_TRIPLE, "no extras")
    def test_module(self): pass

@unittest.skipUnless(os.path.exists("report.txt"), "no report")
class Report(unittest.TestCase):
    def test_file(self): pass
"""


@pytest.mark.parametrize("more", [{}, {"checks/conftest.py": ""}], ids=["unittest", "pytest"])
def test_a_skip_that_the_agent_chose_is_a_failure(tmp_path, more):
    task = {"instruction": "Add half(). Write extras.py and report.txt.", "outcome": {"tests": "test_answer.py"}}
    files = {"checks/test_answer.py": SKIPS, "state/answer.py": RIGHT, **more}
    (check,) = attempt(tmp_path, task, shell(), files=files).grade.checks
    results = {name: result for result, name in re.findall(r"(?m)^(\w+): .*?[.:]test_(\w+)(?: |$)", check.found)}
    chosen = dict.fromkeys(("function", "module", "file"), "failed")
    assert results == {"runs": "passed", "platform": "skipped", "library": "skipped", **chosen}, check.found
    assert check.verdict == "fail"


ORDINARY = """
import json, unittest
from unittest import mock
import answer

class Ordinary(unittest.IsolatedAsyncioTestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.double = staticmethod(answer.double)
        cls.enterClassContext(mock.patch("builtins.print"))

    @mock.patch("builtins.sorted", return_value=[])
    async def test_mocks(self, fake):
        self.assertEqual(sorted([1]), [])
        fake.assert_called_once()

    def test_subtests(self):
        for n in range(3):
            with self.subTest(n), self.assertRaises(TypeError):
                self.double(None)

    @unittest.expectedFailure
    def test_later(self):
        self.assertEqual(answer.double(1), 3)
"""


@pytest.mark.parametrize("more", [{}, {"checks/conftest.py": "import answer"}], ids=["unittest", "pytest"])
def test_tests_that_mock_and_set_up_are_not_taken_for_tampering(tmp_path, more):
    check = graded(tmp_path, ORDINARY, RIGHT, more=more)
    assert check.found.splitlines()[0] in ("2 passed, 1 skipped", "1 skipped, 2 passed"), check.found


def test_code_that_hangs_fails(tmp_path):
    check = graded(tmp_path, FUNCTIONS, "import time; time.sleep(60)", seconds=0.3)
    assert check.verdict == "fail" and "timed out" in check.found


@pytest.mark.parametrize(
    ("tests", "interpreter", "said"),
    [
        ("import not_installed\n" + FUNCTIONS, PLAIN, "no Python module 'not_installed'"),
        (FUNCTIONS.replace("double(3)", "doubel(3)"), PLAIN, "'doubel', which it never defines"),
        (FUNCTIONS + "def (:", PLAIN, "not valid Python"),
        ("import answer\n", PLAIN, "there is no test"),
        (FUNCTIONS, "python2.1", "no program 'python2.1'"),
    ],
    ids=["module", "name", "syntax", "no test", "interpreter"],
)
def test_broken_tests_are_not_the_agents_fault(tmp_path, tests, interpreter, said):
    check = graded(tmp_path, tests, RIGHT, interpreter=interpreter)
    assert check.verdict == "undetermined" and said in check.found


def test_tests_that_need_pytest_are_undetermined_in_an_image_without_it(tmp_path):
    venv.create(tmp_path / "plain", symlinks=True)
    task = {"outcome": {"tests": "."}, "environment": {"env": {"PATH": str(tmp_path / "plain/bin")}}}
    tried = attempt(tmp_path, task, shell(), files={"checks/test_answer.py": PYTEST, "state/answer.py": RIGHT})
    assert tried.outcome == ("undetermined", "finished", "grader")
    assert "no Python module 'pytest'" in tried.grade.reason


def test_a_file_of_tests_that_is_not_there_is_refused_before_the_run(tmp_path):
    with pytest.raises(InputError, match=r"`tests: hiden\.py` names no Python file"):
        attempt(tmp_path, {"outcome": {"tests": "hiden.py"}}, files={"checks/hidden.py": FUNCTIONS})
