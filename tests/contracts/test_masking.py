import pytest
from hypothesis import given
from hypothesis import strategies as st
from trialyard.contracts.masking import Mask, printable

SECRETS = ["a.b@example.co.kr", "+82 10-1234-5678", "5500-0000-0000-0004", "9001011234567", "ghp_" + "a" * 30]


@given(
    st.sampled_from(SECRETS),
    st.sampled_from(["", " ", "\n", '"', "번호는", "("]),
    st.sampled_from(["", "입니다", '",', ". "]),
)
def test_a_secret_is_masked_whatever_stands_beside_it(secret, before, after):
    masked = Mask()(before + secret + after)
    assert secret not in masked and masked.startswith(before) and masked.endswith(after)


@pytest.mark.parametrize("text", ["2026-03-01 09:00", "5,000 won", "4111 1111 1111 1112", "no-secret: expected it"])
def test_ordinary_figures_are_left_alone(text):
    assert Mask()(text) == text


@given(st.text())
def test_no_text_can_steer_a_terminal(text):
    assert not {"\x1b", "\r", "\x9b", "\u202e"} & set(printable(f"\x1b[2J\r\x9b\u202e{text}"))
