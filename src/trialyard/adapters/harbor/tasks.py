"""Reads a Harbor (Terminal-Bench) task folder as a task."""

import hashlib
import os
import re
import shlex
import tomllib
from pathlib import Path
from typing import cast

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from trialyard.adapters.harbor.config import StepSection, TaskToml
from trialyard.adapters.harbor.reward import RewardCheck
from trialyard.adapters.harbor.spec import HarborSpec, Stage
from trialyard.core.environment import Environment, McpServer, Resource
from trialyard.core.task import Limits, Script, ScriptStep, Task
from trialyard.loaders.task_source import ImageBuild, TaskFiles
from trialyard.loaders.yaml import MAX_FILE_BYTES

AGENT_SECONDS = 3600
"""Where the task sets no limit."""
VERIFIER_SECONDS = 600
TOOL_CALLS = 1000

_PACKAGE_NAME = re.compile(r"[\w.-]{1,60}/[\w.-]{1,139}", re.ASCII)
_REWARDED = (RewardCheck(name="reward", reward=1),)
_UNSUPPORTED_FILES = {
    "environment/docker-compose.yaml": "Compose",
    "environment/docker-compose.yml": "Compose",
    "tests/Dockerfile": "a separate verifier image",
    "trajectory.json": "prior context",
}


def read_harbor_folder(file: Path) -> TaskFiles:
    """The task, named as Harbor names it. One that cannot run says why, so that the rest of a large suite can."""
    folder = Path(os.path.abspath(file.parent))
    name = folder.name
    try:
        toml = tomllib.loads(_text(file))
        name = _package_name(toml) or name
        return _files(name, folder, TaskToml.model_validate(toml))
    except ValidationError as error:
        why = "; ".join(dict.fromkeys(map(_complaint, error.errors())))
    except OSError as error:
        why = f"{error.filename}: {error.strerror}"
    except (ValueError, RecursionError) as error:
        why = str(error)
    stub = Task(id=name, instruction="-", outcome=_REWARDED)
    return TaskFiles(stub, folder, unsupported=f"{file}: {why}", alias=folder.name)


def _package_name(toml: dict[str, object]) -> str | None:
    """`[task] name`, where it has the form that Harbor accepts."""
    package = toml.get("task")
    name = cast(dict[str, object], package).get("name") if isinstance(package, dict) else None
    return name if isinstance(name, str) and _PACKAGE_NAME.fullmatch(name) else None


def _complaint(problem: ErrorDetails) -> str:
    keys = [str(key) for key in (*problem["loc"], problem.get("ctx", {}).get("key")) if key is not None]
    if problem["type"] in ("unknown_key", "literal_error"):
        value = f" = {problem['input']!r}" if problem["type"] == "literal_error" else ""
        return f"{'.'.join(keys)}{value} is not supported"
    return f"{'.'.join(keys)}: {problem['msg'].removeprefix('Value error, ')}"


def _text(file: Path) -> str:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{file.name} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    return file.read_text("utf-8-sig")


def _files(task_id: str, folder: Path, config: TaskToml) -> TaskFiles:
    stages = [_stage(folder, config, step) for step in config.steps or [None]]
    for place in dict.fromkeys(["", *(stage.folder for stage in stages)]):
        for name, feature in _UNSUPPORTED_FILES.items():
            if (folder / place / name).exists():
                raise ValueError(f"{feature} ({Path(place, name)}) is not supported")
    container, context = config.environment, folder / "environment"
    task = Task(
        id=task_id,
        instruction=stages[0].instruction,
        tags=_tags(config.metadata),
        tools=("shell",),
        limits=Limits(
            seconds=sum(stage.seconds for stage in stages),
            steps=TOOL_CALLS,
            tool_seconds=max(stage.seconds for stage in stages),
        ),
        environment=_environment(folder, config),
        harbor=HarborSpec(
            stages=tuple(stages),
            workdir=container.workdir,
            healthcheck=container.healthcheck,
            strategy=config.multi_step_reward_strategy,
        ),
        outcome=_REWARDED,
    )
    solve = shlex.join(
        ["env", *(f"{name}={value}" for name, value in config.solution.env.items()), "/solution/solve.sh"]
    )
    has_solution = all((folder / stage.folder / "solution/solve.sh").is_file() for stage in stages)
    reference = Script(steps=(ScriptStep(tool="shell", args={"command": f"chmod +x /solution/solve.sh; {solve}"}),))
    return TaskFiles(
        task,
        folder,
        scripts={"reference": reference} if has_solution else {},
        hidden={name: folder / name for name in ("tests", "solution", "steps") if (folder / name).is_dir()},
        builds={} if container.docker_image else {task.environment.image: ImageBuild(context, context / "Dockerfile")},
        alias=folder.name,
    )


def _tags(metadata: dict[str, object]) -> tuple[str, ...]:
    tags = metadata.get("tags")
    labels = cast(list[object], tags) if isinstance(tags, list) else []
    labels = [*labels, metadata.get("category"), metadata.get("difficulty")]
    return tuple(dict.fromkeys(label for label in labels if isinstance(label, str)))


def _stage(folder: Path, config: TaskToml, step: StepSection | None) -> Stage:
    if step and ("/" in step.name or step.name in ("", ".", "..")):
        raise ValueError(f"'{step.name}' cannot name a step")
    place = f"steps/{step.name}" if step else ""
    step = step or StepSection(name="")
    if not any((base / "tests/test.sh").is_file() for base in (folder, folder / place)):
        raise ValueError(f"there is no {Path(place, 'tests/test.sh')}")
    return Stage(
        folder=place,
        instruction=_without_canary(_text(folder / place / "instruction.md")),
        seconds=step.agent.timeout_sec or config.agent.timeout_sec or AGENT_SECONDS,
        verifier_seconds=step.verifier.timeout_sec or config.verifier.timeout_sec or VERIFIER_SECONDS,
        verifier_env=config.verifier.env | step.verifier.env,
        min_reward=step.min_reward if isinstance(step.min_reward, dict) else {"reward": step.min_reward},
        healthcheck=step.healthcheck,
        artifacts=(*config.artifacts, *step.artifacts),
    )


def _without_canary(instruction: str) -> str:
    """The comment that marks benchmark data is not for the agent."""
    return re.sub(r"(?i)\A(?:(?:<!--.*canary.*-->|#.*canary.*)\n\s*)+", "", instruction)


def _environment(folder: Path, config: TaskToml) -> Environment:
    container, usual = config.environment, Environment()
    mode = container.network_mode or ("public" if container.allow_internet else "no-network")
    phases = [phase for part in (config, *config.steps) for phase in (part.agent, part.verifier)]
    if any(phase.network_mode not in (None, mode) for phase in phases):
        raise ValueError("a network_mode that differs between phases is not supported")
    return Environment(
        image=container.docker_image or _built_image(folder),
        # Harbor's sizes are limits, as Docker applies them, and not reservations.
        cpu=Resource(request=usual.cpu.request, limit=f"{container.cpus:g}"),
        memory=Resource(request=usual.memory.request, limit=f"{container.memory_mb or container.memory}Mi"),
        disk=Resource(request=usual.disk.request, limit=f"{container.storage_mb or container.storage}Mi"),
        processes=4096,
        gpus=container.gpus,
        network=mode == "public",
        root=True,
        env=container.env,
        keep_processes=True,
        mcp=tuple(
            McpServer(
                name=server.name, url=server.url, command=server.command and shlex.join([server.command, *server.args])
            )
            for server in container.mcp_servers
        ),
    )


def _built_image(folder: Path) -> str:
    """Its tag is a hash of the build's files, so an edited task never runs on a stale image."""
    context = folder / "environment"
    last_stage = re.split(r"(?im)^\s*FROM\s", _text(context / "Dockerfile"))[-1]
    if re.search(r"(?m)^\s*ENTRYPOINT\s+(?!\[\s*\])", last_stage):
        raise ValueError("an ENTRYPOINT (environment/Dockerfile) is not supported")
    content = hashlib.sha256()
    for path in sorted(path for path in context.rglob("*") if path.is_file()):
        with path.open("rb") as file:
            content.update(os.fsencode(path.relative_to(context)) + hashlib.file_digest(file, "sha256").digest())
    name = re.sub("[^a-z0-9]+", "-", folder.name.lower()).strip("-") or "task"
    return f"harbor/{name}:{content.hexdigest()[:12]}"
