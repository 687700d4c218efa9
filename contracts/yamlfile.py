"""Reads a YAML file into a model, with errors that name the file, the line and the cause."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar, cast

import yaml
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from .errors import InputError

T = TypeVar("T")
Location = tuple[str | int, ...]

MAX_FILE_BYTES = 1 << 20
MAX_DEPTH = 40
MAX_VALUES = 200_000

# YAML 1.2's plain scalars. Under 1.1, PyYAML's own, `no` is false, `1:30` is 90 and `010` is 8.
_WORDS: dict[str, object] = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]*)\.[0-9]*|\.[0-9]+|[1-9][0-9]*(?=[eE]))([eE][-+]?[0-9]+)?")


@dataclass
class Document:
    """A parsed file that remembers where each value stood and how it was spelt."""

    path: Path
    data: object = None
    lines: dict[Location, int] = field(default_factory=dict[Location, int])
    spelling: dict[Location, str] = field(default_factory=dict[Location, str])

    def to(self, adapter: TypeAdapter[T]) -> T:
        """Validates the document. Where text is wanted, `true` or `3.10` is taken as the text that was typed."""
        while True:
            try:
                return adapter.validate_python(self.data)
            except ValidationError as error:
                problems = error.errors(include_url=False)
                typed = {self._locate(p) for p in problems if p["type"] == "string_type"} & self.spelling.keys()
                if not typed:
                    raise InputError("\n".join(dict.fromkeys(map(self._describe, problems[:5])))) from None
                for location in typed:
                    self._put(location, self.spelling.pop(location))

    def _put(self, location: Location, value: object) -> None:
        holder = self.data
        for step in location[:-1]:
            holder = cast(dict[object, object], holder)[step]
        cast(dict[object, object], holder)[location[-1]] = value

    def _locate(self, problem: ErrorDetails) -> Location:
        """Pydantic's location, less the union tags that are not keys of the file."""
        found: Location = ()
        for step in (*problem["loc"], problem.get("ctx", {}).get("key", "")):
            if (*found, step) in self.lines:
                found = (*found, step)
        return found

    def _describe(self, problem: ErrorDetails) -> str:
        location = self._locate(problem)
        key = next((step for step in reversed(location) if isinstance(step, str)), "")
        cause = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "missing":
            cause = f"'{problem['loc'][-1]}' is missing"
        elif problem["type"] in ("model_type", "model_attributes_type", "dict_type"):
            cause = f"{key or 'the file'} must hold keys and values, such as `key: value`"
        elif key and problem["type"] != "unknown_key":
            cause = f"{key}: {cause}"
        return f"{self.path}:{self.lines.get(location, 1)}: {cause}"

    def _walk(self, node: yaml.Node, location: Location) -> object:
        line = self.lines.setdefault(location, node.start_mark.line + 1)
        if len(location) > MAX_DEPTH or len(self.lines) > MAX_VALUES:
            raise InputError(f"{self.path}:{line}: over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values")
        if isinstance(node, yaml.SequenceNode):
            return [self._walk(item, (*location, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return {key: self._walk(value, (*location, key)) for key, value in self._pairs(node, location).items()}
        # JSON, which is YAML too, spells an emoji as two escapes.
        text = cast(str, node.value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        value = text if cast(yaml.ScalarNode, node).style else plain_scalar(text)
        if value is not None and value is not text and location:
            self.spelling[location] = text
        return value

    def _pairs(self, node: yaml.MappingNode, location: Location) -> dict[str, yaml.Node]:
        merged: dict[str, yaml.Node] = {}
        own: dict[str, yaml.Node] = {}
        for key, value in cast(list[tuple[yaml.Node, yaml.Node]], node.value):
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{self.path}:{line}: a key must be plain text; quote a value that starts with '{{'")
            if key.value == "<<" and isinstance(value, yaml.MappingNode):
                merged |= self._pairs(value, location)
            elif key.value in own:
                raise InputError(f"{self.path}:{line}: '{key.value}' is given twice; keep one")
            else:
                own[key.value] = value
                self.lines[(*location, key.value)] = line
        return merged | own

    @classmethod
    def read(cls, path: Path) -> "Document":
        """Parses `path`, or says why it cannot."""
        document = cls(path)
        compose = cast(Callable[[bytes, type], yaml.Node | None], yaml.compose)  # pyright: ignore[reportUnknownMemberType]
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"{path}: over the limit of {MAX_FILE_BYTES >> 20} MiB for a YAML file")
            node = compose(path.read_bytes(), yaml.BaseLoader)
            document.data = document._walk(node, ()) if node else {}
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except RecursionError:
            raise InputError(f"{path}: nested over the limit of {MAX_DEPTH} levels") from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(f"{path}:{line}: not valid YAML: {error.problem}{_hint(error.problem or '')}") from None
        except yaml.YAMLError:
            raise InputError(f"{path}: holds bytes that are not UTF-8 text; save it as UTF-8") from None
        return document


def _hint(problem: str) -> str:
    if "'\\t'" in problem:
        return "; indent with spaces, not tabs"
    return "; quote a value that holds ': '" if "mapping values" in problem else ""


def plain_scalar(text: str) -> object:
    """What unquoted text stands for: nothing, a truth value, a number, or itself."""
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else _WORDS.get(text.lower(), text)


def read_yaml(path: Path, model: type[T]) -> T:
    """The file at `path` as a `model`."""
    return Document.read(path).to(TypeAdapter(model))
