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

_LONGEST_PHASE = 16.0  # ω·t of one series; beyond it the terms would start to cancel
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

    corner = complex(1, decay / 2 / frequency)
    growth = abs(corner + np.sqrt(corner**2 - 1))  # of Φ_n, at the far corner of that rectangle
    orders = np.arange(100)
    weights = np.where(orders, 2, 1) * jv(orders, frequency * times[:, None])
    weights *= np.exp(-decay / 2 * times)[:, None]
    tails = np.cumsum((np.abs(weights[-1]) * growth**orders)[::-1])[::-1]
    n_terms = max(2, int(np.argmax(tails < tolerance / pieces)))
    return Expansion(pieces, weights[:, :n_terms].copy(), frequency, decay / 2)


def by_amplitude(signals: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """Group signals under a bound on their size. The series then depends on no other signal."""
    peaks = np.abs(signals).max(axis=(1, 2)).clip(1.0, 1e300)
    bounds = 2.0 ** np.ceil(np.log2(peaks) - 1e-9)
    for bound in np.unique(bounds):
        yield float(bound), np.flatnonzero(bounds == bound)
