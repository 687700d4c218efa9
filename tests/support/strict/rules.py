"""The checks that the three protocols share."""

import hashlib
import re


class Refused(Exception):
    """The service turns the request away."""

    def __init__(self, message, *, status=400, param=None, code=None):
        super().__init__(message)
        self.message, self.status, self.param, self.code = message, status, param, code


def require(condition, message, **details):
    if not condition:
        raise Refused(message, **details)


def fields_of(typed_dict):
    return set(typed_dict.__annotations__)


def only_known(value, known, where=""):
    """Refuses a field that is not among `known`, in OpenAI's words."""
    for name in value:
        path = where + name
        require(name in known, f"Unknown parameter: '{path}'.", param=path, code="unknown_parameter")


def has_all(value, names, where=""):
    """Refuses a value that lacks one of these fields, in OpenAI's words."""
    for name in names:
        path = where + name
        present = value.get(name) is not None
        require(present, f"Missing required parameter: '{path}'.", param=path, code="missing_required_parameter")


def check_tool_name(name, where):
    pattern = "^[a-zA-Z0-9_-]+$"
    message = f"Invalid '{where}': string does not match pattern. Expected a string that matches '{pattern}'."
    require(re.fullmatch(pattern, name), message, param=where, code="invalid_value")
    message = f"Invalid '{where}': string too long. Expected a string with maximum length 64."
    require(len(name) <= 64, message, param=where, code="string_above_max_length")


def signature(text):
    """Stands for the signature that a service puts on reasoning."""
    return hashlib.sha256(text.encode()).hexdigest()


def text_of(content):
    """The text of a message's content, which is text or a list of parts."""
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content or ""
