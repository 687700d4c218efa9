"""The classes that a plugin builds on. `docs/extending.md` says how each kind is written and registered."""

from trialyard.core.agent import AgentBundle, AgentRequirements, AgentTraits, Endpoint
from trialyard.core.base import InputModel
from trialyard.core.check import Check, CheckContext, ProbeRequest, TaskFacts
from trialyard.core.check_outcome import CheckOutcome
from trialyard.core.check_traits import CheckTraits
from trialyard.core.doctor import DoctorResult
from trialyard.core.probes import CommandProbe, FileProbe, Observation, SqlProbe, TablesProbe
from trialyard.core.record import Place
from trialyard.core.stops import Stop, Stopped
from trialyard.core.task import Task
from trialyard.core.task_source import SourceSpec, SourceTraits
from trialyard.llm.api import Accumulator, Encoded, ModelApi, StreamEvent
from trialyard.llm.openai_chat import ChatCompletions
from trialyard.llm.types import FunctionCall, RawRequest, Reply, Request, TokenUsage
from trialyard.loaders.task_source import ImageBuild, TaskFiles, TaskSource
from trialyard.runner.agents.base import Agent
from trialyard.runner.episode import Episode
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
    "Accumulator",
    "Agent",
    "AgentBundle",
    "AgentRequirements",
    "AgentTraits",
    "BackendContext",
    "Capabilities",
    "ChatCompletions",
    "Check",
    "CheckContext",
    "CheckOutcome",
    "CheckTraits",
    "Cleaned",
    "CommandProbe",
    "ContainerSpec",
    "DoctorResult",
    "Encoded",
    "Endpoint",
    "Episode",
    "FileProbe",
    "FoundSandbox",
    "FunctionCall",
    "GuestResponse",
    "GuestTransport",
    "ImageBuild",
    "InputModel",
    "ModelApi",
    "Observation",
    "Place",
    "ProbeRequest",
    "RawRequest",
    "Reply",
    "Request",
    "Sandbox",
    "SandboxBackend",
    "SandboxHandle",
    "SandboxSpec",
    "SourceSpec",
    "SourceTraits",
    "SqlProbe",
    "Step",
    "Stop",
    "Stopped",
    "StreamEvent",
    "TablesProbe",
    "Task",
    "TaskFacts",
    "TaskFiles",
    "TaskProtocol",
    "TaskSource",
    "TokenUsage",
    "guest_command",
    "guest_env",
]
