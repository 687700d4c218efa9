import pytest
from support.attempts import attempt, planned, run_all, shell
from support.drills import free_port

from trialyard.core.errors import InputError


@pytest.fixture
def account(tmp_path, monkeypatch):
    """A file that stands for an account in some other system."""
    monkeypatch.setenv("ACCOUNT", str(tmp_path / "account"))
    monkeypatch.setenv("OTHER_SECRET", "not-for-hooks")
    (tmp_path / "account").touch()
    return tmp_path / "account"


def task(**hooks):
    observe = 'test -z "$OTHER_SECRET"; cp "$ACCOUNT" state'
    return {
        "outside": {"secrets": ["ACCOUNT"], "observe": observe, "teardown": ': > "$ACCOUNT"', "lock": "a"} | hooks,
        "initial": [{"file": "$OBSERVED/state", "empty": True}],
        "outcome": [{"file": "$OBSERVED/state", "equals": "one"}],
    }


def test_trials_that_share_a_lock_never_overlap(tmp_path, account):
    tried = run_all(planned(tmp_path, task(), shell(f"echo one >> {account}; sleep 0.1"), trials=4))
    assert [each.outcome[0] for each in tried] == ["pass"] * 4 and not account.read_text()


def test_what_an_earlier_trial_left_is_caught_before_the_agent_begins(tmp_path, account):
    tried = run_all(planned(tmp_path, task(teardown="false"), shell(f"echo one >> {account}"), trials=2))
    assert sorted(each.outcome for each in tried) == [
        ("pass", "finished", None),
        ("undetermined", "bad_initial_state", "task"),
    ]


@pytest.mark.parametrize(
    ("hooks", "outcome"),
    [
        ({"setup": "exit 1"}, ("bad_initial_state", "task")),
        ({"setup": "exit 75"}, ("service_down", "infrastructure")),
        ({"setup": "sleep 30", "seconds": 0.5}, ("service_down", "infrastructure")),
        ({"observe": 'test ! -s "$ACCOUNT"; touch state'}, ("finished", "grader")),
    ],
)
def test_a_failing_hook_is_never_the_agents_fault_and_teardown_still_runs(tmp_path, account, hooks, outcome):
    tried = attempt(tmp_path, task(teardown='echo gone > "$ACCOUNT"', **hooks), shell(f"echo one >> {account}"))
    assert (tried.outcome, account.read_text()) == (("undetermined", *outcome), "gone\n")


def test_a_database_that_is_down_is_infrastructure(tmp_path, monkeypatch):
    monkeypatch.setenv("DB", f"postgresql://me:a-long-password@127.0.0.1:{free_port()}/shop")
    check = {"outcome": [{"sql": "SELECT 1", "database": "$DB", "equals": 1}]}
    assert attempt(tmp_path, check | {"outside": {"secrets": "DB"}}).outcome == (
        "undetermined",
        "service_down",
        "infrastructure",
    )
    with pytest.raises(InputError, match="list that variable"):
        attempt(tmp_path, check)
