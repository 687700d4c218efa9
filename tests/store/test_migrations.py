"""Each kind of stored file has its own version, an old one is migrated, and a newer one is told from damage."""

import json
from typing import Literal, get_args

import pytest
from pins import internals

from trialyard.core.base import InputModel, StoredModel
from trialyard.core.record import Record
from trialyard.core.stored import Stored
from trialyard.store import migrations
from trialyard.store.blobs import open_blobs
from trialyard.store.migrations import CutFileError, DamagedFileError, NewerFileError, format_version, migration
from trialyard.store.runs import Run

STORED_FILES = {kind: model for kind, model in internals.STORED_FILES.items() if "format" in model.model_fields}


class Limit(InputModel):
    most: int


class Timing(StoredModel):
    """Version 1 had `ms`, version 2 `seconds`, and version 3 has a list of them."""

    format: Literal[3] = 3
    seconds: tuple[float, ...]
    limit: Stored[Limit | None] = None
    clock: Literal["wall"] = "wall"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(migrations, "MIGRATIONS", dict(migrations.MIGRATIONS))
    migration("Timing", from_version=1)(lambda old: {"seconds": old["ms"] / 1000})
    migration("Timing", from_version=2)(lambda old: old | {"seconds": [old["seconds"]]})
    run = Run(open_blobs(tmp_path), "r")

    def read_as_stored(content, model=Timing):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        run.blobs.put(run.key("file.json"), data)
        found = run.get("file.json", model)
        assert run.blobs.get(run.key("file.json")) == data
        return found

    return read_as_stored


@pytest.mark.parametrize(
    "stored", [{"format": 1, "ms": 1500}, {"format": 2, "seconds": 1.5}, {"format": 3, "seconds": [1.5]}]
)
def test_every_earlier_version_reads_as_todays_and_stays_as_it_was(read, stored):
    assert read(stored) == Timing(seconds=(1.5,))


def test_one_kinds_version_says_nothing_of_anothers(read):
    with pytest.raises(NewerFileError, match="Its format is 2, and this one reads 1"):
        read({"format": 2, "task": "t", "agent": "a", "trial": 1, "verdict": "pass"}, Record)


@pytest.mark.parametrize(
    ("stored", "error", "says"),
    [
        ({"format": 4, "shape": "unknown"}, NewerFileError, "newer Trialyard; upgrade"),
        ({"format": 3, "seconds": [], "clock": "cpu"}, NewerFileError, "cannot read its clock"),
        ({"format": 3, "seconds": [], "limit": {"most": 1, "least": 0}}, NewerFileError, "its limit.least"),
        ({"format": 3, "seconds": "soon"}, DamagedFileError, "is damaged: seconds"),
        ({"format": 1}, DamagedFileError, "not a file of format 1"),
        *(({"format": version}, DamagedFileError, "not a version number") for version in (0, "4", None, 1.5)),
        ([1], DamagedFileError, "is damaged"),
        (b'{"format": 4, "sec', CutFileError, "Restore it from a copy"),
        (bytes(9), CutFileError, "it is empty"),
        (b"[" * 100_000, CutFileError, "is damaged"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_newer_file_is_told_from_a_damaged_one(read, stored, error, says):
    with pytest.raises(error, match=f"runs/r/file.json .*{says}|runs/r/file.json {says}"):
        read(stored)


def test_every_kind_of_file_has_a_migration_from_each_of_its_earlier_versions_and_there_is_no_other():
    needed = {(model.__name__, old) for model in STORED_FILES.values() for old in range(1, format_version(model))}
    assert set(migrations.MIGRATIONS) == needed


def typed_input_in(annotation):
    """The models of typed input that pydantic would validate by their own rules, within an annotation."""
    if get_args(Stored)[1] in getattr(annotation, "__metadata__", ()):
        return set()
    if isinstance(annotation, type) and issubclass(annotation, InputModel):
        return {annotation.__name__}
    parts = get_args(annotation)
    if isinstance(annotation, type) and issubclass(annotation, StoredModel):
        parts = [field.rebuild_annotation() for field in annotation.model_fields.values()]
    return {name for part in parts for name in typed_input_in(part)}


def test_no_stored_file_is_read_by_the_rules_for_typed_input():
    class Careless(StoredModel):
        timing: Timing
        limits: tuple[Limit, ...]

    assert typed_input_in(Careless) == {"Limit"}
    assert {kind: typed_input_in(model) for kind, model in STORED_FILES.items() if typed_input_in(model)} == {}
