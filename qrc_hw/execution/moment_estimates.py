"""Estimates of ⟨n_j⟩ and ⟨n_j·n_k⟩, from how often each two bits were set together.

A corrected bit is offset + slope·bit. So the scores of one or two sites, and their squares too,
follow from those counts. That gives what scoring every outcome would, at a cost that does not
multiply the outcomes by the observables.
"""

import numpy as np

from qrc_hw.execution.mitigation import ReadoutErrors
from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.model.dissipation import Flips
from qrc_hw.model.observables import Moments, pair_indices
from qrc_hw.simd import inlined, kernel


def estimate_moments(
    outcomes: Outcomes,
    moments: Moments,
    readout: ReadoutErrors | None,
    n_particles: int | None,
    flips: Flips | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Values and standard errors, (2, n_readings, n_moments), and each reading's kept weight.

    It corrects the readout or selects on the number of particles, but not both.
    """
    n = moments.n_sites
    # A lone site is paired with a further one, which always scores 1.
    sites = np.vstack([np.c_[np.arange(n), np.full(n, n)], pair_indices(n, moments.pairs)])
    own = readout.bit_scores if readout else np.array([[[0.0], [1.0]]])
    scores = np.ones((n + 1, len(own), 2))
    scores[:n] = (flips.on_occupations(own) if flips else own).transpose(2, 0, 1)
    is_kept = np.ones(len(outcomes.bits), bool)
    if n_particles is not None:
        is_kept = outcomes.bits.sum(axis=1) == n_particles
    table = outcomes.weights
    rows = table.indptr.astype(np.int64), table.indices.astype(np.int64), table.data.astype(float)
    counts = outcomes.n_realisations, outcomes.row_total or 0
    return _estimate(outcomes.bits, is_kept, *rows, *counts, sites, scores)


@kernel
def _estimate(
    bits: np.ndarray,
    is_kept: np.ndarray,
    row_ends: np.ndarray,
    which: np.ndarray,
    weights: np.ndarray,
    n_realisations: int,
    n_shots: int,
    sites: np.ndarray,
    scores: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`scores[site, version]` are those of a 0 and of a 1; the versions after the first are the
    readout's variations.
    """
    n_readings, n = (len(row_ends) - 1) // n_realisations, bits.shape[1]
    found, kept = np.empty((2, n_readings, len(sites))), np.empty(n_readings)
    together, total = np.empty((n_realisations, n + 1, n + 1)), np.empty((n + 1, n + 1))
    n_independent = n_realisations if n_realisations > 1 else n_shots
    widening = n_independent / (n_independent - 1) if n_independent > 1 else 0.0
    for reading in range(n_readings):
        total[:] = 0.0
        for each in range(n_realisations):
            row = reading * n_realisations + each
            own = slice(row_ends[row], row_ends[row + 1])
            _count_together(bits, is_kept, which[own], weights[own], together[each])
            total += together[each]
        kept[reading] = weight = total[n, n]
        for moment in range(len(sites)):
            j, k = sites[moment, 0], sites[moment, 1]
            first, second = (scores[j, 0, 0], scores[j, 0, 1]), (scores[k, 0, 0], scores[k, 0, 1])
            counts = _joint_counts(total, j, k)
            summed = _sum_of_scores(counts, first, second)
            value, scatter = summed / weight, 0.0
            # The variance of a ratio, from the scatter between realisations or else between shots.
            if n_realisations > 1:
                for each in range(n_realisations):
                    part = _sum_of_scores(_joint_counts(together[each], j, k), first, second)
                    scatter += (part - value * together[each, n, n]) ** 2
            else:
                for both in range(4):
                    scatter += counts[both] * (first[both >> 1] * second[both & 1] - value) ** 2
            scatter = max(scatter, 0.0) * widening
            for version in range(1, scores.shape[1]):
                varied = scores[j, version, 0], scores[j, version, 1]
                scatter += (_sum_of_scores(counts, varied, second) - summed) ** 2
                varied = scores[k, version, 0], scores[k, version, 1]
                scatter += (_sum_of_scores(counts, first, varied) - summed) ** 2
            found[0, reading, moment], found[1, reading, moment] = value, np.sqrt(scatter) / weight
    return found, kept


@kernel
def _count_together(
    bits: np.ndarray, is_kept: np.ndarray, which: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """The weight with which each two bits are both 1, where a last bit always is."""
    n = bits.shape[1]
    plain, weighted = np.empty((len(which), n + 1)), np.empty((len(which), n + 1))
    for row, outcome in enumerate(which):
        weight = weights[row] if is_kept[outcome] else 0.0
        for q in range(n):
            plain[row, q], weighted[row, q] = bits[outcome, q], bits[outcome, q] * weight
        plain[row, n], weighted[row, n] = 1.0, weight
    np.dot(plain.T, weighted, out)


@inlined
def _joint_counts(together: np.ndarray, j: int, k: int) -> tuple[float, float, float, float]:
    """Of 00, 01, 10 and 11 on these two sites."""
    both, first, second = together[j, k], together[j, j], together[k, k]
    return together[-1, -1] - first - second + both, second - both, first - both, both


@inlined
def _sum_of_scores(
    counts: tuple[float, ...], first: tuple[float, float], second: tuple[float, float]
) -> float:
    after_zero = counts[0] * second[0] + counts[1] * second[1]
    return first[0] * after_zero + first[1] * (counts[2] * second[0] + counts[3] * second[1])
