"""What a Harbor task's folder says of its users, its entry point, its services and its verifier's sandbox."""

import pytest
from support.attempts import write

from trialyard.loaders.suite import read_suites
from trialyard.runner.guest.accounts import look_up
from trialyard.runner.guest.wire import GuestError
from trialyard.workflows.deploy import named_images

TASK = {
    "task.toml": "",
    "instruction.md": "Go.",
    "environment/Dockerfile": 'FROM x\nUSER learner\nENTRYPOINT ["/start.sh"]\n',
    "tests/test.sh": "",
}
COMPOSED = {
    "task.toml": """[environment]
env = {URL = "${URL:-http://default}", KEY = "${KEY}"}
mcp_servers = [
  {name = "own", transport = "streamable-http", url = "http://tools:8000/mcp"},
  {name = "shared", transport = "streamable-http", url = "http://wiki.internal/mcp"},
]
""",
    "environment/tools/Dockerfile": "FROM x\nHEALTHCHECK CMD up\n",
    "environment/docker-compose.yaml": """services:
  main:
    build: {context: "${CONTEXT_DIR}"}
    image: ${MAIN_IMAGE_NAME}
    user: root
    command: [serve]
    volumes: ["${HOST_VERIFIER_LOGS_PATH}:${ENV_VERIFIER_LOGS_PATH}"]
    deploy: {resources: {limits: {cpus: "${CPUS}", memory: 4G}}}
    depends_on: {tools: {condition: service_healthy}}
  tools:
    build: tools
    environment: [URL, KEY]
""",
}


def read(tmp_path, files):
    ((_, found),) = read_suites([write(tmp_path / "t", TASK | files)])
    assert not found.unsupported
    return found


@pytest.mark.parametrize("toml", ["", "[environment]\ndocker_image = 'example/sum:1'"])
def test_the_dockerfiles_user_and_entry_point_hold_for_a_named_image_too(tmp_path, toml):
    startup = read(tmp_path, {"task.toml": toml}).task.harbor.startup
    assert (startup.user, startup.entrypoint) == ("learner", ("/start.sh",))


def test_a_steps_user_outranks_the_tasks_which_outranks_the_images(tmp_path):
    toml = "[agent]\nuser = 'ann'\n[[steps]]\nname = 'a'\n[[steps]]\nname = 'b'\nagent.user = 0\nverifier.user = 7"
    files = {"task.toml": toml, "steps/a/instruction.md": "A.", "steps/b/instruction.md": "B."}
    stages = read(tmp_path, files).task.harbor.stages
    assert [(stage.agent_user, stage.verifier_user) for stage in stages] == [("ann", None), ("", "7")]


def test_a_compose_file_is_laid_over_the_main_container(tmp_path):
    found = read(tmp_path, COMPOSED)
    environment, startup = found.task.environment, found.task.harbor.startup
    assert (startup.user, startup.command, environment.memory.limit) == ("", ("serve",), "4096Mi")
    assert [server.is_shared for server in environment.mcp] == [False, True]
    assert found.task.required_host_variables == ["KEY"]
    assert environment.containers[0].host_env == environment.host_env
    assert tuple(found.builds) == environment.images == named_images([found.folder])[:2]


@pytest.mark.parametrize(
    ("toml", "files", "image", "has_tests"),
    [
        ("[verifier]\nenvironment_mode = 'separate'", {}, "harbor/t:", False),
        ("[verifier]\nenvironment_mode = 'separate'", {"tests/Dockerfile": "FROM y"}, "harbor/t-tests:", True),
        ("[verifier.environment]\ndocker_image = 'judge:1'", {"tests/Dockerfile": "FROM y"}, "judge:1", True),
        ("[environment]\ndocker_image = 'a:1'\n[verifier.environment]\ncpus = 2", {}, "a:1", False),
    ],
)
def test_a_separate_verifier_has_the_image_that_harbor_would_choose(tmp_path, toml, files, image, has_tests):
    found = read(tmp_path, {"task.toml": toml} | files)
    separate = found.task.harbor.stages[0].separate
    assert separate.environment.image.startswith(image) and separate.has_tests == has_tests
    assert separate.environment.image in named_images([found.folder])


def test_a_separate_verifier_may_lack_the_network_that_the_agent_has(tmp_path):
    task = read(tmp_path, {"task.toml": "[verifier.environment]\nallow_internet = false"}).task
    assert [environment.network for environment in task.environments] == [True, False]


def test_files_beside_a_named_image_go_to_the_working_folder(tmp_path):
    files = {"task.toml": "[environment]\ndocker_image = 'a:1'", "environment/data.csv": "1"}
    folder = write(tmp_path, {name: text for name, text in (TASK | files).items() if "Dockerfile" not in name})
    ((_, found),) = read_suites([folder])
    assert found.task.harbor.startup.gets_environment_folder and "environment" in found.hidden


def test_a_user_is_found_in_the_images_files_as_docker_finds_it(tmp_path):
    etc = str(write(tmp_path, {"passwd": "ann:x:7:8::/home/ann:/bin/sh\n", "group": "staff:x:50:bo,ann\n"}))
    assert look_up("ann", etc) == look_up("7", etc) == ((7, 8, [8, 50]), "/home/ann")
    assert look_up("ann:staff", etc)[0] == (7, 50, [50])
    assert look_up("9", etc) == ((9, 0, [0]), "/")
    with pytest.raises(GuestError, match="no user 'bo'"):
        look_up("bo", etc)
