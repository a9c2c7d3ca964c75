"""A series as a Gaussian process that is seen through a monotone distortion."""

import math

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from qrc_hw.learning.autoregression import ORDER, Autoregression
from qrc_hw.learning.gaps import whole_window_starts

_MOST_SWEEPS = 2000  # times the share of the commonest value: the more is hidden, the slower


class Distortion:
    """The monotone map from a Gaussian process to one series, in which NaN marks a gap.

    Attributes:
        undone: Gaussian values in the order of the series' own, with its gaps. Where a series was
            rounded or clipped, equal values hide their order, which is then drawn.
    """

    def __init__(self, series: np.ndarray, rng: np.random.Generator) -> None:
        present = np.isfinite(series)
        lowest, highest = (
            ndtri(rankdata(series, method, nan_policy="omit") / (present.sum() + 1))
            for method in ("min", "max")
        )
        self.undone = _drawn_between(lowest, highest, rng)
        self._curve = np.sort(self.undone[present]), np.sort(series[present])

    def applied(self, gaussian: np.ndarray) -> np.ndarray:
        """Distort Gaussian values as the series is. This takes `undone` back to the series."""
        return np.interp(gaussian, *self._curve)


def _drawn_between(lowest: np.ndarray, highest: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A linear series within these bounds. Gibbs sweeps alternate with fits of its model."""
    present, tied = np.isfinite(lowest), np.flatnonzero(lowest < highest)
    if not len(tied):
        return lowest
    series = np.nan_to_num((lowest + highest) / 2)
    is_whole = np.zeros(len(series) - ORDER)
    is_whole[whole_window_starts(present, ORDER + 1)] = 1
    # The samples of one group share no run, so they can be drawn at once.
    groups = [tied[tied % (ORDER + 1) == place] for place in range(ORDER + 1)]
    series[tied] = _truncated_normal(0.0, 1.0, lowest[tied], highest[tied], rng)
    commonest = (ndtr(highest[tied]) - ndtr(lowest[tied])).max()
    for _ in range(math.ceil(_MOST_SWEEPS * commonest)):
        taps, noise = Autoregression.fit(np.where(present, series, np.nan))
        weights = np.convolve(is_whole, taps**2).clip(min=1e-12)
        for group in groups:
            innovations = is_whole * np.correlate(series, taps)
            means = series[group] - np.convolve(innovations, taps)[group] / weights[group]
            spreads = max(noise, 1e-6) / np.sqrt(weights[group])
            series[group] = _truncated_normal(means, spreads, lowest[group], highest[group], rng)
    return np.where(present, series, np.nan)


def _truncated_normal(
    mean: np.ndarray | float,
    spread: np.ndarray | float,
    low: np.ndarray,
    high: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw normal values between bounds; far out in a tail, the nearer bound.

    SciPy's own takes many times longer.
    """
    below, above = ndtr((low - mean) / spread), ndtr((high - mean) / spread)
    shares = (below + rng.random(len(low)) * (above - below)).clip(1e-15, 1 - 1e-15)
    return np.clip(mean + spread * ndtri(shares), low, high)
