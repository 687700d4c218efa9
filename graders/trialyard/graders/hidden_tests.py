"""Grades a `tests` check: which hidden files it runs, and what their results come to."""

import re
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from trialyard.core.checks.state import TestsCheck
from trialyard.core.errors import InputError
from trialyard.core.probes import Observation
from trialyard.graders.broken_checks import BrokenChecks
from trialyard.graders.matching import named
from trialyard.graders.outcome import CheckOutcome, broken, excerpt, holds
from trialyard.graders.state import unusable

MAX_LISTED_TESTS = 200

_FINE = ("passed", "skipped")
_FILES_OF_A_FOLDER = ("test*.py", "*_test.py")


class _Result(NamedTuple):
    test: str
    result: str
    detail: str

    def line(self) -> str:
        return f"{self.result}: {self.test}" + (f" ({self.summary()})" if self.detail else "")

    def summary(self) -> str:
        """The line of a traceback that names the error. pytest starts such lines with an E."""
        lines = self.detail.splitlines()
        marked = [line[1:].strip() for line in lines if line.startswith("E ")]
        errors = [line for line in lines if re.match(r"[\w.]+(?:: |$)", line)]
        return excerpt((marked or errors or lines or [""])[0], 300)


def files_to_run(check: TestsCheck, folder: Path | None, task: str) -> tuple[str, ...]:
    """The files of `checks/` that the check names: by path, by pattern, or as the test files of a folder."""
    present = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.py")) if folder else []
    chosen: list[str] = []
    for given in check.tests:
        pattern = PurePosixPath(given.removeprefix("$CHECKS").lstrip("/"))
        if pattern.parts[:1] == ("checks",):
            pattern = pattern.relative_to("checks")
        matches = [name for name in present if _is_named(PurePosixPath(name), pattern)]
        if not matches:
            raise InputError(
                f"task '{task}': `tests: {given}` names no Python file of checks/, and no folder there with test*.py"
            )
        chosen += matches
    return tuple(dict.fromkeys(chosen))


def _is_named(path: PurePosixPath, pattern: PurePosixPath) -> bool:
    if pattern in path.parents:
        return named(path.name, _FILES_OF_A_FOLDER)
    return named(str(path), [str(pattern)])


def grade_tests(check: TestsCheck, files: tuple[str, ...], seen: Observation, faults: BrokenChecks) -> CheckOutcome:
    """Passes when the run reached its end, some test passed, and every other passed or is marked to be skipped."""
    expected = f"every test of {', '.join(check.tests)} passes"
    if seen.problem and seen.problem != "timeout":
        return unusable(seen, expected) or broken(expected, seen.detail)
    results = [_Result(*map(str, row)) for row in seen.table.rows] if seen.table else []
    if seen.problem == "timeout":
        results = [r._replace(result="timed out", detail=seen.detail) if r.result == "exited" else r for r in results]
    wrong = [result for result in results if result.result not in _FINE]
    listing = _listing(results)
    if not wrong and any(result.result == "passed" for result in results):
        return holds(True, expected, listing)
    if not results and not faults.defines_tests(files):
        return broken(expected, f"the check is broken: there is no test in {', '.join(files)}")
    causes = [_cause(result, check, files, seen, faults) for result in wrong if result.result != "not run"]
    if causes and all(causes):
        return broken(expected, f"the check is broken: {causes[0]}\n{listing}")
    return holds(False, expected, f"{listing}\n{excerpt(wrong[0].detail if wrong else '')}".strip())


def _cause(result: _Result, check: TestsCheck, files: tuple[str, ...], seen: Observation, faults: BrokenChecks) -> str:
    """What is wrong with the check, where that and not the code under test explains a result."""
    if result.result == "invalid":
        return result.detail
    if result.result == "no runner":
        return faults.of_command("python3 -m pytest", seen)
    if result.result == "exited":
        return faults.of_command(check.interpreter, seen)
    if result.result not in ("error", "failed") or result.summary().startswith(("AssertionError", "assert ")):
        return ""
    # A conftest.py that cannot be imported stops pytest before any test, and shows only in the output.
    text = seen.text if result.detail.startswith("pytest stopped") else result.detail
    return faults.of_python_files(files, seen.model_copy(update={"text": text}))


def _listing(results: list[_Result]) -> str:
    """A line of counts, and then a line for each test, those that went wrong first."""
    counts = Counter(result.result for result in results)
    ordered = sorted(results, key=lambda result: (result.result in _FINE, result.result == "not run"))
    lines = [", ".join(f"{count:,} {result}" for result, count in counts.items()) or "no test ran"]
    lines += [result.line() for result in ordered[:MAX_LISTED_TESTS]]
    if len(ordered) > MAX_LISTED_TESTS:
        lines.append(f"and {len(ordered) - MAX_LISTED_TESTS:,} more")
    return "\n".join(lines)
