"""Means and standard errors from outcomes, with readout correction and post-selection.

Each outcome has a score for each observable, and a weight. An estimate is the sum of the scores
over the shots, divided by the sum of the weights. Shots stay independent, so the error bars carry
the whole cost of mitigation.

⟨n_j⟩ and ⟨n_j·n_k⟩ have a shortcut. A corrected bit is offset + slope·bit, so their scores, and the
squares of those, follow from how often each two bits were set together. Its cost does not multiply
the outcomes by the observables.
"""

from collections.abc import Iterator

import numpy as np

from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.execution.readout_errors import Correction, ReadoutErrors
from qrc_hw.memory import require_memory
from qrc_hw.model.dissipation import Flips
from qrc_hw.model.observables import Moments, Observables, pair_indices
from qrc_hw.simd import inlined, kernel

_SCORES_AT_ONCE = 2**21


def scores(
    bits: np.ndarray,
    observables: Observables,
    readout: Correction | None,
    n_particles: int | None,
    flips: Flips | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Scores (n_outcomes, n_observables) and weights (n_outcomes,) for these measured bits.

    Args:
        readout: the errors to undo, if any.
        n_particles: the number to select on, if any. Selection follows the correction.
        flips: the loss and gain that follow the selection, if any.
    """

    def observe(occupations: np.ndarray) -> np.ndarray:
        if flips:
            return observables.evaluate_after(flips, occupations)
        return observables.evaluate(occupations)

    ones = bits.astype(float) if readout is None else readout.corrected(bits)
    if n_particles is None:
        return observe(ones), np.ones(len(bits))
    if readout is None:
        kept = (bits.sum(axis=1) == n_particles).astype(float)
        return observe(ones) * kept[:, None], kept

    # The quasi-probability of k particles is the coefficient of z^k in Π_j (1 − p_j + p_j·z), which
    # a Fourier sum picks out. These N + 1 points avoid z = −1, where a factor could vanish.
    n_points = bits.shape[1] + 1
    totals, weights = np.zeros((len(bits), len(observables))), np.zeros(len(bits))
    for z in np.exp(2j * np.pi * (np.arange(n_points) + 0.25) / n_points):
        factors = 1 - ones + ones * z
        whole = factors.prod(axis=1) / (n_points * z**n_particles)
        totals += (whole[:, None] * observe(ones * z / factors)).real
        weights += whole.real
    return totals, weights


def require_score_memory(n_outcomes: int, observables: Observables) -> None:
    """Raise InputError if the scores of so many outcomes would not fit in memory."""
    advice = "Use fewer sites or fewer observables."
    per_observable = 48 * n_outcomes
    what = f"scoring {n_outcomes:,} different outcomes"
    require_memory(what, lambda n: n * per_observable, len(observables), "observables", advice)


def in_parts(outcomes: Outcomes, observables: Observables) -> Iterator[Outcomes]:
    """All readings at once or, to spare memory where they share few outcomes, some at a time."""
    n_parts = min(len(outcomes), len(outcomes.bits) * len(observables) // _SCORES_AT_ONCE)
    if n_parts < 2 or outcomes.weights.nnz > 2 * len(outcomes.bits):
        yield outcomes
        return
    part_of = np.arange(len(outcomes)) * n_parts // len(outcomes)
    for part in range(n_parts):
        yield outcomes.only(part_of == part)


def estimate_by_scores(
    outcomes: Outcomes,
    observables: Observables,
    readout: Correction | None,
    n_particles: int | None,
    flips: Flips | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Values and standard errors, (2, n_readings, n_observables), and the readings' weights."""
    require_score_memory(len(outcomes.bits), observables)
    totals, weights = scores(outcomes.bits, observables, readout, n_particles, flips)
    weights = weights[:, None]

    def summed(table: np.ndarray) -> np.ndarray:
        return (outcomes.weights @ table).reshape(-1, outcomes.n_realisations, table.shape[1])

    x, w = summed(totals), summed(weights)
    survivors = w.sum(axis=1)
    kept = np.where(survivors > 0, survivors, np.inf)
    values = x.sum(axis=1) / kept

    # The variance of a ratio, from the scatter between realisations or else between shots.
    if outcomes.n_realisations > 1:
        n, scatter = outcomes.n_realisations, ((x - values[:, None] * w) ** 2).sum(axis=1)
    elif outcomes.row_total:
        xx, xw, ww = (summed(t)[:, 0] for t in (totals**2, totals * weights, weights**2))
        n, scatter = outcomes.row_total, (xx - 2 * values * xw + values**2 * ww).clip(min=0)
    else:
        n, scatter = 2, np.zeros(values.shape)
    found = np.array([values, np.sqrt(scatter * n / (n - 1)) / kept])
    # Selection discards the flips that a misjudged readout leaves, so to first order it is immune.
    if readout is not None and n_particles is None:
        variance = found[1] ** 2
        for varied in readout.variations(observables.separate_sites()):
            moved, _ = scores(outcomes.bits, observables, varied, None, flips)
            variance += (summed(moved - totals).sum(axis=1) / kept) ** 2
        found[1] = np.sqrt(variance)
    return found, survivors[:, 0]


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
    """The kernel of `estimate_moments`.

    `scores[site, version]` are the scores of a 0 and of a 1. The versions after the first are the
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
    """The counts of 00, 01, 10 and 11 on these two sites."""
    both, first, second = together[j, k], together[j, j], together[k, k]
    return together[-1, -1] - first - second + both, second - both, first - both, both


@inlined
def _sum_of_scores(
    counts: tuple[float, ...], first: tuple[float, float], second: tuple[float, float]
) -> float:
    after_zero = counts[0] * second[0] + counts[1] * second[1]
    return first[0] * after_zero + first[1] * (counts[2] * second[0] + counts[3] * second[1])
