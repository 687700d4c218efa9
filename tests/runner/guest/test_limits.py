"""The host's full disk is noticed even where the command that met it hides that."""

import subprocess
import sys

import pytest

ON_A_SMALL_DISK = """
import sys
from trialyard.runner.guest.verbs import GuestVerbs
root, limit, command = sys.argv[1:]
verbs = GuestVerbs(root, {"PATH": "/usr/bin:/bin"}, in_container=False)
verbs.configure({}, int(limit), 100)
verbs.limits.check_host_disk(verbs.shell(command, 30))
print(verbs.limits.breach()[0] if verbs.limits.breach() else "none")
"""
LARGE, SMALL = 1 << 30, 1 << 20


@pytest.mark.parametrize(
    ("limit", "command", "stop"),
    [
        (LARGE, "{ seq 900000; echo END; } > o.txt || rm o.txt", "host_disk_full"),
        (LARGE, "seq 900000 2>/dev/null > o.txt || { sleep 0.3; rm o.txt; }", "host_disk_full"),
        (LARGE, "seq 900000 | wc -l > o.txt", "none"),
        (SMALL, "seq 900000 > o.txt || rm o.txt", "none"),
    ],
    ids=["tidies up", "silently", "fits", "over its own limit"],
)
def test_a_full_disk_is_the_hosts_unless_the_sandbox_had_all_the_room_it_was_promised(tmp_path, limit, command, stop):
    mount = ["unshare", "-rm", "sh", "-ec", 'mount -t tmpfs -o size=3m tmpfs "$0"; "$@"', tmp_path]
    if subprocess.run([*mount, "true"], check=False).returncode:
        pytest.skip("this user cannot mount a small file system")
    arguments = [sys.executable, "-c", ON_A_SMALL_DISK, tmp_path, str(limit), command]
    assert subprocess.check_output([*mount, *arguments], text=True).strip() == stop
