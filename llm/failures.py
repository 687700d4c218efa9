"""The one table of replies that are no answer, and what each means.

A failed request is the agent's only where a row says so. A reply that no row knows is the server's or the set-up's.
"""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from pydantic import JsonValue

from ..contracts.traces.values import first, listed, mapping, number, parsed, text

MAX_REPLY_BYTES = 16 << 20
MAX_WORDS_CHARS = 2000
IN_BAND = 200
"""The status of an error that came inside a 200 and has no code of its own."""


class Fault(Enum):
    """What a failed request means."""

    OVERFLOW = "the conversation does not fit the model's context"
    FILTERED = "a filter refused the conversation"
    MALFORMED_CALL = "the model wrote a tool call that its server could not read"
    RATE_LIMIT = "wait, and ask again"
    TRANSIENT = "ask again"
    REFUSED = "the server will refuse this request again"
    SET_UP = "the server will refuse every request, for the account's sake or its own settings"


@dataclass(frozen=True)
class Failure:
    """A request that gave no reply. `status` is 0 where no HTTP answer came."""

    status: int
    text: str
    silent: bool = False
    retry_after_seconds: float = 0
    words: str = ""
    """The error's own message and codes, without any part of the request that the server repeated."""
    body: JsonValue = None

    @property
    def is_refusal(self) -> bool:
        """The server understood, said no, and will say so again."""
        return 300 <= self.status < 500 and self.status not in (408, 409, 425, 429, 499)


class Row(NamedTuple):
    """Replies with one of these statuses and these words mean this. `source` is where that is shown."""

    fault: Fault
    statuses: Container[int]
    words: str
    source: str


_ANY = range(600)
_ANSWERED = range(200, 600)
_REQUEST = (IN_BAND, 400, 413, 422)

ROWS = (
    Row(
        Fault.TRANSIENT,
        _ANY,
        r"context size has been exceeded|failed to find a memory slot|no kv cache slot",
        "llama.cpp sends this to every slot when their shared cache is full: ggml-org/llama.cpp issue 23652",
    ),
    Row(
        Fault.SET_UP,
        (0,),
        r"certificate",
        "OpenSSL's CERTIFICATE_VERIFY_FAILED: the server's CA is not trusted here",
    ),
    Row(
        Fault.SET_UP,
        _ANSWERED,
        r"insufficient_quota|billing_(error|not_active|hard_limit)|account_deactivated|credit balance is too low"
        r"|budget_exceeded|budget has been exceeded|exceeded_current_quota|insufficient (balance|credits)"
        r"|reached your specified .{0,20}usage limits|api key (not valid|expired)|no_db_connection"
        r"|invalid model name passed",
        "The account: OpenAI's error codes; Anthropic's billing_error and spend limits; "
        "LiteLLM's budgets, keys and names; Moonshot, DeepSeek, OpenRouter and Gemini",
    ),
    Row(
        Fault.SET_UP,
        _ANSWERED,
        r"--jinja|--enable-auto-tool-choice|--tool-call-parser|does not support tools",
        "Tool calling is off: llama.cpp's, vLLM's and Ollama's servers",
    ),
    Row(
        Fault.REFUSED,
        (413, 429),
        r"request too large for",
        "OpenAI and Groq, where one request is over the account's tokens a minute, so that no wait helps",
    ),
    Row(Fault.RATE_LIMIT, (429,), r"", "RFC 6585. Bedrock's 'Too many tokens' and Gemini's 'quota' are of this kind"),
    Row(
        Fault.RATE_LIMIT,
        _ANSWERED,
        r"rate[ _]?limit|too many requests|throttlingexception",
        "Anthropic's rate_limit_error and the Responses API's rate_limit_exceeded, which can come in mid-stream",
    ),
    Row(
        Fault.OVERFLOW,
        _ANSWERED,
        r"exceed_context_size_error|context_length_exceeded|ContextWindowExceededError",
        "The codes of llama.cpp, OpenAI and LiteLLM",
    ),
    Row(
        Fault.OVERFLOW,
        _REQUEST,
        r"context[ _-]?(length|size|window|limit)|(prompt|input) (is )?too long|too many (input )?tokens"
        r"|maximum (model|prompt) length|exceeds the maximum number of tokens|exceeded model token limit"
        r"|reduce the length of the messages|request_too_large|`inputs` tokens \+ `max_new_tokens`",
        "The messages of vLLM, SGLang, Anthropic, Bedrock, xAI, Gemini, Moonshot, Groq and TGI",
    ),
    Row(
        Fault.FILTERED,
        (*_REQUEST, 403, 451),
        r"content[ _-]?(filter|policy|management policy)|ContentPolicyViolation|ResponsibleAIPolicyViolation"
        r"|invalid_prompt|(was|been) flagged|data_?inspection_?failed|content exists risk|prohibited_content",
        "Azure's content_filter; OpenAI's invalid_prompt; LiteLLM; OpenRouter's moderation; Alibaba; DeepSeek; Gemini",
    ),
    Row(
        Fault.MALFORMED_CALL,
        _ANSWERED,
        r"failed to parse (tool call arguments|input at pos)|model produced output that does not match"
        r"|error parsing tool call|tool_use_failed|malformed_function_call|invalid diff: now finding less tool calls",
        "The tool parsers of llama.cpp, Ollama, Groq and Gemini",
    ),
    Row(Fault.SET_UP, (401, 402, 407), r"", "RFC 9110: the key, the payment or the proxy's password"),
    Row(
        Fault.SET_UP,
        (IN_BAND,),
        r"authentication_error|invalid_api_key",
        "The same in an error event of Anthropic or OpenAI",
    ),
)


def classify(failure: Failure) -> Fault:
    """What the first row that fits says."""
    for row in ROWS:
        if failure.status in row.statuses and re.search(row.words, failure.words, re.IGNORECASE):
            return row.fault
    return Fault.REFUSED if failure.is_refusal else Fault.TRANSIENT


def http_failure(status: int, body: JsonValue, retry_after_seconds: float = 0) -> Failure:
    """An error that a server sent. One inside a 200 takes the status of its own code."""
    body = parsed(body)
    error = _error(body)
    message = " ".join(text(first(error, "message", "detail") or body).split())
    words = " ".join(_words(error)) or message
    summary = f"HTTP {status} {message[:400]}".strip()
    if status == IN_BAND:
        code = number(first(error, "code", "status_code", "status")) or 0
        status = int(code) if 400 <= code < 600 else IN_BAND
        summary = f"an error inside HTTP 200: {message[:400]}"
    return Failure(status, summary, retry_after_seconds=retry_after_seconds, words=words[:MAX_WORDS_CHARS], body=body)


def _error(body: JsonValue) -> dict[str, JsonValue]:
    """Gemini wraps its error in a list, and Ollama's is plain text."""
    outer = mapping(next(iter(listed(body)), None))
    inner = outer.get("error")
    if isinstance(inner, str):
        return outer | {"message": f"{inner} {text(outer.get('message'))}".strip()}
    return mapping(inner) or outer


def _words(error: JsonValue, depth: int = 0) -> Iterator[str]:
    """Only the keys that describe an error: a validation error also repeats the request, under `input`."""
    keys = ("message", "msg", "type", "code", "status", "param", "loc", "detail", "details", "retryDelay")
    wrappers = ("error", "innererror", "metadata", "raw")
    for each in listed(error) if depth < 6 else ():
        if isinstance(each, dict):
            for key in (*keys, *wrappers):
                yield from _words(each.get(key), depth + 1)
        else:
            yield text(each)
