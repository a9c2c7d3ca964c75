"""Extrapolation to zero noise, from estimates at several gains of the noise.

Noise pulls each observable towards its *resting* value, which it has on random bits. One decay
rate is fitted to all the observables of a reading. Each one's distance from rest is then that
exponential times a straight line of its own, so to first order in the noise the result is exact
whatever the rate. Post-selection removes most single errors and leaves pairs of them, which bends
the decay the other way, so post-selected values take the line alone. The two forms tend to err in
opposite directions, and their weighted mean is better than either.

Nothing enters but the estimates and their errors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qrc_hw.devices.noise import LOST_CONTRAST

_SIGNIFICANT = 3.0  # standard errors
_LEAST_SIGNAL = 0.02  # of an observable's span; a misjudged readout can leave nearly as much
_SELECTED_SHARE = 0.25  # of the mean; more overshoots where neighbours start alike
# What is left uncertain: shares of the correction, and of the gap between the line and the
# exponential. They cover the residues of rehearsed chains; docs/performance.md has the check.
_OF_THE_CORRECTION, _OF_THE_GAP = 0.25, 0.4


class Extrapolated(NamedTuple):
    """Estimates at zero noise.

    Attributes:
        weights: (n_selections, n_gains, …, 1), with which the distances from rest add up.
        uncertainty: (…, n_observables), a standard error for the form of the decay.
        is_lost: (…, 1), whether no signal is left at the highest gain. The values are then those
            of the lowest, and could be anything.
    """

    values: np.ndarray
    weights: np.ndarray
    uncertainty: np.ndarray
    is_lost: np.ndarray


def extrapolated(
    gains: Sequence[float],
    values: np.ndarray,
    variances: np.ndarray,
    resting: Sequence[np.ndarray | float],
    spans: np.ndarray | float,
) -> Extrapolated:
    """Extrapolate each reading's observables.

    Args:
        gains: ascending.
        values: (n_selections, n_gains, …, n_readings, n_observables), the deepest reading last.
            The first selection is of all shots, and any second is post-selected.
        variances: of the values, in their shape.
        resting: for each selection, what random bits would give.
        spans: how far apart two shots' values of each observable can be.
    """
    spans = np.maximum(spans, 1e-150)  # a constant has none
    distances = np.array([own - rest for own, rest in zip(values, resting, strict=True)])
    by_gain = np.reshape(gains, (-1, *[1] * (values.ndim - 2)))
    rate, is_lost = _decay_rate(by_gain, distances[0] / spans, variances[0] / spans**2)
    curve, line = _weights(by_gain, rate), _weights(by_gain, np.zeros(rate.shape))
    by_curve = resting[0] + (curve * distances[0]).sum(axis=0)
    by_line = resting[-1] + (line * distances[-1]).sum(axis=0)
    share, unfolded = _SELECTED_SHARE if len(values) > 1 else 0.0, values[-1, 0]
    found = np.where(is_lost, unfolded, (1 - share) * by_curve + share * by_line)
    weights = np.zeros((len(values), *curve.shape))
    weights[0] += np.where(is_lost, 0.0, (1 - share) * curve)
    weights[-1] += np.where(is_lost, by_gain == gains[0], share * line)

    correction, gap = found - unfolded, by_curve - by_line
    squares = (_OF_THE_CORRECTION * correction) ** 2 + (_OF_THE_GAP * gap) ** 2
    # A correction that happens to be small is hardly surer than the others of its reading.
    usual = (squares / spans**2).mean(axis=-1, keepdims=True) * spans**2
    uncertainty = np.where(is_lost, spans / 12**0.5, np.sqrt((squares + usual) / 2))
    return Extrapolated(found, weights, uncertainty, is_lost)


def variance_of_sum(weights: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The variance of a weighted sum of estimates, (n_selections, n_gains, …) each.

    Gains are independent. One gain's two selections share their shots, so their covariance is
    about the smaller of their variances.
    """
    shared = variances.min(axis=0)
    own = (weights**2 * (variances - shared)).sum(axis=0)
    return (own + weights.sum(axis=0) ** 2 * shared).sum(axis=0)


def _decay_rate(
    gains: np.ndarray, distances: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each reading's rate of decay with the gain, and whether its signal is lost, each (…, 1)."""
    first, last = distances[0], distances[-1]
    overlaps = (first * distances).sum(axis=-1, keepdims=True)
    overlaps[0] -= variances[0].sum(axis=-1, keepdims=True)  # noise overlaps with itself
    scatter = (first**2 * variances[-1] + last**2 * variances[0]).sum(axis=-1, keepdims=True)
    least = np.maximum(_SIGNIFICANT * np.sqrt(scatter), LOST_CONTRAST * overlaps[0])
    is_lost = (overlaps[-1] <= least) | (overlaps.min(axis=0) <= _LEAST_SIGNAL**2)
    centred = gains - gains.mean()
    slope = (centred * np.log(np.where(is_lost, 1.0, overlaps))).sum(axis=0) / (centred**2).sum()
    rate = (-slope).clip(min=0)
    # Where a deeper reading has a signal, noise has not taken this one's: it merely passes its
    # resting value, and gets the rate of that reading.
    for reading in reversed(range(rate.shape[-2] - 1)):
        own, deeper = (..., reading, 0), (..., reading + 1, 0)
        rate[own] = np.where(is_lost[own], rate[deeper], rate[own])
        is_lost[own] &= is_lost[deeper]
    return rate, is_lost


def _weights(gains: np.ndarray, rate: np.ndarray) -> np.ndarray:
    """The weights that give a in the least-squares fit of (a + b·gain)·exp(−rate·gain)."""
    decays = np.exp(-rate * gains)
    total, first, second = ((decays**2 * gains**power).sum(axis=0) for power in range(3))
    return decays * (second - first * gains) / (total * second - first**2)
