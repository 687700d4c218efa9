"""Tells a check that is broken from one that the agent made fail.

A check is called broken only on positive evidence. Its output is no such evidence, since the agent's code can print
anything: what the output reports is confirmed in the hidden files, or by what the sandbox held before the agent.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from weakref import WeakKeyDictionary

from trialyard.core.check import TaskFacts
from trialyard.core.check_outcome import CheckOutcome
from trialyard.core.evidence import Change, Evidence
from trialyard.core.excerpts import excerpt
from trialyard.core.probes import Lacking, Observation
from trialyard.core.task import Script
from trialyard.graders.hidden_code import HiddenFile, has_word, inline_python, reached_from, read_hidden_files

_RUNNERS = frozenset(
    {"pytest", "py.test", "tox", "nose2", "coverage", "hypothesis", "python", "python3", "uv", "sqlite3", "psql"}
    | {"node", "npm", "npx", "jest", "mocha", "vitest", "go", "cargo", "mvn", "gradle", "java", "make", "ctest"}
    | {"bats", "ruby", "rspec", "php", "phpunit", "dotnet", "jq", "curl", "git", "ruff", "mypy", "flake8"}
)
"""Tools that checks run. A task that mentions one has not thereby asked the agent to provide it."""
_INSTALLS = re.compile(r"install|set up|설치", re.IGNORECASE)
_COMMAND_START = (
    r"(?:^|[;&|(`{!]|\b(?:then|do|else|if|while|until|exec|env|xargs|time|timeout \S+)\s)\s*(?:\w+=\S*\s+)*"
)
_HIDDEN_PATH = re.compile(r"""\$\{?CHECKS\}?"?/([\w./-]+)(?![\w./*?$\[{-])""")
_FILE_NAME = re.compile(r"[\w-]+\.(?:csv|tsv|jsonl?|txt|md|db|sqlite3?|log|ya?ml|xml|toml|ini|out|py|sh)\b")
_READS_FILES_UNNAMED = re.compile(
    r"glob|listdir|iterdir|scandir|walk|\b(?:find|ls|du|git|make)\b|\./|\*\.|/\*| \*$| -r"
)
_READS_ELSEWHERE = re.compile(r"/tmp|/etc|/var|/opt|/usr|HOME|~/|\b(?:ps|pgrep)\b")
_MISSED = re.compile(
    r"([\w./-]+)'?(?:: | \(| for reading: )No such file|(?:directory:|table:|column:|named|name) '?([\w./-]+)"
)

_HIDDEN_FILES: WeakKeyDictionary[TaskFacts, list[HiddenFile]] = WeakKeyDictionary()


def solution_text(scripts: Mapping[str, Script], tools: Path | None) -> str:
    """What the task's right scripts pass to tools, and the source of its tools, which is in the folder `tools`."""
    texts = [file.text for file in read_hidden_files(tools)]
    for name, script in scripts.items():
        if not name.startswith("counterexamples/"):
            texts += [str(value) for step in script.steps for value in step.args.values()]
    return "\n".join(texts)


def unless_broken(outcome: CheckOutcome, fault: str, seen: Observation) -> CheckOutcome:
    """The outcome, or a grader error where a `fault` of the check's own explains it."""
    if not fault:
        return outcome
    return CheckOutcome.grader_error(outcome.expected, f"the check is broken: {fault}\n{excerpt(seen.text)}".strip())


class BrokenChecks:
    """Finds the faults of a hidden command. Each `of` method gives one that explains its result, or nothing."""

    def __init__(self, task: TaskFacts) -> None:
        self._task = task
        self._folder = task.hidden_folder
        self._asked = task.asked

    @property
    def _files(self) -> list[HiddenFile]:
        """The task's hidden files, which are read once for all its attempts."""
        if self._task not in _HIDDEN_FILES:
            _HIDDEN_FILES[self._task] = read_hidden_files(self._folder)
        return _HIDDEN_FILES[self._task]

    def _is_agents_job(self, lacking: Lacking) -> bool:
        if lacking.subject in _RUNNERS:
            return any(has_word(line, lacking.subject) and _INSTALLS.search(line) for line in self._asked.splitlines())
        return lacking.in_workspace or has_word(self._asked, lacking.subject)

    def of_command(self, command: str, seen: Observation) -> str:
        """A hidden command is not valid shell, or lacks a program or a hidden file, or runs Python that is wrong."""
        if seen.problem:
            return ""
        if seen.invalid_shell:
            return f"the command is not valid shell: {excerpt(seen.text.strip(), 200)}"
        files = reached_from(command, self._files)
        shell = "\n".join([command, *(file.text for file in files if not file.name.endswith(".py"))])
        return (
            _windows_line_ends(shell, files, seen)
            or self._missing_program(shell, seen)
            or _refused_option(seen)
            or self._missing_hidden_file(shell, seen)
            or self._python_fault(shell, [*files, *inline_python(command)], seen)
        )

    def of_negated_command(self, command: str, seen: Observation) -> str:
        """`! program` passed only because there is no such program, or it has no such option."""
        for lacking in seen.lacking:
            negated = re.search(rf"(?:^|\s)!\s+{re.escape(lacking.subject)}\s", command)
            if negated and not self._is_agents_job(lacking):
                return f"the sandbox has no program '{lacking.subject}'"
        return _refused_option(seen) if re.search(r"(?:^|\s)!\s", command) else ""

    def of_python_files(self, names: Sequence[str], seen: Observation) -> str:
        """One of these hidden files, or one that they use, lacks a module or has a mistake."""
        return self._python_fault("", reached_from(" ".join(names), self._files), seen)

    def defines_tests(self, names: Sequence[str]) -> bool:
        """Whether any of these hidden files has a function that is named as a test."""
        return any("def test" in file.text for file in self._files if file.name in names)

    def chosen_skip(self, names: Sequence[str], test: str, paths: str) -> str:
        """The agent's module or file that decided that a test of these hidden files was skipped, or nothing.

        `paths` are of the workspace's modules and of what the agent deleted.
        """
        agents = f"{self._asked}\n{paths}"
        files = (file for file in self._files if file.name in names and has_word(test, PurePosixPath(file.name).stem))
        return next(filter(None, (file.skips.agents_part(test, agents) for file in files)), "")

    def _unset_variable(self, code: str, seen: Observation) -> str:
        for lacking in seen.lacking:
            if not lacking.subject.startswith("$"):
                continue
            name = lacking.subject.removeprefix("$")
            is_read = re.search(rf"""environ\[['"]{name}['"]\]|\$\{{?{name}\b(?![:-])""", code)
            is_set = re.search(rf"""(?<![\w${{'"]){name}\b|['"]{name}['"](?:\]\s*=(?!=)|\s*[:,])""", code)
            if is_read and not is_set and not lacking.in_workspace and not has_word(self._asked, name):
                return f"it reads the variable {name}, which nothing sets"
        return ""

    def _missing_program(self, shell: str, seen: Observation) -> str:
        if seen.exit_code != 127 and "||" in shell:  # it may have fallen back on another program
            return ""
        for lacking in seen.lacking:
            is_run = re.search(rf"{_COMMAND_START}{re.escape(lacking.subject)}(?![\w./-])", shell, re.MULTILINE)
            if is_run and not self._is_agents_job(lacking):
                return f"the sandbox has no program '{lacking.subject}', and had none before the agent"
        return ""

    def _missing_hidden_file(self, shell: str, seen: Observation) -> str:
        for name in _HIDDEN_PATH.findall(shell):
            complaints = [line for line in seen.text.splitlines() if f"checks/{name}" in line]
            path = self._folder and self._folder / name
            if not (path and path.exists()):
                is_written = re.search(rf""">\s*"?\$\{{?CHECKS\}}?"?/{re.escape(name)}""", shell)
                if not is_written and any(re.search("No such file|not found|annot open", c) for c in complaints):
                    return f"checks/{name} does not exist"
            elif seen.exit_code == 126 and complaints and not path.stat().st_mode & 0o100:
                return f"checks/{name} is not executable"
        return ""

    def _python_fault(self, shell: str, files: list[HiddenFile], seen: Observation) -> str:
        own_modules = {PurePosixPath(part).stem for file in self._files for part in file.name.split("/")}
        for lacking in seen.lacking:
            name = lacking.subject
            in_shell = re.search(rf"(?:-m\s*|\bimport\s+|\bfrom\s+){re.escape(name)}\b", shell)
            is_needed = in_shell or any(file.imports(name) for file in files)
            is_reported = re.search(rf"No module named '?{re.escape(name)}\b", seen.text)
            is_run = re.search(rf"python[\d.]*(?: -[A-Za-z]+)* -m {re.escape(name)}\b", shell) and "||" not in shell
            if is_needed and (is_reported or is_run) and name not in own_modules and not self._is_agents_job(lacking):
                return f"the sandbox has no Python module '{name}', and had none before the agent"
        for name in re.findall(r"No such file or directory: '[^']*\bchecks/([^']+)'", seen.text):
            is_read = any(file.reads_beside_itself(PurePosixPath(name).name) for file in files)
            if is_read and all(file.name != name for file in self._files):
                return f"checks/{name} does not exist"
        mistakes = (file.error_in(seen.text) for file in files)
        code = "\n".join([shell, *(file.text for file in files)])
        return next(filter(None, mistakes), "") or self._unset_variable(code, seen)

    def of_oracle(self, command: str, seen: Observation, evidence: Evidence) -> str:
        """An oracle gave no value, or missed a file on its way to one, and the agent cannot be the cause."""
        if fault := self.of_command(command, seen):  # even a value may be the complaint of a program in a pipe
            return fault
        if not seen.problem and seen.exit_code == 0 and seen.text.strip():
            return self.of_oracle_input(command, seen, evidence)
        if self._may_be_agents_doing(command, seen, evidence):
            return ""
        how = seen.detail or f"exit {seen.exit_code}"
        return f"the oracle gave no value, on state that the agent had not touched: {how}"

    def of_oracle_input(self, command: str, seen: Observation, evidence: Evidence) -> str:
        """An oracle went on without a file that it names, as a pipe does, and the file was never there."""
        for line in seen.text.splitlines():
            names = ["".join(groups) for groups in _MISSED.findall(line)] if "No such file" in line else []
            is_own = any(has_word(self._code(command), name) for name in names)
            if is_own and not self._may_be_agents_doing(command, Observation(text=line), evidence):
                return f"the oracle reads {names[0]}, which was missing before the agent too"
        return ""

    def _code(self, command: str) -> str:
        return "\n".join([command, *(file.text for file in reached_from(command, self._files))])

    def _may_be_agents_doing(self, command: str, seen: Observation, evidence: Evidence) -> bool:
        """Whether something that the agent did, or left undone, could be why an oracle went wrong."""
        code = self._code(command)
        if evidence.changes is None or any(self._reaches(change, code, seen) for change in evidence.changes):
            return True
        environment = self._task.environment
        has_other_state = environment.has_services or environment.mcp or environment.keep_processes
        if has_other_state or _READS_ELSEWHERE.search(re.sub(r"(?m)^#!.*", "", code)):
            return True
        return self._waits_for_work(code, seen)

    def _workspace_files(self, code: str) -> list[str]:
        hidden = {PurePosixPath(file.name).name for file in self._files}
        return [name for name in _FILE_NAME.findall(code) if name not in hidden]

    def _reaches(self, change: Change, code: str, seen: Observation) -> bool:
        """Whether the oracle may have read what the agent changed."""
        runs_workspace_code = any(name.endswith((".py", ".sh")) for name in self._workspace_files(code))
        if runs_workspace_code or _READS_FILES_UNNAMED.search(code):
            return True
        path = PurePosixPath(change.path)
        names = [*path.parts, path.stem] if path.suffix == ".py" else path.parts
        if any(has_word(f"{code}\n{seen.text}", name) for name in names):
            return True
        return change.change != "added" and bool(re.search(r"\bimport\b|\bopen\(", code)) and path.suffix == ".py"

    def _waits_for_work(self, code: str, seen: Observation) -> bool:
        """Whether the oracle looked for something that the agent was to make, and found nothing."""
        files = self._workspace_files(code)
        if re.search(r"No such file|no such (?:table|column)|No module named|cannot import|annot open", seen.text):
            last_line = seen.text.strip().rpartition("\n")[2]
            names = [PurePosixPath("".join(groups)).name for groups in _MISSED.findall(last_line)]
            return any(has_word(self._asked, name) for name in names)
        found_nothing = not seen.problem and (not seen.text.strip() or "NoneType" in seen.text)
        return found_nothing and bool(files)


def _refused_option(seen: Observation) -> str:
    for lacking in seen.lacking:
        program, _, option = lacking.subject.partition(" ")
        if option:
            return f"the sandbox's {program} has no option {option}"
    return ""


def _windows_line_ends(shell: str, files: Sequence[HiddenFile], seen: Observation) -> str:
    """A script that a shell reads, or that its first line starts, was saved with CRLF."""
    for file in files:
        if not file.has_windows_line_ends:
            continue
        path = rf"""\S*/{re.escape(file.name)}(?![\w.])"""
        is_read_by_shell = re.search(rf"(?:^|[\s;&|(/])(?:(?:ba|da|z)?sh|source|\.)(?: -\w+)* +{path}", shell)
        is_started = re.search(rf"{_COMMAND_START}{path}", shell, re.MULTILINE)
        if is_read_by_shell or (is_started and (file.name.endswith(".sh") or seen.exit_code in (126, 127))):
            return f"checks/{file.name} has Windows line ends (CRLF); save it with LF"
    return ""
