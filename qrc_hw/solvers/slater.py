"""Measurements of Slater states, given by their orbitals, (…, n_qubits, n_orbitals)."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from qrc_hw.model.observables import Pairs
from qrc_hw.simd import kernel


def slater_probabilities(orbitals: np.ndarray) -> np.ndarray:
    """The probability of each of the 2^n outcomes."""
    *batch, n_qubits, n_orbitals = orbitals.shape
    weights = np.bitwise_count(np.arange(2**n_qubits)).astype(np.int64)
    squared = _squared_minors(orbitals.reshape(-1, n_qubits, n_orbitals), weights)
    return squared.reshape(*batch, -1)


def slater_moments(orbitals: Iterable[np.ndarray], pairs: Pairs) -> np.ndarray:
    """Each ⟨n_j⟩, and ⟨n_j·n_k⟩ for these pairs, by Wick's theorem.

    The orbitals come one at a time, (…, n_qubits) each.
    """
    singles: Any = 0.0
    bonds: Any = 0.0
    for orbital in orbitals:
        singles += orbital.real**2 + orbital.imag**2
        bonds += orbital[..., pairs.first].conj() * orbital[..., pairs.second]
    products = singles[..., pairs.first] * singles[..., pairs.second]
    return np.concatenate([singles, products - bonds.real**2 - bonds.imag**2], axis=-1)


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
