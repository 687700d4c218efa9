"""Runs a user's Python check in a child process, where it can neither stall nor crash the worker."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from trialyard.core.checks.answer import PythonCheck
from trialyard.core.errors import InputError
from trialyard.core.evidence import Evidence
from trialyard.graders.outcome import CALLS_UNSEEN, CheckOutcome, broken, excerpt, holds, unknown
from trialyard.graders.python_child import CheckReply, Question

WAIT_FACTOR = 6
"""How much longer than its processor time a check may take by the clock, on a busy worker."""
START_SECONDS = 20


def locate(check: PythonCheck, folder: Path | None, task: str) -> Path:
    """The check's file, which must be there and be Python."""
    name = check.python.rpartition(":")[0].removeprefix("checks/")
    if folder is None or not (folder / name).is_file():
        raise InputError(f"task '{task}': checks/{name}, which a python check names, does not exist")
    try:
        compile((folder / name).read_bytes(), name, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"task '{task}': checks/{name} is not valid Python: {error}") from None
    return (folder / name).resolve()


async def python(check: PythonCheck, path: Path, evidence: Evidence, files: dict[str, str]) -> CheckOutcome:
    """Running out of processor time is a fail, since the agent's text can cause it. Waiting for ever is not."""
    expected = f"{check.python} accepts the evidence"
    question = Question(
        path=path,
        function=check.python.rpartition(":")[2],
        evidence=evidence,
        options=check.options,
        files=files,
        seconds=check.seconds,
    )
    data = (await asyncio.to_thread(question.model_dump_json)).encode()
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", Question.__module__),
        stdin=pipe,
        stdout=pipe,
        stderr=asyncio.subprocess.DEVNULL,
        start_new_session=True,
    )
    patience = START_SECONDS + WAIT_FACTOR * check.seconds
    try:
        output, _ = await asyncio.wait_for(child.communicate(data), patience)
    except TimeoutError:
        return broken(expected, f"the check was still waiting after {patience:g} s")
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        await child.wait()
    if child.returncode == -signal.SIGPROF:
        return holds(False, expected, f"the check used up its {check.seconds:g} s on this evidence")
    try:
        reply = CheckReply.model_validate_json(output)
    except ValidationError:
        return broken(expected, f"the check's process ended with status {child.returncode} and no result")
    if reply.missed_calls:
        return unknown(expected, CALLS_UNSEEN)
    found = excerpt(reply.found)
    return broken(expected, found) if reply.passed is None else holds(reply.passed, expected, found)
