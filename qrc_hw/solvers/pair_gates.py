"""One gate on two neighbouring qubits of a state vector, with a matrix and a state in each lane.

A state is its real parts, followed by its imaginary ones. `offsets` places the eight of them that
a gate mixes, and its real 8×8 matrix is [[Re, −Im], [Im, Re]].
"""

import numpy as np

from qrc_hw.simd import Lanes, fma, kernel, load, store

_PARTICLES = (0, 1, 1, 2, 0, 1, 1, 2)  # on the pair, for each of the eight
CHANGES_NUMBER = np.not_equal.outer(_PARTICLES, _PARTICLES)


@kernel
def mix(matrix: np.ndarray, state: np.ndarray, offsets: np.ndarray, lanes: Lanes) -> None:
    """Any matrix. The eight elements are a tuple, which keeps them in registers."""
    stride, half = offsets[1], offsets[4]
    for stretch in range(0, half, 4 * stride):
        for first in range(stretch, stretch + stride):
            group = _four(state, first, stride, lanes) + _four(state, first + half, stride, lanes)
            for i in range(8):
                total = load(matrix, 8 * i, lanes) * group[0]
                for j in range(1, 8):
                    total = fma(load(matrix, 8 * i + j, lanes), group[j], total)
                store(state, first + offsets[i], total)


@kernel
def mix_within_numbers(
    matrix: np.ndarray, state: np.ndarray, offsets: np.ndarray, lanes: Lanes
) -> None:
    """Three times as fast, for a matrix that is zero wherever it `CHANGES_NUMBER`."""
    stride, half = offsets[1], offsets[4]
    for stretch in range(0, half, 4 * stride):
        for first in range(stretch, stretch + stride):
            for i in (0, 3):  # |00⟩ and |11⟩ are each only multiplied by a + ib
                at = first + i * stride
                a, b = load(matrix, 8 * i + i, lanes), load(matrix, 8 * (i + 4) + i, lanes)
                real, imaginary = load(state, at, lanes), load(state, at + half, lanes)
                store(state, at, a * real - b * imaginary)
                store(state, at + half, fma(a, imaginary, b * real))
            lower, upper = first + stride, first + 2 * stride
            x1, x2 = load(state, lower, lanes), load(state, upper, lanes)
            x5, x6 = load(state, lower + half, lanes), load(state, upper + half, lanes)
            for i, at in ((1, lower), (2, upper), (5, lower + half), (6, upper + half)):
                total = load(matrix, 8 * i + 1, lanes) * x1
                total = fma(load(matrix, 8 * i + 2, lanes), x2, total)
                total = fma(load(matrix, 8 * i + 5, lanes), x5, total)
                store(state, at, fma(load(matrix, 8 * i + 6, lanes), x6, total))


@kernel
def _four(state: np.ndarray, first: int, stride: int, lanes: Lanes) -> tuple:
    return (
        load(state, first, lanes),
        load(state, first + stride, lanes),
        load(state, first + 2 * stride, lanes),
        load(state, first + 3 * stride, lanes),
    )
