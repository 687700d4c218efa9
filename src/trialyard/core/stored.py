"""Reads typed input back from a stored file, by its plain types alone.

A task, an agent or a setting passed the rules of its day when it was typed, and was stored as they left it. Today's
rules may be stricter, or normalise differently, so none of them runs again: they could lock an old run out, or change
a value whose hash keys its evidence.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial, reduce
from types import UnionType
from typing import Annotated, Any, NotRequired, TypeVar, Union, cast, get_args, get_origin

from pydantic import (
    ConfigDict,
    GetCoreSchemaHandler,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    WrapSerializer,
    with_config,
)
from pydantic_core import CoreSchema, core_schema
from typing_extensions import TypedDict

from trialyard.core.base import InputModel
from trialyard.core.errors import InputError
from trialyard.core.registry import Registry

T = TypeVar("T")
M = TypeVar("M", bound=InputModel)


class _ByPlainTypes:
    """Makes pydantic read a field by its plain type. The field is written, and documented, as without it."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        @cache
        def adapter() -> TypeAdapter[object]:
            return TypeAdapter(_plain_type(source))

        def read(value: object, _typed_rules: Callable[[object], object]) -> object:
            return adapter().validate_python(value)

        return core_schema.no_info_wrap_validator_function(read, handler(source))


Stored = Annotated[T, _ByPlainTypes()]
"""A stored model's field that holds typed input, as in `task: Stored[Task]`. It goes round the whole annotation."""


class Opaque(InputModel):
    """A stored spec of a kind that is not installed. It keeps every key, and is written back as it was read."""

    model_config = ConfigDict(extra="allow")


def stored_kinds(registry: Registry[Any], name: str, opaque: type[Opaque]) -> Sequence[type[InputModel]]:
    """The classes to try for a stored spec of the kind `name`: what `InputModel.stored_classes` returns.

    A run opens without its plugin, so a plugin that is missing, cannot be loaded or no longer fits the stored keys
    gives `opaque`.
    """
    if name in registry.built_in_names():
        return [registry.get(name)]
    try:
        return [registry.get(name), opaque]
    except InputError:
        return [opaque]


def read_stored(model: type[M], data: object) -> M:
    """Stored JSON as `model`, or as the subclass that its `stored_classes` chooses.

    Raises:
        ValueError: A value is not of its field's type, a required key is missing or a key is unknown.
    """
    if isinstance(data, model):
        return data
    if not isinstance(data, dict):
        raise ValueError(f"expected the keys of a {model.__name__}")
    keys = cast(Mapping[str, object], data)
    *preferred, last = model.stored_classes(keys)
    for choice in preferred:
        try:
            return cast(M, _construct(choice, keys))
        except ValidationError:
            continue
    return cast(M, _construct(last, keys))


def _construct(model: type[InputModel], keys: Mapping[str, object]) -> InputModel:
    values = _fields_adapter(model).validate_python(keys)
    return model.model_construct(**values)


@cache
def _fields_adapter(model: type[InputModel]) -> TypeAdapter[dict[str, Any]]:
    """Checks a model's stored keys against the plain types of its fields."""
    model.model_rebuild()  # Resolves forward references, and lets pydantic write a model that it never validated.
    types: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        plain = _plain_type(field.rebuild_annotation())
        types[field.alias or name] = plain if field.is_required() else NotRequired[plain]
    # An unknown key is a condition that this release would leave out without a word.
    extra = "allow" if model.model_config.get("extra") == "allow" else "forbid"
    fields = cast(Any, TypedDict)(model.__name__, types)
    return TypeAdapter(with_config(ConfigDict(extra=extra))(fields))


def _either(left: Any, right: Any) -> Any:
    return left | right


def _plain_type(annotation: Any) -> Any:
    """An annotation without its validators and constraints, and with each model of typed input read as stored."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        inner, *metadata = arguments
        has_own_stored_form = any(isinstance(item, PlainSerializer | WrapSerializer) for item in metadata)
        return annotation if has_own_stored_form else _plain_type(inner)
    if origin in (Union, UnionType):
        return reduce(_either, map(_plain_type, arguments))
    if isinstance(origin, type) and arguments:
        return cast(Any, origin)[tuple(map(_plain_type, arguments))]
    if isinstance(annotation, type) and issubclass(annotation, InputModel):
        return Annotated[object, PlainValidator(partial(read_stored, annotation))]
    return cast(Any, annotation)
