"""The user's side of a conversation: the task's scripted turns, and then a model that plays its persona."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from trialyard.core.environment import User
from trialyard.core.evidence import Event, Message
from trialyard.core.stops import Stop, Stopped
from trialyard.llm.client import ModelClient
from trialyard.llm.types import ReplyEnding, Request, TextMessage
from trialyard.runner.tracing import Trace

_END = "[END]"
_BRIEF = f"""You are a user talking to an AI assistant. Stay in this role, and never do the assistant's work:

{{persona}}

Reply with your next message only. Once your need is met, or plainly cannot be, reply with exactly {_END}"""


class UserTurn(NamedTuple):
    """What the user says. After the agent's reply to a last turn, the conversation is over."""

    text: str
    is_last: bool = False


async def next_turn(
    user: User, transcript: Sequence[Event], model: ModelClient | None, seed: int, trace: Trace
) -> UserTurn | None:
    """What the user says now, or None where the conversation is over."""
    said = [event for event in transcript if isinstance(event, Message) and event.role != "system" and event.text]
    taken = sum(message.role == "user" for message in said) - 1
    if taken < len(user.turns):
        return UserTurn(user.turns[taken])
    if not (user.persona and model) or taken >= user.max_turns:
        return None
    request = Request(_from_the_users_side(said), _BRIEF.format(persona=user.persona), purpose="user_model", seed=seed)
    try:
        with trace.span("user_turn", {"gen_ai.request.model": model.endpoint.model}):
            reply = (await model.chat(request)).reply
    except Stopped as stopped:
        raise Stopped(Stop.USER_MODEL_DOWN, f"the model that plays the user failed: {stopped.cause}") from None
    if reply.ending is not ReplyEnding.COMPLETE:
        raise Stopped(Stop.USER_MODEL_DOWN, f"the model that plays the user was cut off: {reply.finish_reason}")
    if not reply.text.strip():
        raise Stopped(Stop.USER_MODEL_DOWN, "the model that plays the user said nothing")
    words, ends = re.subn(rf"[*`]*{re.escape(_END)}[*`]*", "", reply.text)
    if ends and not any(map(str.isalnum, words)):
        return None
    return UserTurn(words.strip(), is_last=bool(ends))


def _from_the_users_side(said: Sequence[Message]) -> list[TextMessage]:
    """The conversation with its roles swapped. They must alternate, and the other side must speak first and last."""
    turns = [TextMessage("user", "How can I help?")]
    for message in said:
        role = "assistant" if message.role == "user" else "user"
        earlier = f"{turns.pop().text}\n\n" if turns[-1].role == role else ""
        turns.append(TextMessage(role, earlier + message.text))
    if turns[-1].role == "assistant":
        turns.append(TextMessage("user", "(The assistant said nothing.)"))
    return turns
