"""How a pod starts the sandbox's server. The worker brings the code, so any image with Python will do."""

import marshal
import sys
from functools import cache
from pathlib import Path

from trialyard.runner.sandbox.backend import SandboxSpec

PYTHON = "/.trialyard"
"""Where a pod whose image may lack Python gets a copy of one."""

_GUEST = Path(__file__).parents[1] / "guest"
_RUN_ALONE = ("boot", "forker", "hiding", "portable", "testrunner", "toolhost")


def pod_command(*, copied: bool = False) -> list[str]:
    """The container's command, on the image's own Python or on the copy."""
    python = [f"{PYTHON}/ld.so", "--library-path", f"{PYTHON}/lib", f"{PYTHON}/bin/python3"] if copied else ["python3"]
    return [*python, "-I", "-S", "-c", guest_source("boot")]


def copy_command() -> list[str]:
    """The command of the container that makes that copy."""
    return ["python3", "-I", "-S", "-c", guest_source("portable"), PYTHON]


def pod_env(order: SandboxSpec, lease_seconds: float) -> dict[str, str]:
    """The container's variables."""
    return {"TRIALYARD_TOKEN_HASH": order.token_hash, "TRIALYARD_LEASE": str(lease_seconds)}


@cache
def guest_source(name: str) -> str:
    """One of the sandbox's modules, as text."""
    return (_GUEST / f"{name}.py").read_text()


@cache
def guest_package() -> bytes:
    """The payload of the first call to a pod. See `guest.boot`."""
    sources = {
        f"guest.{path.stem}".removesuffix(".__init__"): path.read_bytes()
        for path in _GUEST.glob("*.py")
        if path.stem not in _RUN_ALONE
    }
    modules = {
        name: (source, marshal.dumps(compile(source, name, "exec", dont_inherit=True)))
        for name, source in sources.items()
    }
    return marshal.dumps((sys.implementation.cache_tag, modules), 4)
