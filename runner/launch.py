"""How a pod starts the sandbox's server. The code travels in a variable, so any image with Python will do."""

import base64
import io
import zipfile
from functools import cache
from pathlib import Path

from .host import PORT, ROOT, Order

_NOT_FOR_PODS = ("forker.py", "toolhost.py")
_BOOT = f"""\
import binascii, os, sys
with open("{ROOT}/guest.zip", "wb") as file:
    file.write(binascii.a2b_base64(os.environ.pop("TRIALYARD_GUEST")))
sys.path.insert(0, file.name)
from guest import postgres, server
os.remove(sys.path.pop(0))
server.serve_pod("{ROOT}", {PORT})
"""


def pod_command() -> list[str]:
    """The container's command."""
    return ["python3", "-I", "-S", "-c", _BOOT]


def pod_env(order: Order, lease_seconds: float) -> dict[str, str]:
    """The container's variables."""
    return {
        "TRIALYARD_GUEST": _guest(),
        "TRIALYARD_TOKEN_HASH": order.token_hash,
        "TRIALYARD_LEASE": str(lease_seconds),
    }


@cache
def _guest() -> str:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(Path(__file__).with_name("guest").glob("*.py")):
            if path.name not in _NOT_FOR_PODS:
                archive.writestr(f"guest/{path.name}", path.read_bytes())
    return base64.b64encode(packed.getvalue()).decode()
