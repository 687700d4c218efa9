"""Ray calls out by default. These runs are traced in a network namespace that has loopback only."""

import re
import shutil
import subprocess
import sys

import pytest
from support.drills import TRIALYARD

from trialyard.cluster.ray.guard import guarded_env

ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
ADDRESS = re.compile(r'sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"')
LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.mark.slow
def test_a_run_connects_to_nothing_but_its_own_processes_and_what_was_configured(drill):
    if not shutil.which("strace") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("needs strace, ip and the right to make a network namespace")
    drill.known_tasks()
    for folder in (drill.folder / "suite").iterdir():
        (folder / "reference.yaml").write_text("steps: [{tool: shell, args: {command: 'true'}}]")
    trace = drill.folder / "trace"
    strace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg,bind,getsockname",
        "-o",
        trace,
    ]
    collector = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.2:4318", "OTEL_EXPORTER_OTLP_TIMEOUT": "1"}
    command = [*ISOLATED, *strace, *TRIALYARD, "run", "suite", "--agent", "reference", "--trials", "2"]
    done = subprocess.run(command, cwd=drill.folder, env=drill.env | collector, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    own, reached = set(), set()
    for line in trace.read_text().splitlines():
        if found := ADDRESS.search(line):
            (own if re.search("bind|getsockname", line) else reached).add((found[2], int(found[1])))
    own_ports = {port for _, port in own}
    assert {(host, port) for host, port in reached if host not in LOOPBACK or port not in own_ports} == {
        ("127.0.0.2", 4318)
    }


def test_a_private_ray_takes_nothing_from_the_users_own(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "localhost:6379")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    env = guarded_env(tmp_path, private=True)
    assert "RAY_ADDRESS" not in env
    assert (env["HOME"], env["RAY_USAGE_STATS_ENABLED"]) == (str(tmp_path), "0")
    assert env["RAY_AUTH_TOKEN"] != guarded_env(tmp_path, private=True)["RAY_AUTH_TOKEN"]


def test_neither_the_commands_nor_the_driver_import_ray():
    code = "import sys, trialyard.cli.main, trialyard.cluster.driver; print({'ray', 'kubernetes'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
