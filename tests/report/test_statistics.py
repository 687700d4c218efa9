from itertools import combinations, product
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from trialyard.report import statistics


@given(st.lists(st.booleans(), min_size=1, max_size=8))
def test_pass_hat_k_is_the_share_of_subsets_that_all_pass(outcomes):
    c, n = sum(outcomes), len(outcomes)
    counted = [fmean(map(all, combinations(outcomes, k))) for k in range(1, n + 1)]
    assert statistics.chance_all_drawn(c, n).tolist() == pytest.approx(counted)
    assert [statistics.pass_hat(np.array([c]), np.array([n]), k)[0] for k in range(1, n + 1)] == pytest.approx(counted)
    assert np.isnan(statistics.pass_hat(np.array([c]), np.array([n]), n + 1)[0])


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=8))
def test_the_sign_flip_test_matches_trying_every_sign(fifths):
    sums = [abs(np.dot(signs, fifths)) for signs in product((1, -1), repeat=len(fifths))]
    assert statistics.sign_flip(np.array(fifths) / 5) == pytest.approx(fmean(s >= abs(sum(fifths)) for s in sums))


def test_the_sampled_sign_flip_test_agrees_with_t_on_many_tasks():
    differences = np.random.default_rng(1).normal(0.03, 0.2, 200)
    assert statistics.sign_flip(differences) == pytest.approx(stats.ttest_1samp(differences, 0).pvalue, abs=0.02)
    assert statistics.paired_interval(differences) == pytest.approx(
        stats.ttest_1samp(differences, 0).confidence_interval()
    )


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_the_suite_interval_is_t_with_a_zero_and_a_one_added(scores):
    low, high = stats.ttest_1samp([*scores, 0, 1], 0).confidence_interval()
    assert statistics.task_interval(np.array(scores)) == pytest.approx((max(low, 0), min(high, 1)))


def test_the_suite_interval_covers_where_nearly_every_task_is_easy():
    random = np.random.default_rng(0)
    intervals = [statistics.task_interval(random.binomial(5, random.beta(1.5, 0.15, 20)) / 5) for _ in range(500)]
    assert fmean(low <= 1.5 / 1.65 <= high for low, high in intervals) >= 0.94


def test_five_of_five_shows_little():
    low, high = statistics.clopper_pearson(np.array([5, 10, 0]), np.array([5, 10, 5]))
    assert (low.round(2).tolist(), high.round(2).tolist()) == ([0.48, 0.69, 0], [1, 1, 0.52])


@given(st.tuples(*[st.integers(0, 15)] * 4))
def test_fisher_matches_scipy(counts):
    a, b, c, d = counts
    expected = stats.fisher_exact([[a, b], [c, d]], alternative="greater").pvalue
    assert statistics.fisher(a, a + b, c, c + d) == pytest.approx(expected)


def test_holm_steps_down_and_keeps_the_order():
    assert statistics.holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_a_p95_has_an_upper_bound_from_72_values_on():
    assert (statistics.p95_bound(np.arange(71.0)), statistics.p95_bound(np.arange(72.0))) == (np.inf, 71)
