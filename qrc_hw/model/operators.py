"""The Jordan–Wigner image of a reservoir: site j is qubit j − 1, and n = (1 − Z)/2."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse import csr_array, eye_array, kron

from qrc_hw.errors import InputError, check_finite, check_integer
from qrc_hw.memory import require_memory
from qrc_hw.model.initial_state import GROUND, is_prepared, state_vectors
from qrc_hw.model.observables import all_outcomes, numbers_of
from qrc_hw.model.paulis import PauliTerms
from qrc_hw.model.reservoir import Reservoir


def occupation(qubit: int, n_qubits: int) -> SparsePauliOp:
    """The operator n = (1 − Z)/2 on one qubit."""
    return SparsePauliOp.from_sparse_list([("", [], 0.5), ("Z", [qubit], -0.5)], n_qubits)


def qubit_hamiltonian(reservoir: Reservoir, value: ArrayLike | None = None) -> SparsePauliOp:
    """The reservoir's Hamiltonian on qubits. Site j is qubit j − 1.

    Args:
        reservoir: any whose step is not a circuit.
        value: the input that is held, one number for each channel; None for no input.

    Raises:
        InputError: for a reservoir whose step is a circuit, or a value that does not fit it.
    """
    if reservoir.circuit:
        raise InputError("a reservoir whose step is a circuit has no Hamiltonian")
    n = reservoir.n_sites
    if reservoir.scramble:
        terms = [SparsePauliOp.from_operator(hamiltonian_matrix(reservoir), atol=0, rtol=0)]
    else:
        terms = [_couplings(reservoir)]
        terms += [energy * occupation(q, n) for q, energy in enumerate(reservoir.potential)]
        terms += [
            reservoir.interaction * (occupation(q, n) @ occupation(q + 1, n)) for q in range(n - 1)
        ]
    if value is not None:
        inputs = [check_finite("value", each) for each in np.atleast_1d(value).tolist()]
        n_channels = check_integer("the number of channels of value", len(inputs), 1)
        drives = drive_operators(reservoir, n_channels)
        terms += [level * drive for level, drive in zip(inputs, drives, strict=True)]
    return SparsePauliOp.sum(terms).simplify(atol=0, rtol=0)


def drive_operators(reservoir: Reservoir, n_channels: int) -> list[SparsePauliOp]:
    """What each channel's value multiplies in H. That is 0 if it is written into a state."""
    channels, qubits = reservoir.open_loop.inputs(n_channels)
    if reservoir.paulis and reservoir.paulis.drives:
        drives = [SparsePauliOp.from_list(terms) for terms in reservoir.paulis.drives]
    else:
        drives = [
            sum(occupation(q, reservoir.n_sites) for q in qubits[channels == channel])
            for channel in range(n_channels)
        ]
    return [(reservoir.kappa if reservoir.is_driven_by_field else 0.0) * each for each in drives]


def pauli_operators(reservoir: Reservoir, n_channels: int) -> list[PauliTerms]:
    """The undriven H and then each channel's drive, without their constants."""
    drives = drive_operators(reservoir, n_channels)
    return [undriven_terms(reservoir), *map(_without_constant, drives)]


def undriven_terms(reservoir: Reservoir) -> PauliTerms:
    """The undriven H, without its constant."""
    return _without_constant(qubit_hamiltonian(reservoir))


def _without_constant(operator: SparsePauliOp) -> PauliTerms:
    terms = operator.simplify(atol=0, rtol=0).to_list()
    return {label: weight.real for label, weight in terms if weight.real and set(label) != {"I"}}


def hamiltonian_matrix(reservoir: Reservoir) -> np.ndarray:
    """The undriven H on all 2^N states, in Qiskit's order."""
    require_memory("the many-body Hamiltonian", lambda n: 100 * 4**n, reservoir.n_sites, "sites")
    plain = qubit_hamiltonian(replace(reservoir, scramble=None, initial_state="neel")).to_matrix()
    return reservoir.scramble.apply(plain) if reservoir.scramble else plain


def number_sectors(reservoir: Reservoir) -> list[np.ndarray]:
    """The states of each particle number, or all states together if H mixes those."""
    states = np.arange(2**reservoir.n_sites)
    if not reservoir.conserves_number:
        return [states]
    return [states[np.bitwise_count(states) == k] for k in range(reservoir.n_sites + 1)]


def jump_operators(reservoir: Reservoir) -> list[SparsePauliOp]:
    """The Lindblad operators, each with the square root of its rate; none has rate zero.

    Args:
        reservoir: the model whose `dissipation` they are.
    """
    n, rates = reservoir.n_sites, reservoir.site_rates
    jumps = []
    for qubit in range(n):
        string = "Z" * qubit if reservoir.rates.jumps == "fermionic" else "I" * qubit
        lower = SparsePauliOp.from_sparse_list(
            [(string + "X", range(qubit + 1), 0.5), (string + "Y", range(qubit + 1), 0.5j)], n
        )
        jumps += [
            (rates.dephasing[qubit], occupation(qubit, n)),
            (rates.loss[qubit], lower),
            (rates.gain[qubit], lower.adjoint()),
        ]
    scaled = [float(rate) ** 0.5 * operator for rate, operator in jumps if rate]
    return scaled + reservoir.rates.own_jumps


def dissipator(jump: csr_array) -> csr_array:
    """The map ρ → L·ρ·L† − {L†L, ρ}/2 of a jump operator L, on ρ taken row by row."""
    rates, same = jump.conj().T @ jump, eye_array(jump.shape[0])
    return csr_array(kron(jump, jump.conj()) - (kron(rates, same) + kron(same, rates.T)) / 2)


def initial_amplitudes(reservoir: Reservoir, bits: np.ndarray) -> np.ndarray:
    """The initial state's vectors on these rows of occupations, (n_vectors, len(bits)).

    The state is the sum of their projectors, so only a mixed one has several.
    """
    if is_prepared(reservoir.initial_state):
        return state_vectors(reservoir.initial_state)[:, numbers_of(bits)]
    if reservoir.initial_state != GROUND:
        start = np.isin(np.arange(reservoir.n_sites), reservoir.occupied)
        return (bits == start).all(axis=1).astype(complex)[None]
    amplitudes = np.zeros(len(bits), complex)
    orbitals = reservoir.initial_orbitals()
    for state in np.flatnonzero(bits.sum(axis=1) == reservoir.n_particles):
        amplitudes[state] = np.linalg.det(orbitals[bits[state] == 1])
    return amplitudes[None]


def state_vector(reservoir: Reservoir) -> np.ndarray:
    """A pure initial state's amplitudes, in Qiskit's order."""
    (vector,) = initial_amplitudes(reservoir, all_outcomes(reservoir.n_sites))
    return vector


def _couplings(reservoir: Reservoir) -> SparsePauliOp:
    if reservoir.paulis:
        return SparsePauliOp.from_list(reservoir.paulis.h0)
    terms = []
    for (j, k), amplitude in reservoir.bonds.items():
        x, y = amplitude.real / 2, amplitude.imag / 2
        for first, last, weight in (("X", "X", x), ("Y", "Y", x), ("Y", "X", y), ("X", "Y", -y)):
            if weight:
                terms.append((first + "Z" * (k - j - 1) + last, range(j, k + 1), weight))
    return SparsePauliOp.from_sparse_list(terms, reservoir.n_sites)
