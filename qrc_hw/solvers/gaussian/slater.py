"""Slater states: their orbitals under ideal phases and hops, and their measurements.

Orbitals have the shape (…, n_qubits, n_orbitals).
"""

import math
from collections.abc import Iterable

import numpy as np

from qrc_hw.circuits.operations import Kind
from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.devices.device import Device
from qrc_hw.model.observables import Pairs, pair_indices
from qrc_hw.random_keys import uniforms
from qrc_hw.simd import kernel
from qrc_hw.solvers.gates.direct import DirectSolver
from qrc_hw.solvers.gates.loop import (
    GateArrays,
    Span,
    copy_array,
    gate_arrays,
    run_each_circuit,
    turn_of,
)


class Orbitals(DirectSolver):
    """The direct solver for ideal gates, where all shots of a reading share one Slater state."""

    def shots(
        self, circuits: Circuits, chain: Device | None, n_shots: int, keys: np.ndarray
    ) -> np.ndarray:
        orbitals = circuit_orbitals(circuits)
        bits = np.empty((*keys.shape, n_shots, circuits.program.n_qubits), np.uint8)
        for at in np.ndindex(keys.shape):
            bits[at] = slater_shots(orbitals[at], uniforms(keys[at], n_shots, orbitals.shape[-1]))
        return bits

    def moments(
        self, circuits: Circuits, chain: Device | None, pairs: Pairs, keys: np.ndarray
    ) -> np.ndarray:
        sites = moment_sites(circuits.program.n_qubits, pairs)
        return slater_moments([circuit_orbitals(circuits)], sites)[:, :, None]

    def reading_bytes(self, program: Program, n_moments: int) -> int:
        return 16 * program.n_qubits * len(program.occupied) + 32 * n_moments


def orbital_probabilities(circuits: Circuits, chain: None = None) -> np.ndarray:
    """The probability of each outcome at each stop, (n_circuits, n_stops, 2^n_qubits)."""
    return slater_probabilities(circuit_orbitals(circuits))


def circuit_orbitals(circuits: Circuits) -> np.ndarray:
    """The orbitals at each stop, (n_circuits, n_stops, n_qubits, n_orbitals)."""
    program = circuits.program
    start = np.eye(program.n_qubits)[:, program.occupied]
    return _rotate(
        np.ascontiguousarray(start, dtype=complex),
        gate_arrays(program),
        circuits.slots,
        circuits.stops,
    )


@kernel
def _rotate(
    start: np.ndarray, gates: GateArrays, slots: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    out = np.empty((len(slots), len(stops), *start.shape), np.complex128)
    context = gates, np.full((len(gates.kind), 3), np.nan)
    run_each_circuit(_apply, _observe, context, start, gates.parts, slots, stops, out)
    return out


@kernel
def _observe(context: tuple, orbitals: np.ndarray, out: np.ndarray) -> None:
    copy_array(orbitals, out)


@kernel
def _apply(context: tuple, orbitals: np.ndarray, span: Span, row: np.ndarray) -> None:
    gates, turns = context
    for gate in range(*span):
        (c, s), q = turn_of(gates, gate, row, turns), gates.qubit[gate]
        hop = gates.kind[gate] == Kind.HOP.value
        for k in range(orbitals.shape[1]):
            x = orbitals[q, k]
            y = orbitals[q + 1, k] if hop else x
            orbitals[q, k] = complex(c * x.real + s * y.imag, c * x.imag - s * y.real)
            if hop:
                orbitals[q + 1, k] = complex(c * y.real + s * x.imag, c * y.imag - s * x.real)


def slater_probabilities(orbitals: np.ndarray) -> np.ndarray:
    """The probability of each of the 2^n outcomes."""
    *batch, n_qubits, n_orbitals = orbitals.shape
    weights = np.bitwise_count(np.arange(2**n_qubits)).astype(np.int64)
    squared = _squared_minors(orbitals.reshape(-1, n_qubits, n_orbitals), weights)
    return squared.reshape(*batch, -1)


def moment_sites(n_qubits: int, pairs: Pairs) -> np.ndarray:
    """A row (j, k) for each moment: (j, j) for the occupations, and then the pairs."""
    sites = np.vstack([np.outer(range(n_qubits), [1, 1]), pair_indices(n_qubits, pairs)])
    return sites.astype(np.uint64)


def slater_moments(groups: Iterable[np.ndarray], sites: np.ndarray) -> np.ndarray:
    """Each ⟨n_j⟩ and ⟨n_j·n_k⟩ of these `moment_sites`, by Wick's theorem.

    The orbitals may come in several groups, to spare memory.
    """
    density = None
    for orbitals in groups:
        *batch, n_qubits, n_orbitals = orbitals.shape
        states = np.ascontiguousarray(orbitals).reshape(math.prod(batch), n_qubits, n_orbitals)
        elements = _density_elements(states, sites)
        density = elements if density is None else density + elements
    return _by_wick(density, sites).reshape(*batch, -1)


@kernel
def _density_elements(states: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """⟨c†_j·c_k⟩ for each row (j, k) of `sites`."""
    n_states, n_qubits, n_orbitals = states.shape
    out = np.empty((n_states, len(sites)), np.complex128)
    if len(sites) > 8 * n_qubits:  # then one matrix product is faster than a sum for each
        for state in range(n_states):
            matrix = states[state].conj() @ states[state].T
            for element in range(len(sites)):
                out[state, element] = matrix[sites[element, 0], sites[element, 1]]
        return out
    for state in range(n_states):
        for element in range(len(sites)):
            j, k, total = sites[element, 0], sites[element, 1], 0j
            for orbital in range(n_orbitals):
                total += np.conj(states[state, j, orbital]) * states[state, k, orbital]
            out[state, element] = total
    return out


@kernel
def _by_wick(density: np.ndarray, sites: np.ndarray) -> np.ndarray:
    out = np.empty(density.shape)
    for state in range(len(density)):
        for moment in range(len(sites)):
            j, k, own = sites[moment, 0], sites[moment, 1], density[state, moment]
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
    """Each |minor|², by Laplace's expansion from those with one row and one column fewer."""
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
