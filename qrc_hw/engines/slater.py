"""Measurement outcomes of Slater states."""

import numpy as np

from qrc_hw.simd import kernel


def slater_probabilities(orbitals: np.ndarray) -> np.ndarray:
    """From orbitals (…, n_qubits, n_orbitals) to the probability of each of the 2^n outcomes."""
    *batch, n_qubits, n_orbitals = orbitals.shape
    weights = np.bitwise_count(np.arange(2**n_qubits)).astype(np.int64)
    squared = _squared_minors(orbitals.reshape(-1, n_qubits, n_orbitals), weights)
    return squared.reshape(*batch, -1)


@kernel
def _squared_minors(orbitals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Laplace's expansion: each minor comes from those with one row and one column fewer."""
    n_states, n_qubits, n_orbitals = orbitals.shape
    out = np.zeros((n_states, len(weights)))
    minors = np.ones(len(weights), np.complex128)
    for state in range(n_states):
        for rows in range(1, len(weights)):
            if weights[rows] > n_orbitals:
                continue
            minor, sign = 0j, 1.0
            for qubit in range(n_qubits):
                if rows >> qubit & 1:
                    entry = orbitals[state, qubit, weights[rows] - 1]
                    minor += sign * entry * minors[rows ^ (1 << qubit)]
                    sign = -sign
            minors[rows] = minor
            if weights[rows] == n_orbitals:
                out[state, rows] = minor.real**2 + minor.imag**2
    return out
