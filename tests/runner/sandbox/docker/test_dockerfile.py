import pytest

from trialyard.runner.sandbox.docker.dockerfile import with_bases

DOCKERFILE = """\
from --platform=linux/amd64 {} as Build
RUN python3 <<'END'
from os import path
FROM inside
END
RUN echo "SELECT 1 \\
# a comment does not end it
FROM users
FROM {}
FROM build
FROM $BASE
FROM scratch
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_bases_are_swapped_and_stages_and_scripts_are_not(newline):
    text = DOCKERFILE.replace("\n", newline)
    swapped, bases = with_bases(text.format("ubuntu:24.04", "python"), "mirror/{}".format)
    assert bases == ["mirror/ubuntu:24.04", "mirror/python"]
    assert swapped == text.format(*bases)
