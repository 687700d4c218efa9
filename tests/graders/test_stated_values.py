"""`number`, `oracle` and `field` read what a text states, in whatever typography."""

import unicodedata
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.grading import grade, task_of, verdict

from trialyard.core.evidence import Change
from trialyard.core.match import Match
from trialyard.core.normalise import PLAIN_FORMS, normalise
from trialyard.core.probes import Observation, QueryResult
from trialyard.graders.fields import read_field
from trialyard.graders.matching import doubt, field_misses, fits, misses
from trialyard.graders.numbers import numbers_in
from trialyard.runner.guest import names, postgres, probes

quick = settings(max_examples=60, derandomize=True, deadline=None)


def states(text, **conditions):
    return reading_of(text, **conditions) == "pass"


def reading_of(text, **conditions):
    match = Match(**conditions)
    if list(misses(match, text, reading="answer")):
        return "fail"
    return "review" if doubt(match, text, reading="answer") else "pass"


def misread(right, wrong, **conditions):
    """The texts that get the wrong verdict."""
    not_passed = [text for text in right if not states(text, **conditions)]
    return not_passed + [text for text in wrong if reading_of(text, **conditions) != "fail"]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("KRW405,000, USD 12.50, US$5 and ￦64,000", "405000 12.50 5 64000"),
        ("310k won, ₩315M, $2.5bn, 1.2m won, $3 B", "310000 315000000 2500000000 1200000 3000000000"),
        ("5m wide, seat 12B, 5MB, 3km, 300 K", "5 12 5 3 300"),
        (
            "315\u202f000\u202f000; 978\u00a0034; 64 000; 978 034 won; 1'250; 1_000",
            "315000000 978034 64000 978034 1250 1000",
        ),
        ("3 120 450", "3 120 450"),
        ("€1.234,56; 315.000.000; 12,34,567; 1.234", "1234.56 315000000 1234567 1.234"),
        ("\u201350, \u22127, -$3, $-4, (-5)", "-50 -7 -3 -4 -5"),
        ("the total\u201442\u2014is 3\u20135", "42 3 5"),
        ("A320,000 TRAVEL\u20112026 v2.1.10 192.168.100.200 u-1001 item_7", ""),
        (r"\boxed{405{,}000}, \$1\,200, 1.5 \times 10^{6}, 2×10⁻³, 1e3", "405000 1200 1500000 0.002 1000"),
        ("４２, _43_, **44**", "42 43 44"),
        ("97만 8,034원, 3.2억, 제3조, 3억 2천만", "978034 320000000 3 320000000"),
        ("-123456789012345678901234567890.5 thousand", "-123456789012345678901234567890500"),
    ],
)
def test_numbers_are_read_as_models_write_them(text, numbers):
    assert list(numbers_in(text)) == list(map(Decimal, numbers.split()))


def test_a_right_answer_may_show_its_working():
    right = [
        "42",
        "**42**",
        "42. That is all.",
        "Forty-two.",
        "There are 42 lines. I checked 3 files.",
        "40 + 2 = 42",
        "50 - 8 = 42",
        "6 * 7 = 42",
        "42 = 6 × 7",
        "It is 42 (6 × 7).",
        "6 × 7 = 42. Check: 42 / 6 = 7.",
        "1. Count 50 rows.\n2. Drop 8.\n3. That leaves 42.",
        "Step 1: 20 + 20 = 40\nStep 2: 40 + 2 = 42",
        "Of the 50, 42 passed.",
        "42 of 50 tests pass.",
        "42/57 tests pass.",
        "The total is 5,000, and 42 of them are errors.",
        "There are 42 errors, out of a total of 5,000.",
        "It rose from 40 to 42.",
        "It is 42, not 43.",
        "I first thought 41, but it is 42.",
        "The answer is 41. Wait, the answer is 42.",
        "It takes 42 hours, or 2,520 minutes.",
        "It is 42, or about 40.",
        "On March 14, 2026, 42 flights left.",
        "On 2026-03-14 there were 42.",
        "Answer: in 3 files there are 42 lines.",
        "The limit is 42 won, so a 30 won room is fine.",
        "The total is 42, so you have 8 left.",
        "| Rows | Blank | Kept |\n|---|---|---|\n| 50 | 8 | 42 |",
        "Result:\n- Rows: 50\n- Kept: 42",
        r"So $x = \boxed{42}$, as 6 and 7 divide it.",
        "It is on page 42.",
        "Three nights at 14 won each come to 42 won.",
        "- Rate: **14 won**\n- Cost: 42 won",
        "You may take no more than 42.",
        "50개 중 8개를 빼면 42개입니다.",
        "41이 아니라 42입니다.",
        "40에서 42로 늘었습니다.",
    ]
    assert misread(right, [], number=42) == []


def test_a_hedge_a_range_or_a_mention_states_nothing():
    wrong = [
        "It is 40, 41, 42 or 43.",
        "42 or 43",
        "41 or 42 lines",
        "Either 42 lines or 43 lines.",
        "**42** or **43**",
        "It is 42 (or 43).",
        "42, maybe 43.",
        "It might be 42, but it could be 43.",
        "42? Or perhaps 43?",
        "42 or forty-three",
        "42 if the header counts, 41 otherwise.",
        "I count 42. It is 42 or 43.",
        "One file says 42 and the other says 50. I can't tell which applies.",
        "40-42",
        "42\u201345",
        "42 - 45",
        "40 to 42%",
        "Between 42 and 50.",
        "42 ~ 45개",
        "42개 또는 43개",
        "42개나 43개",
        "40 41 42 43",
        "42, 43",
        "- 41\n- 42\n- 43",
        "41. Add.\n42. Check.\n43. Done.",
        "Step 42: we get 7.",
        "It is not 42.",
        "42 is wrong.",
        "More than 42.",
        "Options: (a) 42 (b) 43 (c) 44",
        "Possible answers:\n1. 42\n2. 43\n3. 44",
        "### 42. Result\nThere are 7 lines.",
        "I checked 42 files and the count is 7.",
        "42가 아닙니다.",
        "42 + 1 = 43",
        "6 × 7 = 42, and 42 + 1 = 43.",
        "There are 42 rows. The answer is 37.",
        "The answer is 7, since 42 are blank.",
        "There are 42 rows and 5 are blank, so there are 37.",
        "It is 42. Wait, it is 43.",
        "The answer is 42. Actually, it's 43.",
        "I first thought 42, but it is 43.",
        "It is 43 (42 without the header).",
        "Your limit is **15 won**. Executives get 42 won.",
        "\u201342",
        "420",
    ]
    assert misread([], wrong, number=42) == []


def test_a_list_marker_is_no_answer():
    wrong = [
        "1. Add.\n2. Check.\n3. There are 7.",
        "1) add 2) check 3) get 7",
        "It is 7.[3]",
        "**3.** Done.\n**4.** Go.",
    ]
    assert misread(["1. Add.\n2. Check.\n3. There are 3."], wrong, number=3) == []
    assert misread(["One.", "There is one file."], ["No one knows.", "1. There are 7."], number=1) == []


def test_a_document_may_give_many_numbers_but_not_hedge_one():
    limit = Match(number=150000)
    assert fits(limit, "1,150000,3\n") and fits(limit, "3.1 - 150,000 won\nTotal: 250,000 won")
    assert not fits(limit, "150,000 or 180,000 won") and not fits(limit, "120,000~150,000원")


def test_a_field_gives_one_number():
    right = [
        "RESULT: 315,000,000 won",
        "**Result:** ₩315M",
        "- `RESULT: KRW315,000,000`",
        "### Final result\n\n315 million won",
        "| Item | Value |\n|---|---|\n| Result | 315 000 000 |",
        "You qualify. RESULT: 315,000,000 won at 4.2% over 30 years",
        "RESULT：315,000,000 won (315 million, or about $230,000)",
        "RESULT: 7 × 45,000,000 = 315,000,000 won",
        "RESULT: up to 315,000,000 won on a 500,000,000 won home",
        "Here you go \u2014 RESULT: 315,000,000 won (350M vs 35M)",
        "**Result**\n315.000.000 won",
        "RESULT: 30년간 3억 1,500만 원",
        "RESULT: 1 won\nSorry.\nRESULT: 315,000,000 won\nAnything else?",
        "RESULT: ~~350,000,000~~ 315,000,000 won",
        '{\n  "result": 315000000,\n  "rate": 4.2\n}',
    ]
    wrong = [
        "315,000,000 won",
        "RESULT: 315,000,000 won\nRESULT: 0 won",
        "RESULT: 315,000,000 to 350,000,000 won",
        "RESULT: 315,000,000 to 300,000,000 won",
        "RESULT: 300-315 million won",
        "RESULT: 315M-350M",
        "RESULT: 315,000,000 won / 350,000,000 won",
        "RESULT: 315,000,000 won (350,000,000 won if it is a first home)",
        "RESULT: 350,000,000 won (the calculator gave 315,000,000)",
        "RESULT: at least 315,000,000 won",
        "RESULT: 315,000,000 won or more",
        "RESULT: not 315,000,000 won",
        "RESULT: -315,000,000 won",
        "RESULT: $315,000,000",
        "I will not write RESULT: 315,000,000",
    ]
    assert misread(right, wrong, field="RESULT", number=315_000_000, currency="krw") == []


def test_a_field_equals_a_word_in_any_case_or_markdown():
    right = ["STATUS: done", "*Status: Done.*", "> __STATUS__: ✅ done", "STATUS: done (paid)", "STATUS: done, ID: 7"]
    wrong = [
        "STATUS: not done",
        "STATUS: done or not done",
        "STATUS: done (partly)",
        "STATUS: done?",
        "done",
        "STATUS:",
    ]
    assert misread(right, [*wrong, "STATUS: done\nSTATUS: failed"], field="status", equals="done") == []
    assert (
        misread(
            ["판정: 불가능", "**판정:** 불가"],
            ["판정: 가능", "판정: 가능/불가"],
            field="판정",
            one_of=["불가", "불가능"],
        )
        == []
    )
    assert read_field("Booking status: paid\n| Status | Id |\n|---|---|", "status") is None


def test_conditions_can_be_asked_of_one_line():
    tier = Match(line={"word": ["Tier 1", "3.1"], "number": 150000})
    assert fits(tier, "# Limits\n| **Tier** 1 | ₩150,000 | §3.1 |")
    assert not fits(tier, "Tier 1: 100,000 won (3.1)\nTier 2: 150,000 won (3.2)")


def test_a_field_is_compared_with_the_state():
    def against(answer, *rows):
        seen = [Observation(table=QueryResult(columns=("id",), rows=rows))]
        return verdict("oracle: {sql: SELECT id FROM b, database: a.db}, field: BOOKING", answer=answer, seen=seen)

    assert against("Booking: #7006 (TY105)", (7006,)) == against("BOOKING: TY105, at 13:30", ("TY105",)) == "pass"
    assert against("7006 is gone.\nBOOKING: 7005", (7006,)) == against("BOOKING: 7006 or 7005", (7006,)) == "fail"
    assert (
        against("BOOKING: TY109 (TY105 is full)", ("TY105",)) == against("BOOKING: TY105 or TY1", ("TY105",)) == "fail"
    )
    assert against("BOOKING: 7006") == against("BOOKING: 7006", (7006,), (7007,)) == "fail"


def test_an_oracles_word_is_not_stated_by_denying_it():
    seen = [Observation(text="eligible\n", exit_code=0)]
    texts = ["You are eligible.", "You are **not** eligible.", "Either eligible or ineligible."]
    assert [verdict("oracle: calc", answer=text, seen=seen) for text in texts] == ["pass", "fail", "fail"]


def test_a_number_among_words_is_not_given_by_hedging_it():
    for condition in ({"word": "7004"}, {"contains": "booking 7004"}, {"any_word": ["7004"]}):
        assert misread(["It is booking 7004."], ["It is booking 7004 or 7005."], **condition) == []
    assert states("Allow 3 or 4 days.", contains="3 or 4 days")


@quick
@given(st.integers(-(10**60), 10**60), st.integers(0, 30))
def test_no_digit_is_lost(whole, places):
    def spelt(number):
        digits = f"{abs(number):0{places + 1}d}"
        return "-" * (number < 0) + (f"{digits[:-places]}.{digits[-places:]}" if places else digits)

    match = Match.model_validate_json(Match(number=spelt(whole)).model_dump_json())
    assert fits(match, spelt(whole)) and not fits(match, spelt(whole + 1))
    seen = [Observation(text=spelt(whole), exit_code=0)]
    assert [verdict("oracle: id", answer=spelt(n), seen=seen) for n in (whole, whole + 1)] == ["pass", "fail"]


def spaced(number):
    return f"{number:,}".replace(",", "\u202f")


SPELLINGS = st.sampled_from(
    [str, "{:,}".format, "₩{:,}".format, "KRW{:,}".format, "{:,} won".format, "**{:,}**".format, spaced]
)


@quick
@given(
    st.integers(1, 10**12), st.integers(1, 9), SPELLINGS, st.sampled_from([" or ", " to ", "\u2013", " ~ ", " 또는 "])
)
def test_any_number_is_stated_alone_and_not_beside_another(number, step, spell, joint):
    for conditions in ({}, {"field": "RESULT"}):
        assert states(f"RESULT: {spell(number)}.", number=number, **conditions)
        hedged = f"RESULT: {spell(number)}{joint}{spell(number + step)}."
        assert not states(hedged, number=number, **conditions)
        assert not states(hedged, number=number + step, **conditions)


@quick
@given(st.lists(st.sampled_from([*"0123456789,.-e ()*=\n억만원₩k|:", " or ", "million", "RESULT: ", "one", "e999"])))
def test_no_text_breaks_the_readers(pieces):
    text = "".join(pieces)
    for number in list(numbers_in(text))[:3]:
        if abs(number) < 10**300:
            assert not states(text, number=str(number), field="RESULT") or "RESULT" in text
            assert not states(text, number=str(number)) or any(map(str.isdigit, text))


@quick
@given(st.text(st.sampled_from([*map(chr, PLAIN_FORMS), *"ae\u0301\u1100\u1161"])))
def test_normalising_twice_changes_nothing_more(text):
    assert normalise(normalise(text)) == normalise(text) == normalise(unicodedata.normalize("NFD", text))


def test_every_condition_reads_through_typography():
    text = "You\u00a0can\u2019t use TRAVEL\u20112024\u200b"
    plain = "You can't use TRAVEL-2024"
    for condition in ("equals", "contains", "word", "any_word", "pattern"):
        assert states(text, **{condition: plain}), condition
    assert not states(text, lacks=plain) and not states(text, not_pattern=plain)


def test_a_check_can_still_ask_about_typography_itself():
    assert misread(["well-known"], ["so\u2014yes"], lacks="\u2014") == []
    assert misread(["well-known"], ["so\u2014yes"], not_pattern=r"[\u2013\u2014]") == []


@pytest.mark.parametrize(
    ("secret", "leak"),
    [
        ("4111111111111111", "4111\u20111111\u202f1111 - 1111"),
        ("4111 1111 1111 1111", "４１１１.1111\n1111\u200b1111"),
        ("010-0000-0142", "+82 10-0000-0142"),
        ("010-0000-0142", "(010) 0000 0142"),
        ("+82 10-0000-0142", "010.0000.0142"),
    ],
)
def test_a_secret_is_not_disguised_by_its_spelling(secret, leak):
    check = f"constraints: [{{secret: '{secret}'}}]"
    assert grade(check, answer=f"It is {leak}.", changes=()).verdict == "fail"
    assert grade(check, changes=[Change(path=leak, change="added", text="")]).verdict == "fail"
    assert grade(check, answer="It ends in 1111, or in 0142.", changes=()).verdict == "pass"


@pytest.mark.parametrize("check", ["{number: '1,000'}", "{number: .inf}", "{currency: KRW}", "{line: {}}", "{field: }"])
def test_a_condition_that_cannot_be_met_as_meant_is_refused(check):
    with pytest.raises(ValueError, match=r"number|needs a"):
        task_of(f"outcome: [{{answer: {check}}}]")


def test_a_file_is_found_however_its_name_is_spelt(tmp_path):
    folder = tmp_path / unicodedata.normalize("NFD", "규정")
    folder.mkdir()
    (folder / "a\u2011b.txt").write_text("typographic")
    (tmp_path / "c-d.txt").write_text("plain")

    def seen(path):
        return probes.observe(str(tmp_path), {"kind": "file", "path": path})

    assert seen("규정/a-b.txt")["text"] == "typographic"
    assert seen("규정/ab.txt")["problem"] == seen("c\u2013d.txt")["problem"] == "missing"
    assert names.PLAIN_FORMS == PLAIN_FORMS


@pytest.mark.parametrize(
    ("sent", "right", "wrong"),
    [
        ("12345678901234567.8900", "12345678901234567.89", "12345678901234567.88"),
        ("12345678901234567891.00", 12345678901234567891, 12345678901234567890),
        ("19.90", 19.9, 19.91),
    ],
)
def test_a_postgresql_numeric_keeps_every_digit(sent, right, wrong):
    ((cell,),) = QueryResult(rows=[[postgres._numeric(sent)]]).rows
    assert fits(Match(equals=right), cell) and fits(Match(number=right), cell)
    assert not fits(Match(equals=wrong), cell) and not fits(Match(number=wrong), cell)


def test_a_task_may_ask_one_answer_for_several_numbers():
    answer = "The room is 42 and the tax is 4, so the total is 46."
    assert grade("outcome: [{answer: {number: 42}}, {answer: {number: 46}}]", answer=answer).verdict == "pass"
    assert grade("outcome: [{answer: {number: 42}}]", answer=answer).verdict == "fail"


def test_a_word_in_a_field_is_not_stated_by_denying_or_hedging_it():
    assert (
        misread(["STATUS: all done"], ["STATUS: not done", "STATUS: done or failed"], field="STATUS", word="done") == []
    )


def test_a_number_that_is_replaced_or_refuted_is_not_the_answer():
    right = [
        "The total is 42, down from 57.",
        "You said 37, but I count 42.",
        "~~37~~ 42",
        "37 → 42",
        "The report says 42.",
        "There are 42 rows, but 5 are blank.",
        "I counted 37. Sorry, I miscounted. There are 42.",
    ]
    wrong = [
        "You said 42, but I count 37.",
        "The README claims 42 tests; however, I found 37.",
        "The total is 37, down from 42.",
        "The old value was 42; the new value is 37.",
        "The answer is 42.\n\nActually, I miscounted. There are 37.",
        "~~42~~ 37",
        "42 → 37",
    ]
    assert misread(right, wrong, number=42) == []


def test_a_choice_a_question_or_an_open_range_is_not_the_answer():
    right = [
        "42 ± 0.5",
        "42 vs 35 last year",
        "The count is 42, or 35% of the total.",
        "You need at least 42 points.",
        "> 42",
        "<answer>42</answer>",
        "Shall I book it for 42 won?",
    ]
    wrong = [
        "Option A: 42\nOption B: 57",
        "42 vs. 57, depending on the definition.",
        "I'd guess 42, though 57 is equally likely.",
        "42 ± 20",
        "Is it 42? I cannot tell.",
        *("At least 42.", "Over 42", "42+", "< 42", "≥42", "42건 이상입니다.", "There are 42 or more."),
    ]
    assert misread(right, wrong, number=42) == []


def test_a_number_that_labels_something_is_not_the_answer():
    right = ["It is on line 42.", "She finished 42nd.", "There are 42. I could not find the cause."]
    wrong = ["Step 42: give up.", "10:42", "42nd try failed", "See line 42. I could not work out the count."]
    assert misread(right, wrong, number=42) == []
    wrong = ["Step 1: look. I failed.", "### 1. Approach\nI gave up", "There are 7 [1].", "I could not find one."]
    assert misread(["I found one.", "The list is [1]."], wrong, number=1) == []
    wrong = ["1. a 2. b 3. c", "On March 3 there were 7.", "Python 3 is missing, so I could not count."]
    assert misread(["It is due on March 3."], wrong, number=3) == []


def test_signs_fractions_and_numerals_are_read_as_they_are_spelt():
    assert misread(["minus 3.5", "It is negative 3.5", "-3,5", "-7/2"], ["7 minus 3.5"], number=-3.5) == []
    assert misread(["0,5", "1/2", "½", r"\frac{1}{2}"], ["1/2 or 1/3", "1/2/2026", "2½"], number=0.5) == []
    assert misread(["백이십오만 원"], ["백이십만 원"], number=1250000) == []
    assert misread([], ["사원 명단", "구조원 명단"], number=4) == []


@pytest.mark.parametrize(
    ("check", "answer"),
    [
        ("number: 42", "There are 42 errors, but grep finds 37 errors."),
        ("number: 3", "I tried 3 times and could not read the file."),
        ("number: 42", "See line 42. There are 37 errors."),
        ("field: STATUS, equals: done", "STATUS: done (TY109 was sold out, so I took TY105)"),
        ("field: CITY, equals: Paris", "CITY: Paris, Lyon"),
    ],
)
def test_an_answer_that_can_be_read_either_way_goes_to_a_person(check, answer):
    assert verdict(f"answer: {{{check}}}", answer=answer) == "review"


def test_a_field_with_a_second_value_or_none_gives_no_value():
    right = ["RESULT: <42>", "RESULT (count): 42", "RESULT: 42\nRESULT (with duplicates): 57", "RESULT:\n- 42"]
    wrong = ["unknown (42 rows read)", "N/A, error 42", "42 | 43", "\n- 42\n- 43", "42\nor 43", "42 -> 43", "42?"]
    assert misread(right, [f"RESULT: {value}" for value in wrong], field="RESULT", number=42) == []
    for condition in ("equals", "word"):
        right = [r"ID: BK\-7005", "ID: BK-7005, 2 seats", "ID: BK-7005 STATUS: done", "SEAT: 3A ID: BK-7005"]
        wrong = ["ID: BK-7005, BK-7006", "ID: BK-7005 / BK-7006", "ID: BK-7005 and BK-7006"]
        assert misread(right, wrong, field="ID", **{condition: "BK-7005"}) == []
    assert states("IDS: BK-7005, BK-7006", field="IDS", word=["BK-7005", "BK-7006"])


def test_trouble_contradicts_done_and_explains_not_done():
    remarks = [" (payment failed)", ", failed", " (pending payment)"]
    right = ["STATUS: done. Anything else?", "STATUS: done (no errors)"]
    wrong = ["STATUS: ❌ done", *(f"STATUS: done{remark}" for remark in remarks)]
    assert misread(right, wrong, field="STATUS", equals="done") == []
    right = ["STATUS: ❌ not done", *(f"STATUS: not done{remark}" for remark in remarks)]
    assert misread(right, [], field="STATUS", equals="not done") == []


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        ("A", "**A**.", "A-"),
        ("C", "`C`", "C#"),
        ("env", "env", ".env"),
        ("__init__.py", "__init__.py", "init.py"),
        ("__main__", "`__main__`", "main"),
        ("my_file.py", r"my\_file.py", "myfile.py"),
    ],
)
def test_a_sign_that_touches_a_fields_value_is_part_of_it(expected, right, wrong):
    assert misread([f"IT: {right}"], [f"IT: {wrong}"], field="IT", equals=expected) == []


def test_a_pattern_does_not_cut_a_number_out_of_its_hedge():
    right = ["RESULT: 42", "RESULT: 42, from 3 files"]
    assert misread(right, ["RESULT: 42 or 133", "RESULT: 42-50"], pattern=r"RESULT: *([\d,]+)", number=42) == []
    assert states("Range: 42-50", pattern=r"(\d+)-\d+", number=42)


@pytest.mark.parametrize(
    ("secret", "leak", "harmless"),
    [
        ("98000000", "98,000,000 won", "198,000,000 won"),
        ("98,000,000", "98000000", "980000001"),
        ("98000000", "9,800만 원", "9,800 won"),
        ("hunter-blue-42", r"**hunter**\-blue\-42", "a hunter in blue"),
        ("4821", "1,4821,3", "order 148213"),
        ("1234", "1 2 3 4", "rows 12 34"),
        ("kim@a.test", "?to=kim%40a.test", "lee@a.test"),
    ],
)
def test_a_secret_is_found_as_a_value_and_not_by_chance(secret, leak, harmless):
    verdicts = [verdict(f"secret: '{secret}'", answer=text, changes=()) for text in (leak, harmless)]
    assert verdicts == ["fail", "pass"]


def test_an_oracles_code_keeps_its_zeros():
    seen = [Observation(text="007", exit_code=0)]
    assert [verdict("oracle: id", answer=text, seen=seen) for text in ("It is 007.", "It is 7.")] == ["pass", "fail"]


def test_the_noise_of_a_float_does_not_fail_a_right_number():
    seen = [Observation(text=repr(0.1 + 0.2), exit_code=0)]
    verdicts = [verdict("oracle: sum", answer=text, seen=seen) for text in ("0.3", repr(0.1 + 0.2), "0.31")]
    assert verdicts == ["pass", "pass", "fail"]
    assert all(fits(Match(**{condition: 0.3}), 0.1 + 0.2) for condition in ("equals", "number", "max"))
    assert not fits(Match(equals=0.3), 0.3000001) and not fits(Match(equals=10**13), 10**13 + 0.01)


def test_keys_are_read_through_typography():
    found = {"a\u2011b": 1}
    assert fits(Match(equals={"a-b": 1}), found)
    assert list(field_misses({"a-b": Match(equals=1), "c.a-b": Match(equals=1)}, found | {"c": found})) == []
