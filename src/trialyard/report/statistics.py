"""The estimators, intervals and tests. A task is the unit: its repeats are not independent samples of a suite."""

import numpy as np
from scipy import special

from trialyard.report.models import Interval
from trialyard.report.table import Floats, Ints

LEVEL = 0.05
_FLIPS = 19_999
_EXACT_SUMS = 200_000


def all_of_k(count: int, n: int) -> Floats:
    """C(count, k) / C(n, k) for k from 1 to n: pass^k given the passes, and 1 - pass@k given the failures."""
    drawn = np.arange(n)
    return np.cumprod(np.maximum(count - drawn, 0) / (n - drawn), dtype=np.float64)


def pass_hat(passed: Ints, n: Ints, k: int) -> Floats:
    """Each task's pass^k, which is NaN with fewer than k verdicts."""
    if k == 1:
        return np.where(n > 0, passed / np.maximum(n, 1), np.nan)
    share = np.exp(_log_choose(np.maximum(passed, k), k) - _log_choose(np.maximum(n, k), k))
    return np.where(n < k, np.nan, np.where(passed < k, 0, share))


def mean(values: Floats) -> float | None:
    """The mean of those that are defined."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


def padded_interval(total: Floats, squares: Floats, tasks: Ints) -> tuple[Floats, Floats]:
    """The t interval of task scores, from their sum and sum of squares, with two more tasks that score 0 and 1.

    Task scores pile up at 0 and 1, where the plain t interval covers as little as a third of the time.
    """
    n = tasks + 2
    centre = (total + 1) / n
    sizes, size = np.unique(n, return_inverse=True)
    half = t_quantile(sizes - 1)[size] * np.sqrt(np.maximum(squares + 1 - n * centre**2, 0) / (n - 1) / n)
    return np.clip(centre - half, 0, 1), np.clip(centre + half, 0, 1)


def task_interval(scores: Floats) -> Interval:
    """The padded interval of some task scores."""
    low, high = padded_interval(scores.sum(keepdims=True), (scores**2).sum(keepdims=True), np.array([len(scores)]))
    return float(low[0]), float(high[0])


def p95_bound(values: Floats) -> float:
    """The upper end of the 95th percentile's interval, by order statistics. It is infinite with too few values."""
    enough = special.bdtr(np.arange(len(values)), len(values), 0.95) >= 1 - LEVEL / 2
    return float(np.sort(values)[enough].min(initial=np.inf))


def t_quantile(freedom: Ints, share: float = 1 - LEVEL / 2) -> Floats:
    """A quantile of Student's t."""
    return np.asarray(special.stdtrit(freedom.astype(np.float64), share), np.float64)


def clopper_pearson(passed: Ints, n: Ints) -> tuple[Floats, Floats]:
    """The exact interval of each task's pass rate."""
    failed = n - passed
    low = special.betaincinv(np.maximum(passed, 1), failed + 1, LEVEL / 2)
    high = special.betaincinv(passed + 1, np.maximum(failed, 1), 1 - LEVEL / 2)
    return np.where(passed > 0, low, 0), np.where(failed > 0, high, 1)


def paired_interval(differences: Floats, *, cautious: bool = False) -> Interval:
    """The paired t interval of the mean difference.

    It is too narrow when few tasks differ. `cautious` adds 1/T² to the variance of the mean, as does having none.
    """
    if len(differences) < 2:
        return -1, 1
    half = _reach(differences, cautious, 1 - LEVEL / 2)
    return max(float(differences.mean()) - half, -1), min(float(differences.mean()) + half, 1)


def detectable(differences: Floats, *, tests: int = 1) -> float | None:
    """About the least true difference that these tasks would show four times in five, or None where none would."""
    if 2.0 ** (1 - min(len(differences), 64)) > LEVEL / tests:
        return None
    least = _reach(differences, True, 1 - LEVEL / tests / 2) + _reach(differences, True, 0.8)
    return least if least <= 1 else None


def _reach(differences: Floats, cautious: bool, share: float) -> float:
    tasks = len(differences)
    variance = float(differences.var(ddof=1)) / tasks
    variance += 1 / tasks**2 if cautious or variance < 1e-20 else 0
    return float(t_quantile(np.array([tasks - 1]), share)[0] * variance**0.5)


def sign_flip(differences: Floats) -> float:
    """The two-sided p-value of the mean difference, where each task's sign could as well have been the other.

    Tasks whose differences are of one size flip as one binomial, so this is exact for most suites and quick for all.
    """
    sizes, counts = np.unique(np.abs(differences[differences != 0]).round(12), return_counts=True)
    observed = abs(float(differences.sum())) - 1e-7
    if np.log(counts + 1).sum() <= np.log(_EXACT_SUMS):
        sums, chances = np.zeros(1), np.ones(1)
        for size, count in zip(sizes.tolist(), counts.tolist(), strict=True):
            up = np.arange(int(count) + 1)
            sums = np.add.outer(sums, size * (2 * up - count)).ravel()
            chances = np.outer(chances, np.exp(_log_choose(count, up) - count * np.log(2))).ravel()
        return min(float(chances[np.abs(sums) >= observed].sum() / chances.sum()), 1)
    # Hoeffding's bound is a valid p-value too, and reaches below what the flips can resolve.
    bound = 2 * float(np.exp(-(max(observed, 0) ** 2) / (2 * (differences**2).sum())))
    random, sums = np.random.default_rng(0), np.zeros(_FLIPS)
    for size, count in zip(sizes.tolist(), counts.tolist(), strict=True):
        sums += size * (2 * random.binomial(count, 0.5, _FLIPS) - count)
    return min((1 + int((np.abs(sums) >= observed).sum())) / (_FLIPS + 1), bound)


def fisher(hits: int, trials: int, other_hits: int, other_trials: int) -> float:
    """The one-sided exact p-value that the first rate is the higher."""
    all_hits = hits + other_hits
    more = np.arange(hits, min(trials, all_hits) + 1)
    ways = _log_choose(trials, more) + _log_choose(other_trials, all_hits - more)
    return min(float(np.exp(ways - _log_choose(trials + other_trials, all_hits)).sum()), 1)


def _log_choose(n: Ints | int, k: Ints | int) -> Floats:
    return np.asarray(special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1))


def holm(p_values: list[float]) -> list[float]:
    """P-values adjusted so that the chance of any false finding among them is at most the level."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()
