"""The classes that a plugin builds on. `docs/extending.md` says how each kind is written and registered."""

from trialyard.core.base import InputModel
from trialyard.core.task import Task
from trialyard.core.task_source import SourceSpec, SourceTraits
from trialyard.loaders.task_source import TaskFiles, TaskSource
from trialyard.runner.protocol import Step, TaskProtocol

__all__ = [
    "InputModel",
    "SourceSpec",
    "SourceTraits",
    "Step",
    "Task",
    "TaskFiles",
    "TaskProtocol",
    "TaskSource",
]
