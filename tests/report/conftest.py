import sys

import pytest

from trialyard.cli.main import main


@pytest.fixture
def store(tmp_path, monkeypatch):
    """The default store, for this test."""
    monkeypatch.setenv("TRIALYARD_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture
def trialyard(store, monkeypatch, capsys):
    """Runs the command line in this process, and gives its exit status with all that it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["trialyard", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        return stopped.value.code, printed.out + printed.err

    return run
