"""Chebyshev series for exp(t·L), where L is a rotation with a little decay.

exp(t·L) = exp(−shift·t)·Σ_n (2 − δ_n0)·J_n(ω·t)·Φ_n, with M = (L + shift)/ω, Φ_0 = 1, Φ_1 = M
and Φ_{n+1} = 2·M·Φ_n + Φ_{n−1}. All of it is real, and one recurrence serves every time t.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import jv

from qrc_hw.errors import InputError
from qrc_hw.memory import require_memory
from qrc_hw.simd import kernel

_LONGEST_PHASE = 16.0  # ω·t of one series; beyond it the terms would start to cancel
_LONGEST_UNDAMPED, _HARDLY_DAMPED = 48.0, 0.01  # which they do not, up to this decay over ω
_RUNG = 1.06  # from one phase to the next, where steps of many lengths share a few series
MOST_TERMS = 100
_MOST_PIECES = 10_000
_SHORTEST_PHASE = 0.01  # so that ω is not 0 where nothing moves


class Expansion(NamedTuple):
    """One input step, as `pieces` equal pieces with the same series."""

    pieces: int
    coefficients: np.ndarray  # (readings per piece, terms); the last row ends the piece
    frequency: float
    shift: float

    def stops(self, read_at: np.ndarray, n_nodes: int) -> np.ndarray:
        """Readings, renumbered to count every row of every piece."""
        return (read_at + 1) * (self.pieces * len(self.coefficients) // n_nodes) - 1


class Steps(NamedTuple):
    """Pieces of unequal length, each with one of a few series.

    Attributes:
        series: which one each piece has.
        weights: the coefficients of each series, of which the first `n_terms` count.
        stops: the numbers of pieces after which the state is wanted.
    """

    series: np.ndarray
    frequency: np.ndarray
    shift: np.ndarray
    weights: np.ndarray
    n_terms: np.ndarray
    stops: np.ndarray


@kernel
def expansion_of(steps: Steps, piece: int) -> Expansion:
    """The series of one piece."""
    series = steps.series[piece]
    weights = steps.weights[series, : steps.n_terms[series]].reshape(1, -1)
    return Expansion(1, weights, steps.frequency[piece], steps.shift[piece])


def plan_steps(
    lengths: np.ndarray, frequencies: np.ndarray, decay: float, stops: np.ndarray, tolerance: float
) -> tuple[Steps, np.ndarray]:
    """The pieces for stretches of these lengths and frequencies, and the stretch of each piece.

    Args:
        decay: as for `plan_expansion`, but as a share of the frequency, and at most 1.
        stops: the numbers of stretches after which the state is wanted.
    """
    longest = _LONGEST_UNDAMPED if decay < _HARDLY_DAMPED else _LONGEST_PHASE
    phases = (frequencies * lengths).clip(min=_SHORTEST_PHASE)
    counts = np.ceil(phases / longest).astype(np.int64)
    require_memory("the steps of the pulse", lambda n: 1000 * n, int(counts.sum()), "steps")
    rungs = np.floor(np.log(longest * counts / phases) / math.log(_RUNG))
    distinct, series = np.unique(rungs, return_inverse=True)
    weights, n_terms = np.zeros((len(distinct), MOST_TERMS)), np.zeros(len(distinct), np.int64)
    for index, phase in enumerate((longest / _RUNG**distinct).tolist()):
        (own,) = _coefficients(phase, decay * phase, (1.0,), tolerance)
        weights[index, : len(own)], n_terms[index] = own, len(own)
    stretch = np.arange(len(lengths)).repeat(counts)
    raised = (longest / _RUNG**rungs * counts / lengths)[stretch]
    ends = np.r_[0, counts.cumsum()][stops]
    return Steps(series[stretch], raised, decay / 2 * raised, weights, n_terms, ends), stretch


@lru_cache(maxsize=64)
def plan_expansion(
    frequency: float, decay: float, hold: float, n_nodes: int, tolerance: float, per_node: int = 0
) -> Expansion:
    """The series for an L whose field of values lies in [−decay, 0] × i·[−frequency, frequency].

    `tolerance` bounds the terms left out of one step, for the worst state and input.
    A step is cut into a multiple of `per_node` pieces for each node.
    """
    frequency = max(frequency, decay, _SHORTEST_PHASE / hold)
    if not frequency * hold <= _LONGEST_PHASE * _MOST_PIECES:
        raise InputError(
            f"the input, energies or rates turn the state by {frequency * hold:.3g} rad in one "
            "hold, which is too fast to integrate; scale signals to about [−1, 1], or shorten the "
            "hold"
        )
    if frequency * hold > _LONGEST_PHASE:
        per_node = per_node or 1
        per_node *= math.ceil(frequency * hold / (per_node * n_nodes) / _LONGEST_PHASE)
    pieces = max(1, per_node * n_nodes)
    times = hold / pieces * (np.ones(1) if per_node else np.arange(1, n_nodes + 1) / n_nodes)
    weights = _coefficients(frequency, decay, tuple(times.tolist()), tolerance / pieces)
    return Expansion(pieces, weights, frequency, decay / 2)


@lru_cache(maxsize=1024)
def _coefficients(
    frequency: float, decay: float, when: tuple[float, ...], tolerance: float
) -> np.ndarray:
    """The coefficients at each of these times, with enough terms for the last."""
    times = np.array(when)
    corner = complex(1, decay / 2 / frequency)
    growth = abs(corner + np.sqrt(corner**2 - 1))  # of Φ_n, at the far corner of that rectangle
    orders = np.arange(MOST_TERMS)
    weights = np.where(orders, 2, 1) * jv(orders, frequency * times[:, None])
    weights *= np.exp(-decay / 2 * times)[:, None]
    tails = np.cumsum((np.abs(weights[-1]) * growth**orders)[::-1])[::-1]
    n_terms = max(2, int(np.argmax(tails < tolerance)))
    return weights[:, :n_terms].copy()


def bound_on(peaks: np.ndarray | float) -> np.ndarray:
    """The least of 1, 2, 4, … that each of these sizes does not exceed by more than rounding."""
    return 2.0 ** np.ceil(np.log2(np.clip(peaks, 1.0, 1e300)) - 1e-9)


def by_amplitude(signals: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """Group signals under a bound on their size. The series then depends on no other signal."""
    bounds = bound_on(np.abs(signals).max(axis=(1, 2)))
    for bound in np.unique(bounds):
        yield float(bound), np.flatnonzero(bounds == bound)
