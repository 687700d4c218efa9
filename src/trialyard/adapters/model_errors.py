"""Tells from an error's text whether a request to a model failed, for harnesses that record no more than text."""

import re

from trialyard.core.stops import Stop

_OVERFLOW = re.compile(
    r"ContextWindowExceeded|context[_ ]length[_ ]exceeded|maximum context length|prompt is too long", re.IGNORECASE
)
_REFUSED_CONTENT = re.compile(r"ContentPolicyViolation|content_policy_violation")
_UNREACHED = re.compile(
    r"RateLimit|APIConnection|APITimeout|APIStatusError|\bAPIError|InternalServer|Overloaded|ServiceUnavailable"
    r"|RetryError|AuthenticationError|PermissionDeniedError|ThrottlingException|litellm\.(Timeout|NotFound|BadGateway)"
    r"|API (call )?error|API key is not set|ECONNREFUSED|ECONNRESET|ENOTFOUND|fetch failed"
    r"|(?i:rate limit|too many requests|(error code|status code|status|HTTP):? (40[1-4]|408|429|5\d\d)\b)"
)
_READ_CHARS = 2000


def model_failure(error: str) -> Stop | None:
    """The stop that the text shows. A failed request is the agent's only where its content was the cause."""
    start = error[:_READ_CHARS]
    if _OVERFLOW.search(start):
        return Stop.CONTEXT_OVERFLOW
    if _REFUSED_CONTENT.search(start):
        return Stop.AGENT_ERROR
    return Stop.MODEL_DOWN if _UNREACHED.search(start) else None
