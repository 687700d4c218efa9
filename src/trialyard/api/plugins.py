"""The classes that a plugin builds on. `docs/extending.md` says how each kind is written and registered."""

from trialyard.core.base import InputModel
from trialyard.core.doctor import DoctorResult
from trialyard.core.record import Place
from trialyard.core.stops import Stop, Stopped
from trialyard.core.task import Task
from trialyard.core.task_source import SourceSpec, SourceTraits
from trialyard.loaders.task_source import TaskFiles, TaskSource
from trialyard.runner.protocol import Step, TaskProtocol
from trialyard.runner.sandbox.backend import (
    BackendContext,
    Capabilities,
    Cleaned,
    FoundSandbox,
    GuestResponse,
    GuestTransport,
    SandboxBackend,
    SandboxHandle,
)
from trialyard.runner.sandbox.bootstrap import guest_command, guest_env
from trialyard.runner.sandbox.sandbox import Sandbox
from trialyard.runner.sandbox.spec import ContainerSpec, SandboxSpec

__all__ = [
    "BackendContext",
    "Capabilities",
    "Cleaned",
    "ContainerSpec",
    "DoctorResult",
    "FoundSandbox",
    "GuestResponse",
    "GuestTransport",
    "InputModel",
    "Place",
    "Sandbox",
    "SandboxBackend",
    "SandboxHandle",
    "SandboxSpec",
    "SourceSpec",
    "SourceTraits",
    "Step",
    "Stop",
    "Stopped",
    "Task",
    "TaskFiles",
    "TaskProtocol",
    "TaskSource",
    "guest_command",
    "guest_env",
]
