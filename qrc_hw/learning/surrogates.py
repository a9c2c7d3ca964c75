"""Surrogates of a linear Gaussian process, seen directly or through a monotone distortion."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, sparse
from scipy.signal import lfilter, lfiltic
from scipy.sparse.linalg import splu
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from qrc_hw.learning.signals import whole_window_starts
from qrc_hw.parallel import parallel_map

_AT_ONCE = 16  # surrogates
_MOST_ITERATIONS = 200  # of IAAFT
ORDER = 15  # of the autoregression
_LONGEST_JOIN = 1000  # the samples that lead from a ring's end back to its start
_SMALL_PRIMES = math.lcm(*range(1, 100))  # lengths made of these transform quickly
_LEAST_VARIANCE = 1e-12

_MOST_SWEEPS = 2000  # times the share of the commonest value: the more is hidden, the slower


def many(
    series: np.ndarray, null: str, count: int, seed: np.random.SeedSequence, as_it_comes: bool
) -> Iterator[list[np.ndarray]]:
    """Standardised surrogates with the series' gaps, a few at a time.

    Each is made from a ring of its own, so that they also differ in what the series does not show.

    Args:
        null: "ft" or "iaaft". The latter is made of the series with its distortion undone.
        as_it_comes: make them of the series itself, as the paper does. It then has no gaps.
    """
    rng, seeds = np.random.default_rng(seed), seed.spawn(count)
    make = fourier_surrogate if null == "ft" else iaaft_surrogate
    distortion = Distortion(series, rng) if null == "iaaft" and not as_it_comes else None
    ring = None if as_it_comes else Ring(distortion.undone if distortion else series, rng)
    for start in range(0, count, _AT_ONCE):
        jobs = [
            (ring.draw(rng) if ring else series, np.random.default_rng(own))
            for own in seeds[start : start + _AT_ONCE]
        ]
        made = np.array([whole[: len(series)] for whole in parallel_map(make, jobs, null)])
        if distortion:
            made = distortion.applied(made)
        made[:, np.isnan(series)] = np.nan
        yield [(one - np.nanmean(one)) / max(np.nanstd(one), 1e-12) for one in made]


def fourier_surrogate(series: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A surrogate with the series' periodogram, and random phases."""
    spectrum = fft.rfft(series)
    free = slice(1, (len(series) + 1) // 2)
    spectrum[free] *= np.exp(2j * np.pi * rng.random(len(spectrum[free])))
    return fft.irfft(spectrum, len(series))


def iaaft_surrogate(series: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A surrogate with the series' values, and nearly its periodogram."""
    amplitudes, values = np.abs(fft.rfft(series)), np.sort(series)
    surrogate, order = rng.permutation(series), np.arange(len(series))
    for _ in range(_MOST_ITERATIONS):
        spectrum = fft.rfft(surrogate)
        spectrum *= amplitudes / np.abs(spectrum).clip(min=1e-300)
        previous, order = order, fft.irfft(spectrum, len(series)).argsort()
        surrogate[order] = values
        if np.array_equal(order, previous):
            break
    return surrogate


def rank_test(features: np.ndarray) -> tuple[float, float]:
    """z and p of row 0, by each row's standardised distance from the mean of the others."""
    n, centred = len(features), features - features.mean(axis=0)
    centred = centred[:, centred.std(axis=0) > 1e-12]
    offsets = centred * n / (n - 1)
    variances = ((centred**2).sum(axis=0) - centred * offsets) / (n - 2)
    distances = np.sqrt((offsets**2 / variances.clip(min=1e-30)).sum(axis=1))
    z = (distances[0] - distances[1:].mean()) / max(distances[1:].std(ddof=1), 1e-12)
    return float(z), float((distances >= distances[0]).mean())


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's corrected p-values, whose level bounds the chance of any false rejection."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return stepped.clip(max=1)[np.argsort(order)]


class Autoregression(NamedTuple):
    """The linear model from which surrogates draw whatever a series does not show.

    Attributes:
        taps: turn a run of ORDER + 1 samples into the innovation of its last one.
        noise: the standard deviation of the innovations.
    """

    taps: np.ndarray
    noise: float

    @classmethod
    def fit(cls, centred: np.ndarray) -> Self:
        """Fit by least squares, to every run of ORDER + 1 samples that has no NaN."""
        starts = whole_window_starts(np.isfinite(centred), ORDER + 1)
        runs = sliding_window_view(centred, ORDER + 1)[starts]
        taps = np.append(-np.linalg.lstsq(runs[:, :-1], runs[:, -1], rcond=None)[0], 1.0)
        return cls(taps, float(np.sqrt(((runs @ taps) ** 2).sum() / (len(runs) - ORDER))))


class Ring:
    """A series closed into a ring, without gaps, so that its Fourier transform does not leak.

    A Fourier transform joins the end to the start, and would spread a jump there over a whole
    surrogate as noise. So the join is treated as one more gap. Every gap is drawn from an
    autoregression of the series, given the samples on both sides; a smooth or straight fill would
    change the spectrum.

    The series must have about unit variance, and many runs of 16 samples without a gap (NaN).
    """

    def __init__(self, series: np.ndarray, rng: np.random.Generator) -> None:
        self._centre = np.nanmean(series)
        centred = series - self._centre
        self._taps, self._noise = Autoregression.fit(centred)

        joins = _quick_joins(len(series))
        self._close(centred, joins[-1])  # for now, so that gaps near the ends can be filled
        filled = self.draw(rng)[: len(series)] - self._centre
        self._close(centred, joins[self._surprise(filled, joins).argmin()])

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """The series with its gaps filled, and then the samples that lead back to its start."""
        innovations = rng.normal(0, self._noise, len(self._from_known))
        ring = self._known.copy()
        ring[self._is_missing] = self._normal.solve(
            self._from_missing.T @ (innovations - self._from_known)
        )
        return ring + self._centre

    def _close(self, centred: np.ndarray, join: int) -> None:
        """Set up the innovations that depend on a missing sample, as a linear function of those."""
        ring = np.append(centred, np.full(join, np.nan))
        self._is_missing, self._known = np.isnan(ring), np.nan_to_num(ring)
        wrapped = np.append(self._is_missing, self._is_missing[:ORDER])
        starts = np.flatnonzero(sliding_window_view(wrapped, ORDER + 1).any(axis=1))
        samples = (starts[:, None] + np.arange(ORDER + 1)) % len(ring)
        rows = np.repeat(np.arange(len(starts)), ORDER + 1)
        whiten = sparse.csc_array(
            (np.tile(self._taps, len(starts)), (rows, samples.ravel())), (len(starts), len(ring))
        )
        self._from_known, self._from_missing = whiten @ self._known, whiten[:, self._is_missing]
        ridge = _LEAST_VARIANCE * sparse.eye_array(self._from_missing.shape[1])
        self._normal = splu((self._from_missing.T @ self._from_missing + ridge).tocsc())

    def _surprise(self, filled: np.ndarray, joins: np.ndarray) -> np.ndarray:
        """How unlikely the series is to run on into its own start, after each length of join.

        This is −2·log of that density, up to a constant. It is least where sharp lines are back in
        phase, and where a trend has had the time to return.
        """
        roots = np.roots(self._taps[::-1])
        poles = np.poly(roots / np.abs(roots).clip(min=1)).real  # so that nothing overflows
        n_ahead, last = joins[-1] + ORDER, filled[::-1][:ORDER]
        expected, _ = lfilter([1], poles, np.zeros(n_ahead), zi=lfiltic([1], poles, last))
        impulse = np.eye(1, ORDER - 1 + n_ahead, ORDER - 1)[0]
        responses = sliding_window_view(self._noise * lfilter([1], poles, impulse), ORDER)
        covariances = np.cumsum(responses[:, :, None] * responses[:, None, :], axis=0)
        variances, axes = np.linalg.eigh(covariances[joins + ORDER - 1])
        variances = variances.clip(min=_LEAST_VARIANCE)
        misses = filled[:ORDER] - sliding_window_view(expected, ORDER)[joins]
        return (np.einsum("js,jsa->ja", misses, axes) ** 2 / variances + np.log(variances)).sum(1)


def _quick_joins(n_samples: int) -> np.ndarray:
    """The lengths of join, up to half the series, with which the ring transforms quickly."""
    joins = range(ORDER, min(n_samples // 2, _LONGEST_JOIN) + 1)
    return np.array([join for join in joins if pow(_SMALL_PRIMES, 20, n_samples + join) == 0])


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
