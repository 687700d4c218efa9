"""The user's side of a conversation: the task's scripted turns, and then a model that plays its persona."""

from collections.abc import Sequence

from ..contracts.environment import User
from ..contracts.evidence import Event, Message
from ..contracts.policy import Stop, Stopped
from ..llm.client import ModelClient
from ..llm.wire import Json
from .spans import Trace

_END = "[END]"
_BRIEF = f"""You are a user talking to an AI assistant. Stay in this role, and never do the assistant's work:

{{persona}}

Reply with your next message only. Once your need is met, or plainly cannot be, reply with exactly {_END}"""


async def next_turn(
    user: User, transcript: Sequence[Event], model: ModelClient | None, seed: int, trace: Trace
) -> str | None:
    """What the user says now, or None where the conversation is over."""
    said = [event for event in transcript if isinstance(event, Message) and event.role != "system" and event.text]
    taken = sum(message.role == "user" for message in said) - 1
    if taken < len(user.turns):
        return user.turns[taken]
    if not (user.persona and model) or taken >= user.max_turns:
        return None
    messages: list[Json] = [
        {"role": "system", "content": _BRIEF.format(persona=user.persona)},
        {"role": "user", "content": "How can I help?"},
    ]
    for message in said:
        role = "assistant" if message.role == "user" else "user"
        earlier = f"{messages.pop()['content']}\n\n" if messages[-1]["role"] == role else ""  # roles must alternate
        messages.append({"role": role, "content": earlier + message.text})
    if messages[-1]["role"] == "assistant":
        messages.append({"role": "user", "content": "(The assistant said nothing.)"})
    try:
        with trace.span("user_turn", {"gen_ai.request.model": model.endpoint.model}):
            reply = await model.chat({"messages": [*messages], "seed": seed})
    except Stopped as stopped:
        raise Stopped(Stop.USER_MODEL_DOWN, f"the model that plays the user failed: {stopped.cause}") from None
    if not (text := reply.completion.message.content.strip()):
        raise Stopped(Stop.USER_MODEL_DOWN, "the model that plays the user said nothing")
    return None if _END in text else text
