"""A check of another package is read, graded and stored as a built-in one is."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.attempts import attempt, shell, write
from support.grading import grade, stored_run, task_of

from trialyard import api
from trialyard.core import registry
from trialyard.core.check import CHECKS
from trialyard.core.errors import InputError
from trialyard.core.grade import CheckVerdict
from trialyard.core.probes import FileProbe
from trialyard.graders.grader import Grader
from trialyard.loaders.suite import read_suites
from trialyard.store.runs import Run

ENTRY_POINTS = """
[trialyard.checks]
max_words = trialyard_example.max_words:MaxWordsCheck
own_probe = odd_checks:OwnProbe
new_probe = odd_checks:NewProbe
raises = odd_checks:Raises
forgets = odd_checks:Forgets
misnamed = odd_checks:Raises
"""
ODD_CHECKS = """
from trialyard.api.plugins import Check, CheckOutcome, CheckTraits, FileProbe, InputModel, ProbeRequest

class Readme(FileProbe):
    path: str = "README"

class Licence(FileProbe):
    path: str = "LICENCE"

class Screenshot(InputModel):
    path: str

class Odd(Check):
    traits = CheckTraits(subject="state", shell_keys=("lint",))
    lint: str = ""

class OwnProbe(Odd):
    kind = "own_probe"
    own_probe: bool
    def probes(self, task): return ProbeRequest(after=[Readme(), Licence()])

class NewProbe(Odd):
    kind = "new_probe"
    new_probe: bool
    def probes(self, task): return ProbeRequest(after=[Screenshot(path="a")])

class Raises(Odd):
    kind = "raises"
    raises: bool
    def evaluate(self, context): raise TimeoutError("its server")

class Forgets(Odd):
    kind = "forgets"
    forgets: bool
    async def evaluate(self, context): return True
"""


@pytest.fixture
def uninstall(tmp_path, monkeypatch):
    """The plugin is installed until this is called."""
    files = {
        "odd-1.0.dist-info/METADATA": "Name: odd\nVersion: 1.0\n",
        "odd-1.0.dist-info/entry_points.txt": ENTRY_POINTS,
        "odd_checks.py": ODD_CHECKS,
    }
    monkeypatch.syspath_prepend(write(tmp_path / "site", files))
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples/plugin")
    monkeypatch.setattr(CHECKS, "_loaded", {})
    registry._installed.cache_clear()

    def undo():
        monkeypatch.undo()
        registry._installed.cache_clear()

    yield undo
    undo()


def test_a_plugins_check_observes_the_sandbox_and_may_have_an_option_named_as_a_built_in_check(tmp_path, uninstall):
    checks = [{"max_words": 2, "file": name} for name in ("short", "long", "absent")]
    outcome = [*checks, {"max_words": 1}, {"file": "long"}]
    tried = attempt(tmp_path, {"outcome": outcome}, shell("echo a b > short; echo a b c > long"))
    assert [check.verdict for check in tried.record.checks] == ["pass", "fail", "fail", "pass", "pass"]
    assert [check.grounds for check in tried.record.checks] == [*["wording"] * 4, "observation"]


def test_a_run_opens_without_its_plugin_and_cannot_be_graded(tmp_path, uninstall):
    run = stored_run(tmp_path, "outcome: [{max_words: 1}]\nquality: [{max_words: 1, file: a}]", ["Yes.", "Not so."])
    store = tmp_path / "store"
    report = api.report("r", store=store)
    uninstall()

    assert api.report("r", store=store) == report
    assert (report.agents[0].passed, report.agents[0].failed) == (1, 1)
    plan = Run(run.blobs, "r").plan
    assert json.loads(plan.model_dump_json()) == json.loads(run.plan.model_dump_json())
    with pytest.raises(InputError, match=r"not installed: odd 1\.0, for 'max_words'"):
        api.regrade("r", store=store)
    with pytest.raises(InputError, match="no installed package has the check with the keys max_words"):
        Grader(plan.task["t"].content.task)


def test_a_plugins_probes_take_no_other_probes_key(uninstall):
    probes = Grader(task_of("outcome: [{own_probe: true}]")).probes_after
    assert [probe.digest() for probe in probes] == [FileProbe(path=path).digest() for path in ("README", "LICENCE")]
    with pytest.raises(InputError, match="a Screenshot, which no sandbox can observe"):
        Grader(task_of("outcome: [{new_probe: true}]"))


@pytest.mark.parametrize(("kind", "said"), [("raises", "TimeoutError: its server"), ("forgets", "not a CheckOutcome")])
def test_a_bug_in_a_plugins_check_is_not_the_agents_failure(uninstall, kind, said):
    graded = grade(f"outcome: [{{{kind}: true}}, {{answer: a}}]", answer="a")
    assert (graded.verdict, graded.blame, graded.checks[1].verdict) == ("undetermined", "grader", "pass")
    assert "its plugin failed" in graded.reason and said in graded.reason


def test_a_cases_value_is_quoted_in_the_keys_that_a_check_runs_in_a_shell(tmp_path, uninstall):
    outcome = [{"raises": True, "lint": "ruff {{path}}", "name": "lint {{path}}"}, {"oracle": "wc -l {{path}}"}]
    write(tmp_path, {"t/task.yaml": {"instruction": "Go.", "cases": [{"path": "a b"}], "outcome": outcome}})
    ((plugins, built_in),) = (files.task.outcome for _, files in read_suites([tmp_path / "t"]))
    assert (plugins.name, shlex.split(plugins.lint)) == ("lint a b", ["ruff", "a b"])
    assert shlex.split(built_in.oracle) == ["wc", "-l", "a b"]


def test_an_entry_point_must_have_its_checks_name(uninstall):
    with pytest.raises(InputError, match=r"'misnamed' of odd 1\.0 must be a subclass of Check with kind = 'misnamed'"):
        task_of("outcome: [{misnamed: true}]")


@pytest.mark.parametrize(
    "kind", ["command", "file", "sql", "unchanged_rows", "oracle", "answer", "judge", "never", "python", "reward"]
)
def test_an_old_record_reads_with_the_grounds_that_its_check_has(kind):
    old = CheckVerdict.model_validate({"name": "a", "section": "outcome", "kind": kind, "verdict": "pass"})
    assert old.grounds == CHECKS.get(kind).traits.grounds


def test_reading_a_report_imports_neither_the_grader_nor_a_model_client(tmp_path):
    store = shutil.copytree(Path(__file__).parents[1] / "pins/format-1", tmp_path / "store")
    code = f"import sys; from trialyard import api; api.report('checks', store={str(store)!r}); print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "trialyard.graders.checks.answer" in loaded
    assert not loaded & {"trialyard.graders.grader", "trialyard.graders.judge", "trialyard.llm.client", "aiohttp"}
