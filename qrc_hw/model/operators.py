"""The Jordan–Wigner image of a reservoir: site j is qubit j − 1, and n = (1 − Z)/2."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from qiskit.quantum_info import SparsePauliOp

from qrc_hw.memory import require_memory
from qrc_hw.model.reservoir import Reservoir


def occupation(qubit: int, n_qubits: int) -> SparsePauliOp:
    return SparsePauliOp.from_sparse_list([("", [], 0.5), ("Z", [qubit], -0.5)], n_qubits)


def qubit_hamiltonian(reservoir: Reservoir, value: ArrayLike | None = None) -> SparsePauliOp:
    """H while the input is held at `value` (one number per channel), or undriven."""
    n, inputs = reservoir.n_sites, np.atleast_1d(0.0 if value is None else value).tolist()
    if reservoir.scramble:
        terms = [SparsePauliOp.from_operator(hamiltonian_matrix(reservoir), atol=0, rtol=0)]
    else:
        hops = [(pauli, [q, q + 1], -0.5) for q in range(n - 1) for pauli in ("XX", "YY")]
        terms = [SparsePauliOp.from_sparse_list(hops, n)]
        terms += [energy * occupation(q, n) for q, energy in enumerate(reservoir.potential)]
        terms += [
            reservoir.interaction * (occupation(q, n) @ occupation(q + 1, n)) for q in range(n - 1)
        ]
    if value is not None:
        drives = drive_operators(reservoir, len(inputs))
        terms += [level * drive for level, drive in zip(inputs, drives, strict=True)]
    return SparsePauliOp.sum(terms).simplify(atol=0, rtol=0)


def drive_operators(reservoir: Reservoir, n_channels: int) -> list[SparsePauliOp]:
    """What each channel's value multiplies in H."""
    channels, qubits = reservoir.inputs(n_channels)
    return [
        reservoir.kappa * sum(occupation(q, reservoir.n_sites) for q in qubits[channels == channel])
        for channel in range(n_channels)
    ]


def drive_diagonal(reservoir: Reservoir) -> np.ndarray:
    """What the value of a single channel multiplies, for each of the 2^N states."""
    mask = np.sum(1 << reservoir.inputs(1).qubits)
    return reservoir.kappa * np.bitwise_count(np.arange(2**reservoir.n_sites) & mask)


def hamiltonian_matrix(reservoir: Reservoir) -> np.ndarray:
    """The undriven H on all 2^N states, in Qiskit's order."""
    require_memory("the many-body Hamiltonian", lambda n: 100 * 4**n, reservoir.n_sites, "sites")
    chain = qubit_hamiltonian(replace(reservoir, scramble=None, initial_state="neel")).to_matrix()
    return reservoir.scramble.apply(chain) if reservoir.scramble else chain


def number_sectors(reservoir: Reservoir) -> list[np.ndarray]:
    """The states of each particle number, or all states together if H mixes those."""
    states = np.arange(2**reservoir.n_sites)
    if not reservoir.conserves_number:
        return [states]
    return [states[np.bitwise_count(states) == k] for k in range(reservoir.n_sites + 1)]


def jump_operators(reservoir: Reservoir) -> list[SparsePauliOp]:
    """The Lindblad operators, each with the square root of its rate; none has rate zero."""
    n, rates = reservoir.n_sites, reservoir.rates
    jumps = []
    for qubit in range(n):
        string = "Z" * qubit if rates.jumps == "fermionic" else "I" * qubit
        lower = SparsePauliOp.from_sparse_list(
            [(string + "X", range(qubit + 1), 0.5), (string + "Y", range(qubit + 1), 0.5j)], n
        )
        jumps += [
            (rates.dephasing, occupation(qubit, n)),
            (rates.damping, lower),
            (rates.damping * rates.nbar, lower.adjoint()),
        ]
    return [rate**0.5 * operator for rate, operator in jumps if rate]


def state_vector(reservoir: Reservoir) -> np.ndarray:
    """The initial state's amplitudes, in Qiskit's order."""
    orbitals, state = reservoir.initial_orbitals(), np.zeros(2**reservoir.n_sites)
    occupied = np.array(list(combinations(range(reservoir.n_sites), reservoir.n_particles)), int)
    state[(1 << occupied).sum(axis=1)] = np.linalg.det(orbitals[occupied])
    return state
