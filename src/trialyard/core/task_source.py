"""What a task keeps of the source that it was read from, such as a benchmark's own kind of folder."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, cast

from pydantic import ConfigDict, ValidationInfo

from trialyard.core.base import StoredModel
from trialyard.core.errors import InputError
from trialyard.core.registry import Registry

TASK_SOURCE_GROUP = "trialyard.task_sources"


@dataclass(frozen=True)
class SourceTraits:
    """How the tasks of one source differ from the rest. Code outside a source asks these, and never its name."""

    noun: str = "task"
    """What messages call one of its tasks."""
    reference_file: str = "reference.yaml"
    """The file that holds a task's solution, for messages."""
    requires_reference: bool = True
    """A task with no solution fails validation, and does not merely get a warning."""
    needs_own_image: bool = False
    """A task runs only in its own image. That image may lack Python, so the default image is needed too."""
    hidden_files_run_in_attempt: bool = False
    """The protocol runs the hidden files, and not a check, so a regrade cannot apply edits to them."""
    imported_with_prefix: bool = False
    """Imported results may know the task `name` as `ORG/name`."""


class SourceSpec(StoredModel):
    """What a task has beyond the keys of task.yaml. A source adds its fields in a subclass, which the plan stores."""

    traits: ClassVar[SourceTraits] = SourceTraits()

    source: str
    """The name of the source's entry point."""


class UnknownSourceSpec(SourceSpec):
    """The stored spec of a source that is not installed. It keeps every key, so that its run still opens."""

    model_config = ConfigDict(extra="allow")


class _HasSpec(Protocol):
    """As much of `loaders.task_source.TaskSource` as reading a plan needs."""

    spec: ClassVar[type[SourceSpec]]


_SOURCES: Registry[_HasSpec] = Registry(TASK_SOURCE_GROUP, "task source")


def read_source_spec(data: object, info: ValidationInfo) -> object:
    """A stored spec as its source's own class. One that does not name its source is of the field that holds it."""
    if not isinstance(data, dict):
        return data
    fields = {"source": info.field_name} | cast(dict[str, object], data)
    try:
        source = _SOURCES.find(str(fields["source"]))
    except InputError:
        source = None
    spec = source.spec if source else UnknownSourceSpec
    return spec.model_validate(fields, context=info.context)
