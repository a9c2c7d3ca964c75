"""The solvers for any program. They gather each run of operations on a pair into one pass.

An ideal circuit acts on the real parts of a state vector, followed by its imaginary parts. A noisy
one acts on the mean of every Pauli string, with two bits for each qubit's I, X, Y or Z. On a device
these are the native gates that Aer is given, each with its error.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate as QiskitGate
from qiskit.circuit import Instruction
from qiskit.quantum_info import PTM

from qrc_hw.circuits.merging import in_pairs
from qrc_hw.circuits.operations import Angle, Relaxation
from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.circuits.to_qiskit import (
    CircuitParts,
    Writer,
    block_circuit,
    circuit_parts,
    deferred,
    elementary,
)
from qrc_hw.devices.aer_noise import timed_block
from qrc_hw.devices.device import Device
from qrc_hw.devices.gate_errors import gate_error, relaxed, unitary_transfer
from qrc_hw.devices.noise import start_chances, with_refill_errors
from qrc_hw.model.observables import all_outcomes
from qrc_hw.simd import Starts
from qrc_hw.solvers.gates.loop import Parts
from qrc_hw.solvers.gates.passes import (
    ANGLES,
    FIT,
    Passes,
    pair_offsets,
    rounded_if_large,
    run_passes,
)


class _Factor(NamedTuple):
    """One gate or channel: its matrix, or five of them if its angle has a slot."""

    qubits: tuple[int, ...]
    terms: np.ndarray
    angle: Angle = Angle()


class _Decay(Instruction):
    """A relaxation with its transfer matrix. Aer's instruction is slow to build and to convert."""

    def __init__(self, relaxation: Relaxation) -> None:
        super().__init__("decay", 1, 0, [])
        self.transfer = relaxation.transfer()


def vector_probabilities(circuits: Circuits, chain: None = None) -> np.ndarray:
    """The probability of each outcome at each stop, (n_circuits, n_stops, 2^n_qubits)."""
    size = 2**circuits.program.n_qubits
    start = Starts(np.zeros(1, np.int64), np.ones((1, 1)))
    found = _run(_vector_passes(circuits.program), start, np.arange(2 * size), circuits, chain)
    return found[..., :size] ** 2 + found[..., size:] ** 2


def matrix_probabilities(circuits: Circuits, chain: Device | None = None) -> np.ndarray:
    """The probability of each outcome at each stop, under channels, reads and a chain's noise."""
    passes, read = _matrix_passes(circuits.program, chain)
    start = Starts(strings_of_z(range(passes.n_qubits)), np.ones((1, 2**passes.n_qubits)))
    return outcome_chances(_run(passes, start, strings_of_z(read), circuits, chain))


def strings_of_z(qubits: Sequence[int]) -> np.ndarray:
    """Where the strings of I and Z on these qubits lie, in the order of their outcomes."""
    return all_outcomes(len(qubits)) @ (3 << 2 * np.array(qubits))


def _run(
    passes: Passes, start: Starts, watched: np.ndarray, circuits: Circuits, chain: Device | None
) -> np.ndarray:
    if (past := circuits.past) is None:
        return run_passes(passes, start, watched, circuits.slots, circuits.stops)
    key, ends = (circuits.program, chain), np.empty((len(circuits), passes.n_elements))
    if (states := past.states(key)) is not None:
        start = Starts(np.arange(passes.n_elements), states)
        passes = passes._replace(parts=passes.parts._replace(opening=(0, 0)))
    found = run_passes(passes, start, watched, circuits.slots, circuits.stops, ends)
    past.keep(key, ends)
    return found


class ReadingPasses(NamedTuple):
    """A program that reads in each block, for a solver that sets and reads the bits itself.

    Attributes:
        passes: on Pauli strings, and on the program's qubits followed by its ancillas.
        read: the qubits that hold the reading after a block. The solver clears the ancillas, and
            puts renewed qubits back to their initial bits. The others keep theirs.
        chances: that each qubit starts in 1. It is above zero for those whose initial bit is 1.
    """

    passes: Passes
    read: tuple[int, ...]
    chances: np.ndarray


@lru_cache(maxsize=64)
def reading_passes(program: Program, chain: Device | None) -> ReadingPasses:
    """The passes of a program that reads in each block, with this chain's noise."""
    parts = circuit_parts(replace(with_refill_errors(program, chain), occupied=()), _writer(chain))
    before, read, _, after = deferred(parts.block)
    after = QuantumCircuit() if program.renewed else after
    passes = _passes_of(parts._replace(block=before), after, False, chain)
    n_ancillas = passes.n_qubits - program.n_qubits
    return ReadingPasses(passes, read, np.pad(start_chances(program, chain), (0, n_ancillas)))


def outcome_chances(means: np.ndarray) -> np.ndarray:
    """Each outcome's probability, from the means of all strings of I and Z along the last axis."""
    found = means.copy()
    for qubit in range(means.shape[-1].bit_length() - 1):
        view = found.reshape(*found.shape[:-1], -1, 2, 2**qubit)
        without, with_z = view[..., 0, :] / 2, view[..., 1, :] / 2
        view[..., 0, :], view[..., 1, :] = without + with_z, without - with_z
    return found


@lru_cache(maxsize=64)
def _vector_passes(program: Program) -> Passes:
    return _passes_of(circuit_parts(program), QuantumCircuit(), True, None)


@lru_cache(maxsize=64)
def _matrix_passes(program: Program, chain: Device | None) -> tuple[Passes, Sequence[int]]:
    """The passes on Pauli strings, and the qubits that hold a reading."""
    if program.reads_each_block:
        parts = circuit_parts(program, _writer(chain))
        before, read, averaging, after = deferred(parts.block)
        passes = _passes_of(parts._replace(block=before), averaging.compose(after), False, chain)
    else:
        passes, read = transfer_passes(program, chain), program.read_qubits
    return rounded_if_large(passes) if chain else passes, read


@lru_cache(maxsize=64)
def transfer_passes(program: Program, chain: Device | None) -> Passes:
    """The passes of a program that is read at its end, as Pauli transfer matrices, from all 0."""
    return _passes_of(circuit_parts(program, _writer(chain)), QuantumCircuit(), False, chain)


def _writer(chain: Device | None) -> Writer:
    write = partial(timed_block, chain=chain) if chain else block_circuit
    return partial(_with_decays, write=write)


def _with_decays(program: Program, write: Writer) -> QuantumCircuit:
    """A block with a `_Decay` for each relaxation, and everything else as `write` gives it."""
    block = QuantumCircuit(program.n_qubits)
    for is_relaxation, run in groupby(program.block, lambda each: isinstance(each, Relaxation)):
        if not is_relaxation:
            block.compose(write(program.part(run)), inplace=True, copy=False)
            continue
        for each in run:
            assert isinstance(each, Relaxation)
            block.append(_Decay(each), each.qubits, copy=False)
    return block


def _passes_of(
    parts: CircuitParts, after: QuantumCircuit, is_pure: bool, chain: Device | None
) -> Passes:
    n_qubits = parts.block.num_qubits
    circuits = parts.start, parts.prelude, parts.block, parts.closing, after
    listed = [[(f.qubits, f) for f in _factors(part, is_pure, chain)] for part in circuits]
    # A lone qubit's pass takes the pair of its first gate in a block, and so widens no light cone.
    joined = [qubits for qubits, _ in reversed(listed[2]) if len(qubits) == 2]
    partners = {qubit: other for a, b in joined for qubit, other in ((a, b), (b, a))}
    runs = [in_pairs(part, n_qubits, partners) for part in listed]
    products = [_product(pair, run, is_pure) for part in runs for pair, run in part]
    factors = [factor for product in products for factor in product]
    qubits = np.array([pair for part in runs for pair, _ in part], np.int64).reshape(-1, 2)
    levels, size = (2, 8) if is_pure else (4, 16)
    terms = np.zeros((len(factors), 5, size, size))
    for own, factor in zip(terms, factors, strict=True):
        own[: len(factor.terms)] = factor.terms.swapaxes(1, 2)
    return Passes(
        qubits,
        pair_offsets(qubits, n_qubits, levels),
        np.cumsum([0, *map(len, products)]),
        terms,
        np.array([factor.angle.slot for factor in factors], np.int64),
        np.array([factor.angle.offset for factor in factors]),
        np.array([factor.angle.gain for factor in factors]),
        Parts.of_lengths(map(len, runs), parts.period),
        n_qubits,
        levels,
    )


def _factors(circuit: QuantumCircuit, is_pure: bool, chain: Device | None) -> Iterator[_Factor]:
    for operation, qubits, angle in elementary(circuit):
        if chain and operation.name == "delay":
            wait = chain.qubits[qubits[0]], operation.duration
            yield _Factor(qubits, relaxed(chain, [wait])[None])
        elif angle is None:
            yield _Factor(qubits, _matrix_of(operation, is_pure)[None])
        else:
            yield _Factor(qubits, _terms_of(operation.base_class, is_pure), angle)
        if chain and operation.name in ("sx", "x", chain.gate):
            yield _Factor(qubits, gate_error(chain, qubits)[None])


def _matrix_of(operation: Instruction, is_pure: bool) -> np.ndarray:
    if isinstance(operation, _Decay):
        return operation.transfer
    if not isinstance(operation, QiskitGate):
        return PTM(operation).data.real
    return operation.to_matrix() if is_pure else unitary_transfer(operation.to_matrix())


@lru_cache(maxsize=16)
def _terms_of(rotation: type, is_pure: bool) -> np.ndarray:
    return np.tensordot(FIT, [_matrix_of(rotation(angle), is_pure) for angle in ANGLES], 1)


def _product(pair: tuple[int, int], run: list[_Factor], is_pure: bool) -> list[_Factor]:
    """A run's factors that have a slot, with the constant ones multiplied into them."""
    factors: list[_Factor] = []
    for each in run:
        terms = _on_pair(each, pair)
        if is_pure:
            terms = np.block([[terms.real, -terms.imag], [terms.imag, terms.real]])
        if factors and each.angle.slot < 0:
            factors[-1] = factors[-1]._replace(terms=terms @ factors[-1].terms)
        elif factors and factors[-1].angle.slot < 0:
            factors[-1] = each._replace(terms=terms @ factors[-1].terms)
        else:
            factors.append(each._replace(terms=terms))
    return factors


def _on_pair(factor: _Factor, pair: tuple[int, int]) -> np.ndarray:
    """A factor's matrices on both qubits, with the lower one as the faster index."""
    terms, size = factor.terms, factor.terms.shape[1]
    if len(factor.qubits) == 1:  # this is `np.kron`, which takes five times as long
        alone = terms, np.eye(size)[None]
        lower, upper = alone if factor.qubits == pair[:1] else alone[::-1]
        return (upper[:, :, None, :, None] * lower[:, None, :, None]).reshape(-1, size**2, size**2)
    if factor.qubits == pair:
        return terms
    exchanged = np.arange(size).reshape(round(size**0.5), -1).T.ravel()
    return terms[:, exchanged][:, :, exchanged]
