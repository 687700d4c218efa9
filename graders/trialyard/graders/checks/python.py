"""The `python` check: the user's function, run in a child process where it can neither stall nor crash the worker."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from pydantic import Field, JsonValue, PositiveFloat, ValidationError, field_validator

from trialyard.core.base import Many, RelativePath
from trialyard.core.check import Check, CheckContext, ProbeRequest, TaskFacts
from trialyard.core.check_outcome import CALLS_UNSEEN, CheckOutcome
from trialyard.core.check_traits import CheckTraits
from trialyard.core.errors import InputError
from trialyard.core.excerpts import excerpt
from trialyard.core.probes import FileProbe
from trialyard.graders.expectations import unreadable_file
from trialyard.graders.python_child import CheckReply, Question

WAIT_FACTOR = 6
"""How much longer than its processor time a check may take by the clock, on a busy worker."""
START_SECONDS = 20


class PythonCheck(Check):
    """Passes when the user's function, in a file of `checks/`, accepts the evidence."""

    kind = "python"
    traits = CheckTraits(
        subject="anything", uses_hidden_files=True, reads_answer=True, shows_work_done=True, is_slow=True
    )

    python: RelativePath
    files: Many[RelativePath] = ()
    options: dict[str, JsonValue] = Field(default={}, alias="with")
    seconds: PositiveFloat = 10

    @field_validator("python")
    @classmethod
    def _names_a_function(cls, target: str) -> str:
        file, _, function = target.rpartition(":")
        if not file.endswith(".py") or not function.isidentifier():
            raise ValueError(f"'{target}' must name a file of checks/ and a function, as in totals.py:check")
        return target

    def verify(self, task: TaskFacts) -> None:
        try:
            compile(self._path(task).read_bytes(), self._file_name, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            raise InputError(f"task '{task.id}': checks/{self._file_name} is not valid Python: {error}") from None

    def probes(self, task: TaskFacts) -> ProbeRequest:
        return ProbeRequest(after=[FileProbe(path=path) for path in self.files])

    async def evaluate(self, context: CheckContext) -> CheckOutcome:
        if problem := unreadable_file(self.files, context.after):
            return problem
        question = Question(
            path=self._path(context.task),
            function=self.python.rpartition(":")[2],
            evidence=context.evidence,
            options=self.options,
            files={path: seen.text for path, seen in zip(self.files, context.after, strict=True)},
            seconds=self.seconds,
        )
        return await _ask_child(question, expected=f"{self.python} accepts the evidence")

    @property
    def _file_name(self) -> str:
        return self.python.rpartition(":")[0].removeprefix("checks/")

    def _path(self, task: TaskFacts) -> Path:
        folder = task.hidden_folder
        if folder is None or not (folder / self._file_name).is_file():
            raise InputError(f"task '{task.id}': checks/{self._file_name}, which a python check names, does not exist")
        return (folder / self._file_name).resolve()


async def _ask_child(question: Question, expected: str) -> CheckOutcome:
    """Running out of processor time is a fail, since the agent's text can cause it. Waiting for ever is not."""
    data = (await asyncio.to_thread(question.model_dump_json)).encode()
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", Question.__module__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        start_new_session=True,
    )
    timeout_seconds = START_SECONDS + WAIT_FACTOR * question.seconds
    try:
        output, _ = await asyncio.wait_for(child.communicate(data), timeout_seconds)
    except TimeoutError:
        return CheckOutcome.grader_error(expected, f"the check was still waiting after {timeout_seconds:g} s")
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        await child.wait()
    if child.returncode == -signal.SIGPROF:
        return CheckOutcome.of(False, expected, f"the check used up its {question.seconds:g} s on this evidence")
    try:
        reply = CheckReply.model_validate_json(output)
    except ValidationError:
        why = f"the check's process ended with status {child.returncode} and no result"
        return CheckOutcome.grader_error(expected, why)
    if reply.missed_calls:
        return CheckOutcome.no_evidence(expected, CALLS_UNSEEN)
    if reply.passed is None:
        return CheckOutcome.grader_error(expected, excerpt(reply.found))
    return CheckOutcome.of(reply.passed, expected, excerpt(reply.found))
