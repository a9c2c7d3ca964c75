"""A series closed into a ring, with its gaps filled, so that its Fourier transform does not leak.

A Fourier transform joins the end to the start, and would spread a jump there over a whole
surrogate as noise. So the join is treated as one more gap. Every gap is drawn from an
autoregression of the series, given the samples on both sides; a smooth or straight fill would
change the spectrum.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.signal import lfilter, lfiltic
from scipy.sparse.linalg import splu

from qrc_hw.learning.autoregression import ORDER, Autoregression

_LONGEST_JOIN = 1000
_SMALL_PRIMES = math.lcm(*range(1, 100))  # lengths made of these transform quickly
_LEAST_VARIANCE = 1e-12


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
