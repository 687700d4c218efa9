import pytest
from support.attempts import write

from trialyard.core.errors import InputError
from trialyard.loaders.agent_file import read_agent_file
from trialyard.loaders.suite import read_suites

TASK = "instruction: Count.\ntools: [shell]\noutcome:\n  - command: test -e count\n"


def read(folder, files):
    return [files.task for _, files in read_suites([write(folder / "count", files)])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TASK + "limts: {steps: 3}\n", r"task\.yaml:5: .*unknown key 'limts'; did you mean 'limits'"),
        (TASK + "limits:\n  step: 3\n", r"task\.yaml:6: .*did you mean 'steps'"),
        (TASK + "outcome: []\n", r"task\.yaml:5: .*outcome"),
        (TASK + "environment: {memory: 256}\n", "under 1Mi"),
        (TASK.replace("shell", "shel"), "did you mean 'shell'"),
        ("instruction: Count.\n", "at least one check"),
        ("instruction: [unclosed\n", r"task\.yaml:\d"),
        ("", r"task\.yaml"),
        ("a: " + "[" * 5000 + "]" * 5000, r"task\.yaml"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), r"task\.yaml"),
    ],
    ids=range(10),
)
def test_a_bad_task_names_its_file_and_its_fault(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, {"task.yaml": text})


@pytest.mark.parametrize(
    "saved", [TASK.replace("\n", "\r\n"), "\ufeff" + TASK, "---\n" + TASK.replace("[shell]", "shell")]
)
def test_a_task_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert read(tmp_path / "a", {"task.yaml": saved}) == read(tmp_path / "b", {"task.yaml": TASK})


def test_two_tasks_cannot_share_an_id(tmp_path):
    with pytest.raises(InputError, match="two tasks have the id 'same'"):
        read(tmp_path, {f"{name}/task.yaml": f"id: same\n{TASK}" for name in "ab"})


def test_an_agent_file_may_not_hold_a_key(tmp_path):
    write(tmp_path, {"a.yaml": "base_url: http://me:pw@llm.internal/v1\nmodel: m"})
    with pytest.raises(InputError, match="api_key_env"):
        read_agent_file(tmp_path / "a.yaml")
