"""A task's first workspace is built from its files and setup steps, or taken from a pushed folder."""

import sqlite3
from contextlib import closing

import pytest
from support.attempts import write

from trialyard.core.errors import InputError
from trialyard.loaders.snapshots import push
from trialyard.store.archives import Archives
from trialyard.store.blobs import open_blobs
from trialyard.workflows.plan import read_tasks


@pytest.fixture
def blobs(tmp_path):
    return open_blobs(tmp_path / "store")


@pytest.fixture
def build(tmp_path, blobs):
    """Reads a task with these keys and files, and gives its snapshot unpacked."""
    archives = Archives(blobs)

    def build(keys, files=None):
        task = {"instruction": "Go.", "outcome": [{"file": "done"}]} | keys
        (planned,) = read_tasks([write(tmp_path / "task", {"task.yaml": task} | (files or {}))], blobs)
        return archives.folder(planned.content.snapshot)

    yield build
    archives.close()


def test_setup_builds_on_the_tasks_files_and_sees_none_of_the_users_variables(build, monkeypatch):
    monkeypatch.setenv("MY_KEY", "secret")
    steps = [{"sqlite": "a.db", "from": "a.sql"}, {"command": 'echo "$(cat given "$FROM")$MY_KEY" > made', "from": "b"}]
    folder = build({"setup": steps}, {"state/given": "1", "b": "2", "a.sql": "CREATE TABLE t AS SELECT 7;"})
    assert (folder / "made").read_text() == "12\n"
    with closing(sqlite3.connect(folder / "a.db")) as database:
        assert database.execute("SELECT * FROM t").fetchall() == [(7,)]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"setup": ["echo broken; exit 3"]}, "(?s)setup exited with 3.*broken"),
        ({"setup": [{"sqlite": "a.db", "from": "a.sql"}]}, r"a\.sql: .*syntax error"),
        ({"snapshot": "shoq"}, "did you mean 'shop'"),
    ],
)
def test_a_snapshot_that_cannot_be_built_names_the_cause(build, blobs, tmp_path, keys, words):
    push(blobs, write(tmp_path / "shop", {"a": ""}), "shop")
    with pytest.raises(InputError, match=words):
        build(keys, {"a.sql": "CREATE;"})


def test_a_name_stands_for_the_folder_that_was_pushed_last(build, blobs, tmp_path):
    for content in ("old", "new"):
        push(blobs, write(tmp_path / "shop", {"a": content}), "shop")
    assert (build({"snapshot": "shop"}) / "a").read_text() == "new"
