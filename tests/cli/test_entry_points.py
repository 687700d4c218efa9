"""The command line's own part: its version, its share of the API's guards, and the commands that pods run."""

import sys
from importlib.metadata import version

import pytest
from support.attempts import planned

from trialyard.cli.main import main
from trialyard.core.submission import Submission
from trialyard.store import heartbeats, submissions


@pytest.fixture
def status(monkeypatch, tmp_path):
    """Runs a command in this process, and gives what it exits with."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["trialyard", *arguments])
        with pytest.raises(SystemExit) as exited:
            main()
        return exited.value.code

    return run


def test_version(status, capsys):
    assert (status("--version"), capsys.readouterr().out) == (0, f"trialyard {version('trialyard')}\n")


def test_help_hides_what_pods_run(status, capsys):
    assert status("--help") == 0
    assert "internal" not in capsys.readouterr().out


@pytest.mark.parametrize("command", [["run", "starter", "--agent", "noop"], ["demo"]])
def test_a_command_has_the_guard_of_the_api(status, monkeypatch, capsys, command):
    monkeypatch.setenv("TRIALYARD_IN_AGENT", "1")
    assert status(*command) == 2
    assert "starts a run when imported" in capsys.readouterr().err


def test_a_ray_node_gets_the_charts_options_as_they_are(status, monkeypatch):
    given = []
    monkeypatch.setattr("trialyard.cluster.ray.start_node.start_node", given.extend)
    assert status("internal", "ray-node", "--head", "--port=6379", "--num-cpus=0") == 0
    assert given == ["--head", "--port=6379", "--num-cpus=0"]


def test_a_job_fails_with_its_cause_until_it_has_stored_an_ending(status, tmp_path):
    run = planned(tmp_path)
    assert "as seen from the cluster" in status("internal", "drive", run.blobs.url, run.id)
    submitted = Submission(time=1, release="evals/trialyard", settings=run.plan.settings)
    submissions.add_submission(run, submitted)
    heartbeats.cancel(run)
    assert status("internal", "drive", run.blobs.url, run.id) == 0
    assert submissions.ending(run, submitted).note == "the run was cancelled"
