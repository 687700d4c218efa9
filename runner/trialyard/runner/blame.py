"""Corrects the blame for a stop by what the agent had done. The sandbox and its host do not know that."""

import errno
import os
import re
import traceback

from trialyard.core.evidence import Event, ToolCall
from trialyard.core.plan import PlannedAgent
from trialyard.core.stops import Blame, Stop, Stopped

_KILL = re.compile(r"(?<![\w-])(?:p?kill|killall5?|killpg)[\s(\"']")
"""A command or a function that sends a signal, and not a longer name that holds the word."""


def before_the_agent(stopped: Stopped) -> Stopped:
    """The stop for a fault that came before the agent began, which is never the agent's."""
    if stopped.stop in (Stop.SANDBOX_DIED, Stop.SANDBOX_KILLED):
        return Stopped(Stop.SANDBOX_NOT_STARTED, f"before the agent began, {stopped.cause}")
    if stopped.stop.rule.blame is Blame.AGENT:
        return Stopped(Stop.BAD_INITIAL_STATE, f"before the agent began, {stopped.cause}")
    return stopped


def by_what_it_did(stopped: Stopped, agent: PlannedAgent, transcript: list[Event]) -> Stopped:
    """The stop for the loss of a sandbox or its tools, which is the agent's only where it could have caused it.

    Nothing says who sent a signal, so a kill is the agent's only if it used a command that kills. Any command may
    starve or crash a sandbox.
    """
    if stopped.stop not in (Stop.SANDBOX_DIED, Stop.SANDBOX_KILLED):
        return stopped
    # A deployed service's calls do not run in the sandbox.
    calls = [event for event in transcript if isinstance(event, ToolCall) and agent.traits.uses_task_tools]
    written = [str(value) for call in calls for value in call.arguments.values()]
    if agent.requirements.command:  # a harness may take its commands from the model's plain text
        written += [agent.requirements.command, *(event.text for event in transcript if event.role == "assistant")]
    ran_commands = agent.requirements.command or any(call.tool == "shell" for call in calls)
    if any(map(_KILL.search, written)) or (ran_commands and stopped.stop is Stop.SANDBOX_DIED):
        return Stopped(Stop.SANDBOX_DIED, stopped.cause)
    return Stopped(Stop.SANDBOX_KILLED, f"{stopped.cause}; the agent ran no command that would do that")


def unexpected(error: Exception) -> Stopped:
    """The stop for an exception that Trialyard did not raise on purpose."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Stopped(Stop.HOST_DISK_FULL, f"the worker's disk is full: {error}")
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{os.path.basename(frame.filename)}:{frame.lineno}"
    cause = f"Trialyard failed at {where}: {type(error).__name__}: {error}"
    return Stopped(Stop.INTERNAL_ERROR, cause.encode(errors="replace").decode())
