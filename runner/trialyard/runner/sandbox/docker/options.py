"""The options of a sandbox's containers: limited and locked down, unless the task asks otherwise."""

from trialyard.core.environment import parse_quantity
from trialyard.runner.sandbox.docker.engine import Engine
from trialyard.runner.sandbox.spec import ROOT_USER, ContainerSpec

NO_NETWORK = "--network=none"

_LEAST_MEMORY_BYTES = 6 << 20
_LEAST_CPUS = 0.01
_THREADS_PER_PROCESS = 4
_SERVER_THREADS = 256
_TO_GIVE_UP_ROOT = ("DAC_OVERRIDE", "SETGID", "SETPCAP", "SETUID")


def limit_options(engine: Engine, container: ContainerSpec) -> list[str]:
    """Those of a container's limits that the engine can apply. It refuses more CPUs than it has.

    The engine's limit counts threads, so it only backs up the guest server's count of processes.
    """
    options: list[str] = []
    if "memory" in engine.limits:
        memory_bytes = max(int(parse_quantity(container.memory.limit)), _LEAST_MEMORY_BYTES)
        options += [f"--memory={memory_bytes}", f"--memory-swap={memory_bytes}"]
    if "cpu" in engine.limits:
        cpus = min(max(parse_quantity(container.cpu.limit), _LEAST_CPUS), engine.cpus)
        options.append(f"--cpus={cpus:.3f}")
    if "processes" in engine.limits:
        options.append(f"--pids-limit={container.processes * _THREADS_PER_PROCESS + _SERVER_THREADS}")
    if container.gpus:
        options.append(f"--gpus={container.gpus}")
    return options


def privilege_options(user: int) -> list[str]:
    """What a container that runs as this user may do. Root keeps what it needs to install packages."""
    dropped = ["NET_RAW", "MKNOD"] if user == ROOT_USER else ["ALL"]
    return ["--security-opt=no-new-privileges", *(f"--cap-drop={name}" for name in dropped)]


def guest_options(user: int) -> list[str]:
    """Starts the guest server as process 1 and as root. It makes its folder, and then becomes this user for good."""
    options = ["--user=0:0", "--init=false", "--no-healthcheck", *privilege_options(user)]
    if user != ROOT_USER:
        options += [f"--cap-add={name}" for name in _TO_GIVE_UP_ROOT]
    return options


def program_arguments(image: str, command: list[str]) -> list[str]:
    """The last arguments of `run`, for a command in place of the image's entry point and its command."""
    return [f"--entrypoint={command[0]}", image, *command[1:]]


def sidecar_arguments(sidecar: ContainerSpec, image: str, user: int) -> list[str]:
    """The last arguments of `run` for a sidecar: who it runs as, its image and its program."""
    options = ["--no-healthcheck"]
    if sidecar.is_image_user:
        options += privilege_options(ROOT_USER)
    else:
        group = user if sidecar.group is None else sidecar.group
        options += [f"--user={user}:{group}", *privilege_options(user)]
    if sidecar.workdir:
        options.append(f"--workdir={sidecar.workdir}")
    if sidecar.command:
        return [*options, *program_arguments(image, ["sh", "-c", sidecar.command])]
    if sidecar.entrypoint:
        return [*options, *program_arguments(image, [*sidecar.entrypoint, *(sidecar.args or ())])]
    return [*options, image, *(sidecar.args or ())]
