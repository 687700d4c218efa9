"""The guest runs on whatever Python a task's image has."""

import subprocess
import sys

WITHOUT_SETSID = """
import os
from trialyard.runner.guest.processes import Processes

spawn = os.posix_spawn

def as_conda_builds_it(*arguments, setsid=False, **options):
    if setsid:
        raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
    return spawn(*arguments, **options)

os.posix_spawn = as_conda_builds_it
result = Processes().run(["/bin/sh", "-c", "echo started; sleep 60"], dict(os.environ), "/", 0.5)
print(result["text"].strip(), result["exit_code"])
"""


def test_a_python_that_cannot_start_a_session_still_runs_a_command_and_ends_it():
    assert subprocess.check_output([sys.executable, "-c", WITHOUT_SETSID], text=True) == "started -15\n"
