"""The covariance matrix of Majorana operators, Γ_mn = ⟨−i·γ_m·γ_n⟩, which fixes a Gaussian state.

Qubit q has γ_2q and γ_2q+1, which are its X and its Y behind a Jordan–Wigner string. So its ⟨Z⟩ is
Γ_2q,2q+1. The matrix is antisymmetric, and Γ_mn with m < n is stored at `row_of(n) + m`.
"""

from typing import Any

import numpy as np

from qrc_hw.simd import Lanes, fma, inlined, kernel, load, splat, store, vectors
from qrc_hw.solvers.hop_sequence import HopSequence

Vector = Any  # one number in each lane
Turn = tuple[Vector, Vector]  # a cosine and a sine


@inlined
def row_of(majorana: int) -> int:
    return majorana * (majorana - 1) >> 1


@inlined
def z_of(qubit: int) -> int:
    """Where its ⟨Z⟩ is stored."""
    return row_of(2 * qubit + 1) + 2 * qubit


@kernel
def new_matrix(sequence: HopSequence, lanes: Lanes) -> np.ndarray:
    return vectors(row_of(2 * len(sequence.start)), lanes)


@inlined
def restart(matrix: np.ndarray, sequence: HopSequence, lanes: Lanes) -> None:
    """Go back to the initial bits."""
    for n in range(2 * len(sequence.start)):
        for m in range(2 * sequence.lowest[n >> 1], n):
            store(matrix, row_of(n) + m, splat(0.0, lanes))
    for qubit, z in enumerate(sequence.start):
        store(matrix, z_of(qubit), splat(z, lanes))


@inlined
def rotate(
    matrix: np.ndarray,
    cone: tuple[int, int, int],
    turns: tuple[Turn, Turn, Turn, Turn],
    lanes: Lanes,
) -> None:
    """A phase on the lower qubit and on the upper one, and then the XX and the YY of a hop.

    Args:
        cone: a row of the sequence's `hops`.
    """
    q, lowest, highest = cone
    r0, r1, r2, r3 = row_of(2 * q), row_of(2 * q + 1), row_of(2 * q + 2), row_of(2 * q + 3)
    for m in range(2 * lowest, 2 * q):
        _rotate_four(matrix, (r0 + m, r1 + m, r2 + m, r3 + m), turns, lanes)
    at = row_of(2 * q + 4) + 2 * q
    for n in range(2 * q + 4, 2 * highest + 2):
        _rotate_four(matrix, (at, at + 1, at + 2, at + 3), turns, lanes)
        at += n

    # Among the pair's own four operators, each rotation turns two pairs of elements.
    r1, r2, r3 = r1 + 2 * q, r2 + 2 * q, r3 + 2 * q
    g01, g02, g12 = load(matrix, r1, lanes), load(matrix, r2, lanes), load(matrix, r2 + 1, lanes)
    g03, g13 = load(matrix, r3, lanes), load(matrix, r3 + 1, lanes)
    g23 = load(matrix, r3 + 2, lanes)
    lower, upper, xx, yy = turns
    (g02, g12), (g03, g13) = _turned(g02, g12, lower), _turned(g03, g13, lower)
    (g02, g03), (g12, g13) = _turned(g02, g03, upper), _turned(g12, g13, upper)
    (g02, g01), (g23, g13) = _turned(g02, g01, xx), _turned(g23, g13, xx)
    (g13, g01), (g23, g02) = _turned(g13, g01, yy), _turned(g23, g02, yy)
    store(matrix, r1, g01)
    store(matrix, r2, g02)
    store(matrix, r2 + 1, g12)
    store(matrix, r3, g03)
    store(matrix, r3 + 1, g13)
    store(matrix, r3 + 2, g23)


@inlined
def _rotate_four(
    matrix: np.ndarray, at: tuple[int, ...], turns: tuple[Turn, Turn, Turn, Turn], lanes: Lanes
) -> None:
    """The elements between the pair's four operators and one other."""
    lower, upper, xx, yy = turns
    g0, g1 = _turned(load(matrix, at[0], lanes), load(matrix, at[1], lanes), lower)
    g2, g3 = _turned(load(matrix, at[2], lanes), load(matrix, at[3], lanes), upper)
    (g2, g1), (g0, g3) = _turned(g2, g1, xx), _turned(g0, g3, yy)
    store(matrix, at[0], g0)
    store(matrix, at[1], g1)
    store(matrix, at[2], g2)
    store(matrix, at[3], g3)


@inlined
def _turned(x: Vector, y: Vector, turn: Turn) -> tuple[Vector, Vector]:
    cos, sin = turn
    return fma(cos, x, sin * y), fma(cos, y, -(sin * x))
