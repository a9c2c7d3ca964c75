"""The 95% intervals of scores. `benchmarks/coverage.py` measures how often each holds the truth.

Signals come in groups, such as subjects or copies, whose results may all be alike. A signal that
belongs to no group is a group of one.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from qrc_hw.learning.evaluation.splits import Split
from qrc_hw.learning.statistics import t_reach

Interval = tuple[float, float]
_TAIL = 0.025  # the chance that is left on each side
_DRAWS, _DRAWS_AT_ONCE = 1000, 100
_FEWEST_TO_SHOW_A_TAIL = 20
_LEAST_SKEWNESS = 0.6
_LEAST_SKEWED_SPREAD = 1 / 3  # over the distance from a score's bound


class ErrorIntervals(NamedTuple):
    """The intervals of a regression. `r2` is None if the tested numbers are all equal."""

    rmse: Interval
    r2: Interval | None


def effective_count(splits: Sequence[Split], groups: np.ndarray) -> float:
    """How many independent tests these splits are worth, given the group of each signal.

    Groups that are tested equally count once each. Unequal ones count less, since the large ones
    decide a score (Kish's effective sample size).
    """
    codes = np.unique(groups, return_inverse=True)[1]
    shares = [np.bincount(codes[test], minlength=len(groups)) / len(test) for _, test in splits]
    return float(1 / np.square(np.mean(shares, axis=0)).sum())


def share_interval(share: float, n_trials: float, n_candidates: int = 1) -> Interval:
    """Clopper and Pearson's interval for a share of independent trials.

    Args:
        n_candidates: among how many the best was chosen on these very trials. The lower end then
            holds for all of them at once.
    """
    right, wrong = share * n_trials, (1 - share) * n_trials
    low = stats.beta.ppf(_TAIL / n_candidates, right, wrong + 1) if right > 0 else 0.0
    high = stats.beta.ppf(1 - _TAIL, right + 1, wrong) if wrong > 0 else 1.0
    return float(low), float(high)


def error_intervals(errors: np.ndarray, truth: np.ndarray, groups: np.ndarray) -> ErrorIntervals:
    """The intervals of the rms error and of R², from each test's error, true number and group.

    The groups are weighted at random (Rubin's Bayesian bootstrap). As in Clopper and Pearson's
    interval, one more group stands for what the tests have missed: at one end it has no error, and
    at the other a larger one than any that was seen.
    """
    codes = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(codes)
    squares = np.bincount(codes, errors**2), np.bincount(codes, (truth - truth.mean()) ** 2)
    worst_error, widest = (_beyond_largest(each / sizes) for each in squares)

    rng, columns = np.random.default_rng(0), np.column_stack([sizes, *squares])
    shape = (_DRAWS_AT_ONCE, len(sizes))
    sums = [rng.exponential(size=shape) @ columns for _ in range(_DRAWS // _DRAWS_AT_ONCE)]
    count, error, spread = np.concatenate(sums).T
    missed = rng.exponential(size=_DRAWS) * sizes.max()

    def ends(least: np.ndarray, most: np.ndarray) -> np.ndarray:
        return np.array([np.quantile(least, _TAIL), np.quantile(most, 1 - _TAIL)])

    most_error = error + missed * worst_error
    low, high = np.sqrt(ends(error / (count + missed), most_error / (count + missed)))
    if not np.ptp(truth):
        return ErrorIntervals((float(low), float(high)), None)
    best, worst = 1 - ends(error / (spread + missed * widest), most_error / spread)
    return ErrorIntervals((float(low), float(high)), (float(worst), float(best)))


def why_no_error_intervals(
    numbers: np.ndarray, groups: np.ndarray, splits: Sequence[Split], errors: np.ndarray
) -> str:
    """Why `error_intervals` would hold too rarely; empty if they can be given.

    Rare large errors decide an rms, and a small sample of a skewed quantity tends to lack them.

    Args:
        numbers, groups: what is to be predicted, and the group, of every signal.
        errors: for the test signals, split after split.
    """
    n_tests, tested = effective_count(splits, groups), np.concatenate([test for _, test in splits])
    one_of_each = np.unique(groups, return_index=True)[1]
    if len(one_of_each) < _FEWEST_TO_SHOW_A_TAIL or n_tests < 2:
        return (
            f"there are under {_FEWEST_TO_SHOW_A_TAIL} independent signals or groups, or under two "
            "are tested, which cannot show how large a rare error can be"
        )
    for name, values in (
        ("the numbers to predict", numbers[one_of_each]),
        ("the errors", errors[np.unique(groups[tested], return_index=True)[1]]),
    ):
        if n_tests < (needed := _tests_needed(values)):
            return (
                f"{name} are skewed, so rare large errors decide the score. That takes about "
                f"{needed:,.0f} independent tests, and these are worth {n_tests:,.0f}; test more "
                "signals, or predict the logarithm"
            )
    return ""


def mean_interval(
    values: np.ndarray, lowest: float, highest: float, n_tests: float | None = None
) -> Interval | None:
    """Student's interval for the mean of a score that lies within these bounds, over some seeds.

    Values that scatter widely beside a bound are skewed away from it, so that side reaches further.

    Args:
        n_tests: for a share, how many tests each value is from. Shares can be equal by chance, and
            then get the interval of one of them.

    Returns:
        None if the values show no scatter to go by.
    """
    if len(values) < 2 or not np.ptp(values):
        return share_interval(values[0], n_tests) if n_tests and len(values) > 1 else None
    mean, reach, spread = values.mean(), t_reach(values), values.std(ddof=1)
    room = min(mean - lowest, highest - mean)
    is_skewed = spread > _LEAST_SKEWED_SPREAD * room or reach > room
    further = reach * (1 + 3 * spread / room) if is_skewed else reach
    below, above = (reach, further) if mean - lowest <= highest - mean else (further, reach)
    return float(max(lowest, mean - below)), float(min(highest, mean + above))


def _beyond_largest(mean_squares: np.ndarray) -> float:
    """A mean square past the largest of these, by as much as their tail is heavy."""
    ordered = np.sort(mean_squares[mean_squares > 0])[::-1]
    if len(ordered) < 2:
        return float(ordered.sum())
    n_top = min(round(1.3 * math.sqrt(len(ordered))), len(ordered) - 1)
    slope = np.log(ordered[:n_top] / ordered[n_top]).mean()  # Hill's estimate
    return float(ordered[0] * np.exp(1.5 * min(slope, 4.0)))


def _tests_needed(values: np.ndarray) -> float:
    """How many tests it takes for values this skewed, going by simulated lognormal ones."""
    some = values[:: -(-len(values) // 2000)]
    if len(some) < 8 or not np.ptp(some):
        return 0.0
    standard = (some - some.mean()) / np.ptp(values)
    if abs(stats.skew(standard)) < _LEAST_SKEWNESS or stats.shapiro(standard).pvalue > 0.05:
        return 0.0
    # The σ of a lognormal, from quantiles, since those do not depend on the rarest values.
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    if not low < middle < high:  # most are equal
        return 25 * stats.skew(values) ** 2
    sigma = math.log((high - middle) / (middle - low)) / stats.norm.ppf(0.9)
    return 20 * math.exp(1.7 * min(sigma**2, 6.0))
