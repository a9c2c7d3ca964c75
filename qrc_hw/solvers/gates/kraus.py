"""Channels on two qubits as Kraus operators, of which a shot's state vector draws one.

A state is its real parts, followed by its imaginary ones. `offsets` places the eight of them that a
channel mixes, and an operator's real 8×8 matrix is [[Re, −Im], [Im, Re]].
"""

from typing import NamedTuple

import numpy as np
from qiskit.quantum_info import pauli_basis

from qrc_hw.simd import fma, kernel, lanes_of, load, splat, store

ROUNDING = 1e-13  # smaller weights and entries count as zero
_PAULIS = pauli_basis(2).to_matrix(array=True).reshape(16, 16)
_ROW = lanes_of(8)


class Unravelled(NamedTuple):
    """Some channels.

    Attributes:
        operators: (n_channels, 16, 8, 8), the likeliest first.
        effects: Kᵀ·K of each, which gives its chance.
        certain: the least chance of the first, in any state.
    """

    operators: np.ndarray
    effects: np.ndarray
    certain: np.ndarray

    @classmethod
    def of(cls, transfers: np.ndarray) -> "Unravelled":
        """The channels with these Pauli transfer matrices, from their Choi matrices."""
        moved = (_PAULIS.T @ transfers @ _PAULIS.conj() / 4).reshape(-1, 4, 4, 4, 4)
        weights, columns = np.linalg.eigh(moved.swapaxes(2, 3).reshape(-1, 16, 16))
        weights[weights < ROUNDING] = 0.0
        rows = np.sqrt(weights)[..., None] * columns.swapaxes(1, 2)
        kraus = rows[:, ::-1].reshape(-1, 16, 4, 4)
        least = np.linalg.svd(kraus[:, 0], compute_uv=False)[:, -1] ** 2
        operators = np.block([[kraus.real, -kraus.imag], [kraus.imag, kraus.real]])
        certain = np.where(weights[:, -2] > 0, least, 1.0)
        return cls(operators, operators.swapaxes(2, 3) @ operators, certain)


@kernel
def pair_state(vector: np.ndarray, offsets: np.ndarray, size: int) -> np.ndarray:
    """A pair's density matrix in real form: Σ v·vᵀ over the groups of so many amplitudes."""
    pair, group, row = np.zeros(64), np.empty(8), _ROW
    low, high = min(offsets[1], offsets[2]), max(offsets[1], offsets[2])
    for stretch in range(0, size // 2, 2 * low):
        start = stretch + (stretch & -high)
        for first in range(start, start + low):
            for i in range(8):
                group[i] = vector[first + offsets[i]]
            for i in range(8):
                store(pair, i, fma(splat(group[i], row), load(group, 0, row), load(pair, i, row)))
    return pair


@kernel
def chances_of(effects: np.ndarray, pair: np.ndarray) -> np.ndarray:
    """The chance of each of a channel's operators, times the squared norm of the state."""
    return effects.reshape(len(effects), -1) @ pair


@kernel
def drawn(weights: np.ndarray, draw: float) -> int:
    """An index with a chance in proportion to its weight, from a uniform number."""
    level, below = draw * weights.sum(), 0.0
    for index in range(len(weights) - 1):
        below += weights[index]
        if below > level:
            return index
    return len(weights) - 1
