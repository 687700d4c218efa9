"""The public names, commands, file formats and pods are as `golden/` has them. See docs/development.md."""

import json

import pytest
from pins import surface


def leaves(value, path=""):
    """Each value by its dotted path, so that a failure names what moved."""
    if isinstance(value, dict) and value:
        return {key: leaf for name, part in value.items() for key, leaf in leaves(part, f"{path}.{name}").items()}
    return {path: value}


@pytest.mark.parametrize("pin", surface.PINS)
def test_the_public_surface_is_as_pinned(pin):
    now = leaves(json.loads(surface.as_text(surface.PINS[pin]())))
    pinned = leaves(json.loads((surface.GOLDEN / f"{pin}.json").read_text()))
    assert {path: now.get(path, "GONE") for path in pinned} == pinned
    assert sorted(now.keys() - pinned.keys()) == [], "these were added; if on purpose, refresh the pins"
