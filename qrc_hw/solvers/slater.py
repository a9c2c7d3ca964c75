"""Measurements of Slater states, given by their orbitals, (…, n_qubits, n_orbitals)."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from qrc_hw.model.observables import Pairs, pair_indices
from qrc_hw.simd import kernel


def slater_probabilities(orbitals: np.ndarray) -> np.ndarray:
    """The probability of each of the 2^n outcomes."""
    *batch, n_qubits, n_orbitals = orbitals.shape
    weights = np.bitwise_count(np.arange(2**n_qubits)).astype(np.int64)
    squared = _squared_minors(orbitals.reshape(-1, n_qubits, n_orbitals), weights)
    return squared.reshape(*batch, -1)


def slater_moments(groups: Iterable[np.ndarray], pairs: Pairs) -> np.ndarray:
    """Each ⟨n_j⟩, and ⟨n_j·n_k⟩ for these pairs, by Wick's theorem.

    The orbitals may come in several groups, to spare memory.
    """
    density: Any = 0.0
    for orbitals in groups:
        *batch, n_qubits, n_orbitals = orbitals.shape
        ends = np.vstack([np.outer(range(n_qubits), [1, 1]), pair_indices(n_qubits, pairs)])
        states = np.ascontiguousarray(orbitals).reshape(math.prod(batch), n_qubits, n_orbitals)
        density += _density_elements(states, ends)
    return _by_wick(density, ends).reshape(*batch, -1)


@kernel
def _density_elements(states: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """⟨c†_j·c_k⟩ for each row (j, k) of `ends`."""
    n_states, n_qubits, n_orbitals = states.shape
    out = np.empty((n_states, len(ends)), np.complex128)
    is_dense = len(ends) > 8 * n_qubits  # then one matrix product is faster than a sum for each
    for state in range(n_states):
        orbitals = states[state]
        if is_dense:
            matrix = orbitals.conj() @ orbitals.T
            for element in range(len(ends)):
                out[state, element] = matrix[ends[element, 0], ends[element, 1]]
            continue
        for element in range(len(ends)):
            j, k, total = ends[element, 0], ends[element, 1], 0j
            for orbital in range(n_orbitals):
                total += np.conj(orbitals[j, orbital]) * orbitals[k, orbital]
            out[state, element] = total
    return out


@kernel
def _by_wick(density: np.ndarray, ends: np.ndarray) -> np.ndarray:
    out = np.empty(density.shape)
    for state in range(len(density)):
        for moment in range(len(ends)):
            j, k, own = ends[moment, 0], ends[moment, 1], density[state, moment]
            product = density[state, j].real * density[state, k].real
            out[state, moment] = own.real if j == k else product - own.real**2 - own.imag**2
    return out


@kernel
def slater_shots(orbitals: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """Exact shots (n_shots, n_qubits) of one state, from uniform numbers (n_shots, n_orbitals).

    Particles are found one by one. Each one found removes a direction from the one-body density
    matrix, whose diagonal then gives the chances for the next.
    """
    n_qubits, n_orbitals = orbitals.shape
    density = orbitals.conj() @ np.ascontiguousarray(orbitals.T)
    bits = np.zeros((len(uniforms), n_qubits), np.uint8)
    real, imaginary = np.empty((n_orbitals, n_qubits)), np.empty((n_orbitals, n_qubits))
    for shot in range(len(uniforms)):
        chances = np.diag(density).real.copy()
        for found in range(n_orbitals):
            cumulative = np.cumsum(chances)
            site = np.searchsorted(cumulative, (1 - uniforms[shot, found]) * cumulative[-1])
            x, y = density[site].real.copy(), density[site].imag.copy()
            for earlier in range(found):
                a, b = real[earlier, site], imaginary[earlier, site]
                for q in range(n_qubits):
                    x[q] -= a * real[earlier, q] + b * imaginary[earlier, q]
                    y[q] -= a * imaginary[earlier, q] - b * real[earlier, q]
            bits[shot, site], norm = 1, 1 / np.sqrt(chances[site])
            for q in range(n_qubits):
                real[found, q], imaginary[found, q] = x[q] * norm, y[q] * norm
                left = chances[q] - real[found, q] ** 2 - imaginary[found, q] ** 2
                chances[q] = 0.0 if bits[shot, q] else max(left, 0.0)
    return bits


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
