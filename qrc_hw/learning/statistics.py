"""Tests, intervals and scores for comparing reservoirs."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from qrc_hw.errors import InputError


def permutation_p(a: ArrayLike, b: ArrayLike, alternative: str = "greater") -> float:
    """The p-value of the difference between two means, from 10,000 permutations.

    Args:
        a: one group's values.
        b: the other group's values.
        alternative: "greater" tests whether the mean of `a` is the larger; or "less", "two-sided".
    """

    def difference(x: np.ndarray, y: np.ndarray, axis: int) -> np.ndarray:
        return x.mean(axis) - y.mean(axis)

    options = {"n_resamples": 10_000, "alternative": alternative, "rng": 0}
    return float(stats.permutation_test((a, b), difference, **options).pvalue)


def rank_sum_p(a: ArrayLike, b: ArrayLike) -> float:
    """The two-sided p-value of Wilcoxon's rank-sum test.

    Args:
        a: one group's values.
        b: the other group's values.
    """
    return float(stats.ranksums(a, b).pvalue)


def bootstrap_interval(values: ArrayLike) -> tuple[float, float]:
    """The 95% percentile interval of a mean. With few values it is too narrow.

    Args:
        values: two or more independent numbers.
    """
    found = stats.bootstrap((values,), np.mean, n_resamples=10_000, method="percentile", rng=0)
    return float(found.confidence_interval.low), float(found.confidence_interval.high)


def r_squared(rmse: float, truth: np.ndarray) -> float | None:
    """The share of the variance of `truth` that is explained; None if it does not vary."""
    return float(1 - rmse**2 / truth.var()) if np.ptp(truth) > 0 else None


def t_interval(values: ArrayLike) -> tuple[float, float]:
    """Student's 95% interval of the mean of independent values.

    Args:
        values: two or more numbers.
    """
    mean, reach = np.asarray(values).mean(), t_reach(values)
    return float(mean - reach), float(mean + reach)


def t_reach(values: ArrayLike) -> float:
    """Half the width of `t_interval`."""
    array = np.asarray(values)
    return float(stats.t.ppf(0.975, len(array) - 1) * array.std(ddof=1) / len(array) ** 0.5)


def fisher_ratios(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How well each feature parts two classes: (μ₀ − μ₁)² / (σ₀² + σ₁²).

    Args:
        features: (n_signals, n_features). One that varies within neither class gets 0.
        labels: each signal's class, of two.
    """
    a, b = two_classes(features, labels)
    spread = a.var(axis=0) + b.var(axis=0)
    return (a.mean(axis=0) - b.mean(axis=0)) ** 2 / np.where(spread > 0, spread, np.inf)


def two_classes(rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The rows of each class. Raises InputError unless there are exactly two classes."""
    if len(classes := np.unique(labels)) != 2:
        raise InputError(f"labels must hold two classes, got {len(classes)}")
    return [rows[labels == each] for each in classes]


def log_slope(x: ArrayLike, y: ArrayLike) -> float | None:
    """The exponent of the power law that fits best; None for fewer than two points."""
    return float(np.polyfit(np.log(x), np.log(y), 1)[0]) if np.size(x) > 1 else None


def rms(differences: ArrayLike) -> float:
    """The root of the mean square."""
    return float(np.sqrt(np.mean(np.square(differences))))
