"""Any gates on neighbouring qubits, gathered into one pass for each run on a pair.

An ideal circuit acts on the real parts of a state vector, followed by its imaginary parts. A noisy
one acts on the mean of every Pauli string, with two bits for each qubit's I, X, Y or Z. On a device
these are the native gates that Aer is given, each with its error.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from qiskit.quantum_info import PTM

from qrc_hw.circuits.program import Circuits, GateProgram
from qrc_hw.circuits.routing import in_pairs
from qrc_hw.circuits.to_qiskit import block_circuit, circuit_parts, linear_angle
from qrc_hw.devices.aer_noise import idling_block
from qrc_hw.devices.device import Device
from qrc_hw.devices.gate_errors import gate_error
from qrc_hw.devices.noise import with_refill_errors
from qrc_hw.model.observables import all_outcomes
from qrc_hw.simd import Starts
from qrc_hw.solvers.gates.passes import ANGLES, FIT, Passes, run_passes


class _Step(NamedTuple):
    """One gate or channel: its matrix, or five of them if it has a slot."""

    qubits: tuple[int, ...]
    terms: np.ndarray
    slot: int = -1
    offset: float = 0.0
    gain: float = 0.0


def vector_probabilities(circuits: Circuits, chain: None = None) -> np.ndarray:
    """The probability of each outcome at each stop, (n_circuits, n_stops, 2^n_qubits)."""
    size = 2**circuits.program.n_qubits
    start = Starts(np.zeros(1, np.int64), np.ones((1, 1)))
    passes = _passes(circuits.program, None)
    found = run_passes(passes, start, np.arange(2 * size), circuits.parameters, circuits.stops)
    return found[..., :size] ** 2 + found[..., size:] ** 2


def matrix_probabilities(circuits: Circuits, chain: Device | None = None) -> np.ndarray:
    """The same, under the program's channels and the chain's noise."""
    n = circuits.program.n_qubits
    strings_of_z = all_outcomes(n) @ (3 << 2 * np.arange(n))
    start = Starts(strings_of_z, np.ones((1, 2**n)))
    passes = _passes(circuits.program, chain)
    return outcome_chances(
        run_passes(passes, start, strings_of_z, circuits.parameters, circuits.stops)
    )


def one_block(
    program: GateProgram,
    chain: Device | None,
    starts: Starts,
    watched: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """The watched Pauli strings' means after a block with resets, for each row of parameters."""
    parameters, once = np.ascontiguousarray(rows[:, None]), np.ones(1, np.int64)
    return run_passes(step_passes(program, chain), starts, watched, parameters, once)[:, 0]


@lru_cache(maxsize=64)
def step_passes(program: GateProgram, chain: Device | None) -> Passes:
    """One block of a program with resets, for a solver that sets the initial bits itself."""
    return _passes(replace(with_refill_errors(program, chain), occupied=()), chain)


def outcome_chances(means: np.ndarray) -> np.ndarray:
    """From the means of every string of I and Z, along the last axis."""
    found = means.copy()
    for qubit in range(means.shape[-1].bit_length() - 1):
        view = found.reshape(*found.shape[:-1], -1, 2, 2**qubit)
        without, with_z = view[..., 0, :] / 2, view[..., 1, :] / 2
        view[..., 0, :], view[..., 1, :] = without + with_z, without - with_z
    return found


@lru_cache(maxsize=64)
def _passes(program: GateProgram, chain: Device | None) -> Passes:
    """On a state vector if the gates are ideal and nothing is reset, or else on Pauli strings."""
    n, is_pure = program.n_qubits, program.is_unitary and chain is None
    parts = circuit_parts(program, partial(idling_block, chain=chain) if chain else block_circuit)
    runs = [in_pairs(((s.qubits, s) for s in _steps(p, is_pure, chain)), n) for p in parts]
    products = [_factors(qubit, run, is_pure) for part in runs for qubit, run in part]
    factors = [factor for product in products for factor in product]

    levels = 2 if is_pure else 4
    stride = levels ** np.array([qubit for part in runs for qubit, _ in part], np.int64)
    offsets = pair_offsets(stride, n, is_pure)
    return Passes(
        offsets,
        stride,
        levels**2 * stride,
        np.cumsum([0, *map(len, products)]),
        np.array([factor.terms for factor in factors]).reshape(-1, 5, *offsets.shape[1:] * 2),
        np.array([factor.slot for factor in factors], np.int64),
        np.array([factor.offset for factor in factors]),
        np.array([factor.gain for factor in factors]),
        len(runs[0]),
        len(runs[0]) + len(runs[1]),
        2 * 2**n if is_pure else 4**n,
    )


def pair_offsets(stride: np.ndarray, n_qubits: int, is_pure: bool) -> np.ndarray:
    """`Passes.offsets`, for pairs whose lower qubits have these strides."""
    if not is_pure:
        return np.outer(stride, np.arange(16))
    real_parts = np.outer(stride, np.arange(4))
    return np.hstack([real_parts, real_parts + 2**n_qubits])


def _steps(circuit: QuantumCircuit, is_pure: bool, chain: Device | None) -> Iterator[_Step]:
    for instruction in circuit.data:
        if instruction.name in ("barrier", "delay"):
            continue
        qubits = tuple(circuit.find_bit(qubit).index for qubit in instruction.qubits)
        operation = instruction.operation
        if instruction.is_parameterized():
            terms = _terms_of(operation.base_class, is_pure)
            yield _Step(qubits, terms, *linear_angle(operation.params[0]))
        else:
            yield _Step(qubits, _matrix_of(operation, is_pure)[None])
        if chain and instruction.name in ("sx", "x", chain.gate):
            yield _Step(qubits, gate_error(chain, qubits)[None])


def _matrix_of(operation: Instruction, is_pure: bool) -> np.ndarray:
    return operation.to_matrix() if is_pure else PTM(operation).data.real


@lru_cache(maxsize=16)
def _terms_of(rotation: type, is_pure: bool) -> np.ndarray:
    return np.tensordot(FIT, [_matrix_of(rotation(angle), is_pure) for angle in ANGLES], 1)


def _factors(lower: int, run: list[_Step], is_pure: bool) -> list[_Step]:
    """A factor for each step that has a slot, with the constant ones multiplied into them."""
    factors: list[_Step] = []
    for step in run:
        terms = _on_pair(step, lower)
        if is_pure:
            terms = np.block([[terms.real, -terms.imag], [terms.imag, terms.real]])
        if factors and step.slot < 0:
            factors[-1] = factors[-1]._replace(terms=terms @ factors[-1].terms)
        elif factors and factors[-1].slot < 0:
            factors[-1] = step._replace(terms=terms @ factors[-1].terms)
        else:
            factors.append(step._replace(terms=terms))
    return [
        factor._replace(terms=np.pad(factor.terms, [(0, 5 - len(factor.terms)), (0, 0), (0, 0)]))
        for factor in factors
    ]


def _on_pair(step: _Step, lower: int) -> np.ndarray:
    """Its matrices on both qubits, with the lower one as the faster index."""
    terms, size = step.terms, step.terms.shape[1]
    if step.qubits == (lower,):
        return np.kron(np.eye(size), terms)
    if step.qubits == (lower + 1,):
        return np.kron(terms, np.eye(size))
    if step.qubits[0] == lower:
        return terms
    exchanged = np.arange(size).reshape(round(size**0.5), -1).T.ravel()
    return terms[:, exchanged][:, :, exchanged]
