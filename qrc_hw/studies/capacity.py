"""What a linear readout can recover from a reservoir's readings.

The capacity for a function of past inputs is the share of its variance that a linear readout gives.
Over orthogonal functions, the capacities add up to at most the number of independent readings
(Dambre, Verstraeten, Schrauwen and Massar, "Information Processing Capacity of Dynamical Systems").
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from scipy.linalg import null_space
from scipy.special import eval_legendre
from scipy.stats import chi2

FALSE_ALARMS = 0.01  # the chance that any function without capacity passes the threshold
_MOST_FUNCTIONS = 300  # of each degree above 1; that sets how far back they reach
_ROUNDING = 1e-8  # a smaller variation of the readings may be the solver's own
_TRAINING_SHARE = 0.7


def capacities_of(readings: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float, int]:
    """Each target's capacity, the threshold that it has to pass, and the readings' rank.

    On a finite sample, targets overlap by chance, and their capacities could add up to more than
    the rank. So those that pass are made orthogonal, in their order.
    """
    n_runs, centred = len(readings), targets - targets.mean(axis=0)
    basis, _ = _independent(readings)
    rank = basis.shape[1]
    # By chance alone, n_runs times a capacity is χ². Products have heavier tails, hence the margin.
    threshold = 1.5 * float(chi2.isf(FALSE_ALARMS / targets.shape[1], max(1, rank))) / n_runs
    passes = ((basis.T @ centred) ** 2).sum(axis=0) > threshold * (centred**2).sum(axis=0)
    shares = ((basis.T @ np.linalg.qr(centred[:, passes])[0]) ** 2).sum(axis=0)
    capacities, by_chance = np.zeros(targets.shape[1]), rank / n_runs
    capacities[passes] = ((shares - by_chance) / (1 - by_chance)).clip(min=0)
    return capacities, threshold, rank


def functions_of_the_past(delays: int, degree: int) -> list[tuple[int, ...]]:
    """Each function of past inputs, as its delays. A repeated delay raises its degree."""
    found: list[tuple[int, ...]] = [(delay,) for delay in range(delays + 1)]
    for count in range(2, degree + 1):
        reach = max(
            n for n in range(1, delays + 2) if comb(n + count - 1, count) <= _MOST_FUNCTIONS
        )
        found += combinations_with_replacement(range(reach), count)
    return found


def legendre_product(past: np.ndarray, delays: tuple[int, ...]) -> np.ndarray:
    """One of the `functions_of_the_past`, for rows of inputs that have the latest first."""
    return np.prod(
        [eval_legendre(n, past[:, delay]) for delay, n in Counter(delays).items()], axis=0
    )


def resolvable_capacities(
    readings: np.ndarray, shot_covariance: np.ndarray, shots: Sequence[int]
) -> list[float]:
    """For each number of shots S, how many functions of the input stand out from their noise.

    That is Σ 1/(1 + β²/S) over the combinations of the readings and a constant that diagonalise
    both signal and noise, where β² is the ratio of one shot's variance to the signal's (Hu et al.,
    "Tackling Sampling Noise in Physical Systems for Machine Learning Applications").

    Args:
        shot_covariance: of one shot's values of the readings, as a mean over the inputs.
    """
    _, weights = _independent(readings)
    ratios = len(readings) * np.linalg.eigvalsh(_least_noise(weights, shot_covariance)).clip(min=0)
    return [1 + float((1 / (1 + ratios / count)).sum()) for count in shots]


def _least_noise(weights: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The covariance of these combinations, less what those without any signal can cancel of it."""
    silent = null_space(weights.T / np.linalg.norm(weights, axis=0)[:, None])
    shared = weights.T @ covariance @ silent
    own = np.linalg.pinv(silent.T @ covariance @ silent, rcond=1e-10, hermitian=True)
    return weights.T @ covariance @ weights - shared @ own @ shared.T


def held_out_errors(readings: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each target's NMSE on later rows, of least squares on earlier ones. NaN rows do not count."""
    is_known = np.isfinite(targets).all(axis=1)
    readings, targets = readings[is_known], targets[is_known]
    first = round(_TRAINING_SHARE * len(targets))
    basis, weights = _independent(readings[:first])
    level = targets[:first].mean(axis=0)
    later = (readings[first:] - readings[:first].mean(axis=0)) @ weights
    misses = level + later @ (basis.T @ (targets[:first] - level)) - targets[first:]
    return (misses**2).mean(axis=0) / targets[first:].var(axis=0)


def steps_to_forget(distances: np.ndarray) -> int | None:
    """After how many steps a distance stays below a hundredth of its peak; None if never."""
    last = np.flatnonzero(np.r_[True, distances > max(distances.max() / 100, _ROUNDING)])[-1]
    return None if last == len(distances) else int(last)


def _independent(readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An orthonormal basis of the centred readings' columns, and the weights that give it."""
    basis, sizes, mixes = np.linalg.svd(readings - readings.mean(axis=0), full_matrices=False)
    are_kept = sizes > _ROUNDING * len(readings) ** 0.5
    return basis[:, are_kept], mixes[are_kept].T / sizes[are_kept]
