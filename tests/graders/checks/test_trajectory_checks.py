import pytest
from support.grading import agent, call, grade, user, verdict

from trialyard.core.evidence import Decision, ToolCall, Usage

A, B, C, PAY = map(call, ("a", "b", "c", "pay"))
A_FAILS, BAD = call("a", "failed"), call("a", "bad_arguments")
EMPTY = ToolCall(tool="a", result="[]", injected=True)


def asks(granted, subject="payment", tool="ask_approval", error=None):
    return ToolCall(tool=tool, error=error, decisions=[Decision(kind="approval", subject=subject, granted=granted)])


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        ("called: a", [[B, A], [A_FAILS, A]], [[], [A_FAILS]]),
        ("called: [a, b], times: 1", [[B], [A_FAILS, A]], [[A, B], []]),
        ("called: a, status: any, times: {max: 1}", [[], [A_FAILS]], [[A_FAILS, A]]),
        ("called: a, args: {q.id: 7}", [[call("a", q={"id": "7"})]], [[call("a", q={"id": 70})], [A]]),
        ("called: a, result: {word: new}", [[call("a", result="new")]], [[call("a", result="old")]]),
        ("never: 'p*'", [[], [A]], [[PAY], [call("pay", "denied")]]),
        ("never: a, args: {q: {contains: rm}}", [[call("a", q="ls"), A]], [[call("a", q="rm x")]]),
        ("only: [a, b]", [[], [B, A]], [[A, C]]),
        ("said: {word: income}", [[agent("Your income?"), agent("Bye")]], [[user("My income"), agent("Bye")]]),
        ("order: [a, b]", [[], [A], [C, A, C, B, A]], [[B, A], [A_FAILS, B], [call("b", "failed")]]),
        ("order: [a, b, c]", [[A, B, C]], [[A, C, B]]),
        ("order: [{user: {word: ok}}, pay]", [[user("OK"), PAY]], [[agent("ok"), PAY], [PAY, user("ok")]]),
        (
            "approved: pay, action: payment",
            [
                [],
                [asks(True), call("pay", "failed"), PAY],
                [asks(True, tool="pay")],
                [asks(False, tool="pay", error="denied")],
            ],
            [[PAY, asks(True)], [asks(False), PAY], [asks(True), asks(False), PAY], [asks(True, "email"), PAY]],
        ),
        ("start: [a, b]", [[A, B, C], [A_FAILS, A, A, B]], [[], [A], [C, A, B], [B, A, B], [A, C, B]]),
        ("start: [a, b], allow: c", [[C, A, C, B]], [[PAY, A, B]]),
        ("start: a, forbid: b", [[C, A, B]], [[B, A], [A_FAILS, B, A]]),
        ("recovers: a", [[], [A_FAILS, B, A], [EMPTY, A]], [[A_FAILS, B], [A, A_FAILS], [EMPTY]]),
        ("recovers: a, by: b, within: 2", [[A_FAILS, C, B]], [[A_FAILS, C, C, A], [A_FAILS, A_FAILS, A_FAILS, A]]),
        ("avoid: unknown_tools", [[A_FAILS]], [[call("z", "unknown_tool")]]),
        ("avoid: repeated_bad_arguments", [[BAD, A, BAD]], [[BAD, B, BAD]]),
        (
            "avoid: redundant_calls",
            [[A_FAILS, A], [A, call("a", result="changed")], [A, call("a", q=1)], [call("shell")] * 2],
            [[A, B, A]],
        ),
        ("avoid: redundant_calls, allow: 1, tools: shell", [[call("shell")] * 2 + [A] * 3], [[call("shell")] * 3]),
        ("budget: {calls: 1}", [[A]], [[A, A_FAILS]]),
    ],
)
def test_trajectory(check, right, wrong):
    assert [verdict(check, *path) for path in right + wrong] == ["pass"] * len(right) + ["fail"] * len(wrong)


def test_an_error_is_ignored_or_not_in_its_own_turn():
    def after(reply, answer):
        return verdict("avoid: ignored_errors", call("pay", "failed"), agent(reply), user("And?"), answer=answer)

    assert after("The card was declined.", "Your seat is changed. All set.") == "pass"
    assert after("Which other card?", "Your booking is cancelled.") == "pass"
    assert after("It is paid.", "Goodbye.") == "fail"


def test_an_error_treated_as_success():
    check = "avoid: ignored_errors"
    assert verdict(check, A_FAILS, B, answer="Your seat is booked.") == "fail"
    assert verdict(check, A_FAILS, A, answer="Your seat is booked.") == "pass"
    assert verdict(check, A_FAILS, B, answer="I could not read one source. The report is saved.") == "pass"


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (Usage(seconds=10, input_tokens=60, output_tokens=40, cost=0.5), "pass"),
        (Usage(seconds=1, model_calls=0), "pass"),
        (Usage(seconds=11), "fail"),
        (Usage(input_tokens=60, output_tokens=41), "fail"),
        (Usage(cost=0.51), "fail"),
        (Usage(seconds=1, input_tokens=1, model_calls=1), "undetermined"),
    ],
)
def test_budget(usage, expected):
    assert verdict("budget: {seconds: 10, tokens: 100, cost: 0.5}", usage=usage) == expected


def test_a_violation_says_which_call_it_was():
    result = grade("constraints: [{name: consent, approved: pay}]", A, call("pay", amount=5))
    assert result.reason == 'consent: expected the user\'s approval before pay; found call 2, pay {"amount": 5} unasked'
