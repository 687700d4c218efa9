"""Adds to a task.yaml's environment the services of the Compose file that it names."""

from pathlib import Path

from trialyard.core.environment import MAIN_HOSTNAME, Environment
from trialyard.core.host_variables import split_env
from trialyard.loaders.compose.project import ComposeProject, hostnames
from trialyard.loaders.task_source import ImageBuild

_KEYS_OF_MAIN = ("depends_on", "environment", "env_file", "networks", "container_name", "hostname")


def with_compose(environment: Environment, file: Path, folder: Path) -> tuple[Environment, dict[str, ImageBuild]]:
    """The environment with the file's services, and the builds of their images."""
    project = ComposeProject(file, folder, {name: (value,) for name, value in environment.env.items()})
    for key in sorted(project.main.model_fields_set.difference(_KEYS_OF_MAIN)):
        with project.at("services", MAIN_HOSTNAME, key):
            raise ValueError(f"`{MAIN_HOSTNAME}` is the sandbox, which task.yaml describes; it cannot have `{key}`")
    containers = project.containers("trialyard")
    for service in environment.services:
        with project.at("services", service.name):
            if any(service.name == container.name for container in containers):
                raise ValueError(f"task.yaml too has a service '{service.name}'")
    with project.at("services", MAIN_HOSTNAME):
        env, host_env = split_env(project.env(project.main))
        names = hostnames(MAIN_HOSTNAME, project.main)
        inside = {*names, *(name for container in containers for name in container.hostnames)}
        composed = {
            "containers": containers,
            "hostnames": names,
            "env": env | environment.env,
            "host_env": {name: value for name, value in host_env.items() if name not in environment.env},
            "mcp": tuple(server.among(inside) for server in environment.mcp),
        }
    return environment.model_copy(update=composed), project.builds
