"""Hides folders from this process and all that it starts, by covering them in a mount namespace of its own.

As a program, `mounts.py VIEW.json COMMAND...` takes that view, deletes its file and runs the command.
`mounts.py` alone exits with 0 where this machine allows hiding.
"""

from __future__ import annotations

import ctypes
import json
import os
import sys

_NEW_MOUNTS, _NEW_USER = 0x00020000, 0x10000000
_NO_SUID_OR_DEVICES, _BIND, _RECURSIVE, _SLAVE = 0x6, 0x1000, 0x4000, 0x80000
_PR_CAPBSET_DROP = 24
_CAP_SYS_PTRACE, _CAP_SYS_ADMIN, _CAP_PERFMON = 19, 21, 38
_CAPABILITY_VERSION = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def is_allowed() -> bool:
    """Whether this machine lets us hide folders. A child tries it, since a half-made namespace cannot be left."""
    if sys.platform != "linux":
        return False
    child = os.fork()
    if not child:
        try:
            enter_namespace()
            _cover("/proc")
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def enter_namespace() -> None:
    """Gives this process, which must have one thread, mounts that no other process sees."""
    if _libc.unshare(_NEW_MOUNTS):
        # Only root may mount, but anyone may in a user namespace of their own. The user keeps the same ids there.
        user, group = os.geteuid(), os.getegid()
        _require(_libc.unshare(_NEW_USER | _NEW_MOUNTS), "a user namespace")
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    _mount("none", "/", "", _RECURSIVE | _SLAVE)


def hide(hidden: list[str], kept: list[str]) -> None:
    """Makes each of `hidden` look empty, but for any `kept` folder in it. Paths are absolute and have no links."""
    covered = set(hidden)
    inside = [path for path in kept if path not in covered and _is_below(path, covered) and os.path.isdir(path)]
    handles = {path: os.open(path, os.O_PATH) for path in inside}
    for path in sorted(covered | handles.keys(), key=len):  # parents first
        if path in handles:
            os.makedirs(path, exist_ok=True)
            _mount(f"/proc/self/fd/{handles[path]}", path, "", _BIND | _RECURSIVE)
            os.close(handles[path])
        elif os.path.isdir(path):
            _cover(path)
        elif os.path.isfile(path):
            _mount(os.devnull, path, "", _BIND)


def give_up_powers() -> None:
    """Keeps what this process starts from uncovering a folder, or reading it through another process's /proc."""
    for capability in (_CAP_SYS_PTRACE, _CAP_SYS_ADMIN, _CAP_PERFMON):
        _libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0)
    if os.geteuid():  # a user namespace gave it every capability
        _libc.capset((ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)())


def take_view(file: str) -> bool:
    """Hides the paths that a JSON file lists as `hidden`, but for those `kept`. False where that is not allowed."""
    if not is_allowed():
        return False
    with open(file) as content:
        view = json.load(content)
    enter_namespace()
    hide(view["hidden"], view["kept"])
    return True


def _is_below(path: str, folders: set[str]) -> bool:
    while path != "/":
        path = os.path.dirname(path)
        if path in folders:
            return True
    return False


def _cover(path: str) -> None:
    _mount("tmpfs", path, "tmpfs", _NO_SUID_OR_DEVICES, "mode=700,size=1m")


def _mount(source: str, target: str, kind: str, flags: int, options: str = "") -> None:
    names = map(os.fsencode, (source, target, kind))
    _require(_libc.mount(*names, ctypes.c_ulong(flags), options.encode()), target)


def _require(result: int, subject: str) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), subject)


def main() -> None:
    """Runs a command with a view or, with no arguments, says by its status whether hiding is allowed."""
    if len(sys.argv) == 1:
        sys.exit(0 if is_allowed() else 1)
    folder = os.getcwd()
    if take_view(sys.argv[1]):
        give_up_powers()
        os.chdir(folder)  # or `..` would lead to what lies under the cover
    os.unlink(sys.argv[1])
    os.execv(sys.argv[2], sys.argv[2:])


if __name__ == "__main__":
    main()
