"""Reads the conversation of one sample in an Inspect log."""

from trialyard.core.json import Json, moment, objects, text
from trialyard.traces.conversation import Conversation
from trialyard.traces.messages import read_logs


def is_inspect_sample(document: Json) -> bool:
    """Whether it is one sample, with its messages."""
    return all(key in document for key in ("id", "epoch", "messages", "target"))


def read_inspect_sample(sample: Json) -> Conversation:
    """Its messages. Its events, where they were logged, tell how many calls there were in all."""
    log = {key: sample.get(key) for key in ("messages", "epoch", "metadata")}
    known = {
        "id": f"{text(sample.get('id'))}-epoch-{text(sample.get('epoch'))}",
        "started": moment(sample.get("started_at")),
    }
    read = read_logs([log]).with_ending().model_copy(update=known)
    ran = sum(event.get("event") == "tool" for event in objects(sample.get("events")))
    if ran > len(read.evidence.calls):  # a call that was asked for and never run has no event
        return read.with_stated_calls(ran, "the others are only in its events, as a subagent's are")
    return read
