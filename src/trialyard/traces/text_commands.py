"""Recognises an agent that writes its commands in its replies, and so makes calls that no transcript lists."""

import re
from collections.abc import Sequence
from itertools import pairwise

from trialyard.core.evidence import Message

_COMMAND = re.compile(
    r"```mswea_bash_command|<mswea_bash_command>"  # mini-swe-agent
    r"|<function=\w|<execute_(?:bash|ipython)>"  # OpenHands
    r"|<tool_call>|<execute_command>"  # Hermes and Qwen templates, Cline
    r"|<invoke name=|\[TOOL_CALLS\]|<\|python_tag\|>|```tool_code"  # models as raw text
    r'|"keystrokes"|<keystrokes\b'  # Terminus
    r"|^Action Input:|^Action:\s{0,9}[{`]",  # ReAct
    re.MULTILINE,
)
_OUTPUT = re.compile(
    r'\s*(?:<returncode>|\{\s*"returncode"|<tool_response>|observation:|execution result of|api output:'
    r"|new terminal output:|<function_results>|exitcode: \d)",
    re.IGNORECASE,
)


def has_text_commands(messages: Sequence[Message]) -> bool:
    """Whether a reply holds a command in a harness's own notation, or is answered with a command's output."""
    if any(message.role == "assistant" and _COMMAND.search(message.text) for message in messages):
        return True
    return any(
        reply.role == "assistant" and after.role != "assistant" and _OUTPUT.match(after.text)
        for reply, after in pairwise(messages)
    )
