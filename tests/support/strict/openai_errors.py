"""OpenAI's errors, which Chat Completions and Responses share."""

from support.strict.rules import Refused

ERRORS = {
    "rate_limit": Refused(
        "Rate limit reached for m on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000.",
        status=429,
        code="rate_limit_exceeded",
    ),
    "overloaded": Refused("The engine is currently overloaded, please try again later.", status=503),
    "server": Refused("The server had an error while processing your request.", status=500, code="server_error"),
    "overflow": Refused(
        "Your input exceeds the context window of this model. Please adjust your input and try again.",
        code="context_length_exceeded",
    ),
    "filter": Refused(
        "Invalid prompt: your prompt was flagged as potentially violating our usage policy.", code="invalid_prompt"
    ),
    "no_credit": Refused(
        "You exceeded your current quota, please check your plan and billing details.",
        status=429,
        code="insufficient_quota",
    ),
    "bad_key": Refused("Incorrect API key provided.", status=401, code="invalid_api_key"),
    "no_model": Refused(
        "The model `m` does not exist or you do not have access to it.", status=404, code="model_not_found"
    ),
}


def error_body(error):
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    if error.status == 429:
        kind = "insufficient_quota" if error.code == "insufficient_quota" else "tokens"
    return {"error": {"message": error.message, "type": kind, "param": error.param, "code": error.code}}
