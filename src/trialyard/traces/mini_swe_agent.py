"""Reads a trajectory of mini-swe-agent, whose commands are tool calls or, as its settings decide, only text."""

from trialyard.core.json import Json, listed, mapping, objects, text
from trialyard.traces.conversation import Conversation
from trialyard.traces.messages import read_logs


def is_mini_swe_agent(document: Json) -> bool:
    """Whether it is a `.traj.json` that names its format. The oldest are bare lists of messages."""
    return text(document.get("trajectory_format")).startswith("mini-swe-agent")


def read_mini_swe_agent(document: Json) -> Conversation:
    """The trajectory's conversation. The agent does nothing but run commands, so one with no call hides them."""
    read = read_logs([document]).with_hidden_calls().with_id(text(document.get("instance_id")))
    if mapping(document.get("info")).get("exit_status"):
        read = read.with_ending()
    replies = (message for message in objects(document.get("messages")) if message.get("role") != "user")
    actions = sum(len(listed(mapping(reply.get("extra")).get("actions"))) for reply in replies)
    return read.with_stated_calls(actions or None, "its commands are only text")
