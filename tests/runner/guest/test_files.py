"""Folders that an agent has made hard to delete are deleted all the same."""

import os

import pytest

from trialyard.runner.guest import files
from trialyard.store.scratch import remove_scratch


def nest(root, depth, name):
    """Folders in folders, made one step at a time so that their path can be longer than a system call takes."""
    root.mkdir()
    folder = os.open(root, os.O_RDONLY)
    for _ in range(depth):
        os.mkdir(name, dir_fd=folder)
        inner = os.open(name, os.O_RDONLY, dir_fd=folder)
        os.close(folder)
        folder = inner
    return folder


@pytest.mark.parametrize("remove", [files.remove, remove_scratch])
@pytest.mark.parametrize(("depth", "name"), [(1200, "d"), (60, "한" * 80)], ids=["deep", "long"])
def test_deep_and_locked_folders_are_deleted_and_no_link_is_followed(tmp_path, remove, depth, name):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/kept").touch()
    innermost = nest(tmp_path / "root", depth, name)
    os.symlink(tmp_path / "theirs", "link", dir_fd=innermost)
    os.fchmod(innermost, 0)
    os.close(innermost)
    remove(tmp_path / "root")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["kept", "theirs"]
