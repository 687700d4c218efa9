"""Images for the test bed, built from programs installed on this machine, with no registry."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

TESTBED = Path(os.environ.get("TRIALYARD_TESTBED", Path(__file__).parents[3] / "shared/testbed/testbed"))
PYTHON_LAYER = Path(os.environ.get("TESTBED_TOOLS", "/opt/testbed"), "rootfs")
_ARCHIVES = Path(os.environ.get("TESTBED_STATE", "/var/lib/testbed"), "images")

POSTGRES_PASSWORD = "trial"
POSTGRES_COMMAND = (
    'echo "$PGPASSWORD" > /tmp/password && '
    "initdb -D /tmp/data -U postgres --auth scram-sha-256 --pwfile /tmp/password -E UTF8 --no-locale --no-sync && "
    "exec postgres -D /tmp/data -k /tmp -c fsync=off -c jit=off -c shared_buffers=16MB"
)
"""A service's `command` for `postgres_image`. It listens on the pod's loopback, with the password in $PGPASSWORD."""


def testbed(*arguments):
    """Runs one of the test bed's commands, or skips the test on any other cluster."""
    if not (TESTBED.is_file() and _ARCHIVES.is_dir()):
        pytest.skip(f"needs the test bed, {TESTBED}")
    subprocess.run([TESTBED, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL, cwd="/")


def build_image(name, fill, *, on_python=True):
    """Loads on every node the bed's Python image plus what `fill(folder)` adds. A name is built once; tag anew."""
    if not (_ARCHIVES / f"{re.sub('[/:]', '_', name)}.tar").exists():
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o755)
            fill(Path(folder))
            testbed("image", name, *[PYTHON_LAYER] * on_python, folder)
    return name


def add_programs(root, *programs):
    """Copies programs, and the libraries that they load, to the same paths under `root`."""
    for program in programs:
        libraries = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
        for path in (str(program), *re.findall(r"(/\S+) \(0x", libraries)):
            target = root / Path(path).parent.resolve().relative_to("/") / Path(path).name  # /lib is a link
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target)


def postgres_image():
    """Debian's PostgreSQL with `psql`, for the user id that pods get by default. It serves as a sandbox too."""
    if not (installed := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        pytest.skip("needs Debian's postgresql package")
    home = installed[-1].parents[1]

    def fill(root):
        programs = [home / "bin" / name for name in ("initdb", "postgres", "psql")]
        modules = [home / "lib" / name for name in ("plpgsql.so", "dict_snowball.so")]
        add_programs(root, *programs, *modules)
        for folder in (f"usr/share/postgresql/{home.name}", "usr/share/zoneinfo"):
            shutil.copytree(f"/{folder}", root / folder, symlinks=True)
        (root / "usr/bin").mkdir()
        for program in programs:
            (root / "usr/bin" / program.name).symlink_to(program)
        (root / "etc").mkdir()
        (root / "etc/passwd").write_text("postgres:x:1000:1000::/tmp:/bin/sh\n")

    return build_image(f"testbed.local/postgres:{home.name}-1", fill)
