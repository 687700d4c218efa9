"""Copies the Python that runs it to a folder, with its loader and libraries, so that it runs in any Linux image."""

import importlib
import os
import re
import shutil
import subprocess
import sys

_MODULES = "binascii ctypes hashlib importlib json queue select socket tarfile threading unicodedata zlib"
_UNUSED = "site-packages dist-packages test idlelib tkinter ensurepip lib2to3 pydoc_data distutils config-* *.opt-?.pyc"


def main(target: str) -> None:
    """Makes `ld.so`, `bin/python3` and `lib/` there."""
    for name in _MODULES.split():
        importlib.import_module(name)
    library = os.path.dirname(os.__file__)
    unused = shutil.ignore_patterns(*_UNUSED.split())
    shutil.copytree(library, f"{target}/lib/{os.path.basename(library)}", ignore=unused, ignore_dangling_symlinks=True)
    os.mkdir(f"{target}/bin")
    shutil.copy(sys.executable, f"{target}/bin/python3")
    with open("/proc/self/maps") as maps:
        loader = re.findall(r"/\S*/ld-[^/\s]*", maps.read())[0]
    shutil.copy(loader, f"{target}/ld.so")
    loaded = [getattr(module, "__file__", None) or "" for module in list(sys.modules.values())]
    needed: "dict[str, str]" = {}  # noqa: UP037
    for program in (os.path.realpath(sys.executable), *(path for path in loaded if path.endswith(".so"))):
        listed = subprocess.run([loader, "--list", program], capture_output=True, text=True).stdout
        needed.update(re.findall(r"(\S+) => (/\S+)", listed))
    for name, path in needed.items():
        shutil.copy(path, f"{target}/lib/{os.path.basename(name)}")


if __name__ == "__main__":
    main(sys.argv[1])
