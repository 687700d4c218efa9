from trialyard.core.settings import Settings
from trialyard.runner.sandbox.docker.images import with_stand_ins


def test_a_dockerfiles_bases_are_swapped_and_its_stages_are_not():
    settings = Settings(images={"ubuntu": "mirror/ubuntu:1", "build": "wrong"}, image="own/python:3")
    lines = ["from --platform=linux/amd64 {} as Build", "FROM {}", "FROM build", "FROM $BASE", "FROM scratch", "RUN x"]
    text = "\n".join(lines)
    swapped, bases = with_stand_ins(text.format("ubuntu:24.04", "python:3.11-slim"), settings)
    assert bases == ["mirror/ubuntu:1", "own/python:3"]
    assert swapped == text.format(*bases)
