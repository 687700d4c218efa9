"""Forgiving access to JSON that other programs wrote."""

import json
import re
from datetime import UTC, datetime

from pydantic import JsonValue

Json = dict[str, JsonValue]

DECODER = json.JSONDecoder(parse_constant=lambda _: None)
_NUMBER = re.compile(r"\d{1,30}(\.\d+)?(e-\d+)?")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def fix_surrogates(value: JsonValue, source: str) -> JsonValue:
    """The value that `source` decoded to, less any half of an emoji that an exporter cut, which cannot be stored."""
    if not _SURROGATE.search(source):
        return value
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def parsed(value: JsonValue) -> JsonValue:
    """The object or list that a text spells, else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return fix_surrogates(DECODER.decode(value), value)
        except (ValueError, RecursionError):
            pass
    return value


def mapping(value: JsonValue) -> Json:
    """The object, or an empty one."""
    return value if isinstance(value, dict) else {}


def listed(value: JsonValue) -> list[JsonValue]:
    """The list, or a lone value as one."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def text(value: JsonValue) -> str:
    """Text as it is, nothing as no text, and all else as JSON."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def content_text(content: JsonValue) -> str:
    """A message's content as text, whether it is text or a list of parts. An image or a sound is only named."""
    parts = [mapping(part) for part in content] if isinstance(content, list) else []
    if not parts or not all("text" in part or str(part.get("type")).startswith(("image", "audio")) for part in parts):
        return text(content)
    return "\n".join(text(part.get("text")) if "text" in part else f"[{part['type']}]" for part in parts)


def first(source: Json, *keys: str) -> JsonValue:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None


def present(values: Json) -> Json:
    """The entries that have a value."""
    return {key: value for key, value in values.items() if value is not None}


def objects(value: JsonValue) -> list[Json]:
    """The objects in a list, or a lone object as one."""
    return [item for item in listed(value) if isinstance(item, dict)]


def number(value: JsonValue) -> float | None:
    """A number, which OTLP may spell as text."""
    is_number = isinstance(value, int | float | str) and _NUMBER.fullmatch(str(value))
    return float(str(value)) if is_number else None


def moment(value: JsonValue) -> float | None:
    """An ISO 8601 time, or a count of seconds, milli-, micro- or nanoseconds since 1970, as seconds."""
    if (count := number(value)) is not None:
        while count > 1e11:
            count /= 1000
        return count
    try:
        time = datetime.fromisoformat(text(value))
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
