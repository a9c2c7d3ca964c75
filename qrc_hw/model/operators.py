"""The Jordan–Wigner image of a reservoir: site j is qubit j − 1, and n = (1 − Z)/2."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from qiskit.quantum_info import SparsePauliOp

from qrc_hw.model.reservoir import Reservoir


def occupation(qubit: int, n_qubits: int) -> SparsePauliOp:
    return SparsePauliOp.from_sparse_list([("", [], 0.5), ("Z", [qubit], -0.5)], n_qubits)


def qubit_hamiltonian(reservoir: Reservoir, value: ArrayLike | None = None) -> SparsePauliOp:
    """H while the input is held at `value` (one number per channel), or undriven."""
    n = reservoir.n_sites
    energies = np.array(reservoir.potential)
    if value is not None:
        inputs = np.atleast_1d(value)
        energies[reservoir.input_qubits(len(inputs))] += reservoir.kappa * inputs
    hops = [(pauli, [qubit, qubit + 1], -0.5) for qubit in range(n - 1) for pauli in ("XX", "YY")]
    terms = [energy * occupation(qubit, n) for qubit, energy in enumerate(energies.tolist())]
    return SparsePauliOp.sum([SparsePauliOp.from_sparse_list(hops, n), *terms]).simplify(atol=0)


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
    occupied = np.array(list(combinations(range(reservoir.n_sites), reservoir.n_particles)))
    state[(1 << occupied).sum(axis=1)] = np.linalg.det(orbitals[occupied])
    return state
