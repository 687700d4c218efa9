"""Chat completions as real OpenAI-compatible servers send them, which is looser than the specification."""

import json
from typing import cast

from pydantic import AliasChoices, Field, JsonValue, field_validator

from ..contracts.model import Model

MAX_ARGUMENT_DEPTH = 50

Json = dict[str, JsonValue]


class Function(Model):
    """A tool that the model asked for. Servers give its arguments as text or as an object."""

    name: str = ""
    arguments: JsonValue = None

    def parsed(self) -> Json | str:
        """The arguments as an object, or as the text that was sent where they are not one."""
        text = self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments or {})
        try:
            value = json.loads(text.strip() or "{}")
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # what cannot be stored is no argument
        except (ValueError, RecursionError):
            return text
        return (
            cast(Json, value) if isinstance(value, dict) and _depth(cast(Json, value)) <= MAX_ARGUMENT_DEPTH else text
        )


def _depth(value: JsonValue) -> int:
    level, depth = [value], 0
    while level:
        groups = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        level, depth = [item for group in groups for item in group], depth + 1
    return depth


class Call(Model):
    """One entry of `tool_calls`."""

    id: str | None = None
    function: Function


class Said(Model):
    """The assistant's message."""

    content: str = ""
    reasoning: str | None = Field(None, validation_alias=AliasChoices("reasoning", "reasoning_content"))
    tool_calls: tuple[Call, ...] | None = None

    @field_validator("content", mode="before")
    @classmethod
    def _as_text(cls, content: JsonValue) -> JsonValue:
        if isinstance(content, list):
            return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
        return content or ""


class Choice(Model):
    """One completion. Only the first is used."""

    message: Said
    finish_reason: str | None = None


class Tokens(Model):
    """The server's own count, where it gives one."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Completion(Model):
    """A reply to one request."""

    id: str | None = None
    model: str | None = None
    choices: tuple[Choice, ...] = Field(min_length=1)
    usage: Tokens | None = None

    @property
    def message(self) -> Said:
        """What the model said."""
        return self.choices[0].message
