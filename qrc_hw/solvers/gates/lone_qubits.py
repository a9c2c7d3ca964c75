"""Circuits with every two-qubit gate taken out, so that each qubit evolves alone."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain as chained
from itertools import groupby
from typing import NamedTuple

import numpy as np
from qiskit.quantum_info import PTM

from qrc_hw.circuits.operations import (
    Angle,
    Channel,
    Gate,
    Operation,
    Probe,
    Read,
    Relaxation,
    Reset,
)
from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.circuits.to_qiskit import elementary
from qrc_hw.devices.device import Device
from qrc_hw.devices.gate_errors import unitary_transfer
from qrc_hw.devices.native import gates_circuit
from qrc_hw.errors import InputError
from qrc_hw.model.observables import BitStrings, Moments, Pairs
from qrc_hw.model.paulis import TO_Z
from qrc_hw.random_keys import generator_of, next_uniform
from qrc_hw.simd import kernel
from qrc_hw.solvers.gates.direct import DirectSolver
from qrc_hw.solvers.gates.loop import Parts, Span, run_each_circuit

_AXES = {"rx": "X", "ry": "Y"}  # of the rotations that are not about Z
_TO_ZERO = np.outer([1.0, 0, 0, 1], [1, 0, 0, 0])
_FLIP, _DEPHASING = np.diag([1.0, 1, -1, -1]), np.diag([1.0, 0, 0, 1])


class _Turn(NamedTuple):
    """A row of the state becomes a constant map of the row `source`, and then turns about Z.

    A row holds the means of I, X, Y and Z. There is one for each qubit, and then one for each bit.
    """

    row: int
    source: int
    constant: np.ndarray
    angle: Angle = Angle()


class _Turns(NamedTuple):
    """A program's turns as arrays, and the rows that hold its reading."""

    row: np.ndarray
    source: np.ndarray
    constant: np.ndarray
    offset: np.ndarray
    gain: np.ndarray
    slot: np.ndarray
    read: np.ndarray
    parts: Parts


class LoneQubits(DirectSolver):
    """The direct solver that keeps the one-qubit gates around the CZ gates, and has no device."""

    def shots(
        self, circuits: Circuits, chain: Device | None, n_shots: int, keys: np.ndarray
    ) -> np.ndarray:
        return _draw(lone_occupations(circuits), n_shots, keys)

    def moments(
        self, circuits: Circuits, chain: Device | None, pairs: Pairs, keys: np.ndarray
    ) -> np.ndarray:
        moments = Moments(circuits.program.n_qubits, pairs)
        return moments.evaluate(lone_occupations(circuits))[:, :, None]

    def reading_bytes(self, program: Program, n_moments: int) -> int:
        return 32 * n_moments


def lone_probabilities(circuits: Circuits, chain: Device | None = None) -> np.ndarray:
    """The probability of each outcome at each stop, (n_circuits, n_stops, 2^n_bits)."""
    occupations = lone_occupations(circuits)
    return BitStrings(occupations.shape[-1]).evaluate(occupations)


def lone_occupations(circuits: Circuits) -> np.ndarray:
    """The chance that each bit of a reading is 1, (n_circuits, n_stops, n_bits)."""
    program, turns = circuits.program, _turns(circuits.program)
    start = np.tile([1.0, 0, 0, 1], (program.n_qubits + len(turns.read), 1))
    start[list(program.occupied), 3] = -1
    return _occupations(start, turns, circuits.slots, circuits.stops).clip(0, 1)


@lru_cache(maxsize=16)
def _turns(program: Program) -> _Turns:
    read = np.array(program.read_qubits)
    if len(set(program.read_qubits)) < len(read):
        raise InputError("a qubit that is measured twice in a step gives bits that are not its own")
    parts = [_merged(_turns_of(part)) for part in program.parts]
    rows, sources, constants, angles = zip(*chained.from_iterable(parts), strict=True)
    columns = map(np.array, (rows, sources, constants, *zip(*angles, strict=True)))
    if program.reads_each_block:
        read = program.n_qubits + np.arange(len(read))
    row, source, constant, offset, gain, slot = columns
    parts_of_turns = Parts.of_lengths(map(len, parts), program.period)
    return _Turns(row, source, constant, offset, gain, slot, read, parts_of_turns)


def _turns_of(part: Program) -> Iterator[_Turn]:
    reads = iter(part.reads)
    for are_gates, run in groupby(part.block, _is_plain_gate):
        if are_gates:
            yield from _turns_of_gates(part.part(run))
            continue
        for each in run:
            if isinstance(each, Read):
                for qubit, bit in zip(each.qubits, next(reads).bits, strict=True):
                    yield _Turn(qubit, qubit, _DEPHASING)
                    yield _Turn(part.n_qubits + bit, qubit, _DEPHASING)
            else:
                yield from _turns_of_other(each)


def _is_plain_gate(operation: Operation) -> bool:
    return isinstance(operation, Gate) and not isinstance(operation, Probe)


def _turns_of_gates(part: Program) -> Iterator[_Turn]:
    for operation, (qubit, *others), angle in elementary(gates_circuit(part)):
        if others:
            continue
        if angle is None:
            yield _Turn(qubit, qubit, unitary_transfer(operation.to_matrix()))
            continue
        to_z = unitary_transfer(TO_Z[_AXES.get(operation.name, "Z")])
        yield _Turn(qubit, qubit, to_z, angle)
        yield _Turn(qubit, qubit, to_z.T)


def _turns_of_other(operation: Operation) -> Iterator[_Turn]:
    """Resets, the model's own dissipation of single sites, and an ancilla's look at its site."""
    first = operation.qubits[0]
    if isinstance(operation, Reset):
        for qubit in operation.qubits:
            yield _Turn(qubit, qubit, _FLIP @ _TO_ZERO if qubit in operation.ones else _TO_ZERO)
    elif isinstance(operation, Probe):
        coherence = np.sqrt(1 - operation.strength**2)
        yield _Turn(operation.qubits[1], first, np.diag([1, 0, 0, operation.strength]))
        yield _Turn(first, first, np.diag([1, coherence, coherence, 1]))
    elif isinstance(operation, Relaxation):
        yield _Turn(first, first, operation.transfer())
    elif isinstance(operation, Channel) and len(operation.qubits) == 1:
        yield _Turn(first, first, PTM(operation.kraus).data.real)


def _merged(turns: Iterable[_Turn]) -> list[_Turn]:
    """The same turns, with each constant one multiplied into the next on its row."""
    merged: list[_Turn] = []
    waiting: dict[int, np.ndarray] = {}
    for turn in turns:
        constant = turn.constant @ waiting.get(turn.source, np.eye(4))
        waiting.pop(turn.row, None)
        if turn.row == turn.source and turn.angle.slot < 0:
            waiting[turn.row] = constant
        else:
            merged.append(turn._replace(constant=constant))
    return merged + [_Turn(row, row, constant) for row, constant in waiting.items()]


@kernel
def _occupations(
    start: np.ndarray, turns: _Turns, slots: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    out = np.empty((len(slots), len(stops), len(turns.read)))
    run_each_circuit(_apply, _observe, turns, start, turns.parts, slots, stops, out)
    return out


@kernel
def _observe(turns: _Turns, states: np.ndarray, out: np.ndarray) -> None:
    for bit, row in enumerate(turns.read):
        out[bit] = (1 - states[row, 3]) / 2


@kernel
def _apply(turns: _Turns, states: np.ndarray, span: Span, slots: np.ndarray) -> None:
    for turn in range(*span):
        source, row, matrix = turns.source[turn], turns.row[turn], turns.constant
        a, b, c = states[source, 1], states[source, 2], states[source, 3]
        for i in range(1, 4):
            moved = matrix[turn, i, 1] * a + matrix[turn, i, 2] * b + matrix[turn, i, 3] * c
            states[row, i] = matrix[turn, i, 0] + moved
        if turns.slot[turn] >= 0:
            angle = turns.offset[turn] + turns.gain[turn] * slots[turns.slot[turn]]
            x, y, cos, sin = states[row, 1], states[row, 2], np.cos(angle), np.sin(angle)
            states[row, 1], states[row, 2] = cos * x - sin * y, sin * x + cos * y


@kernel
def _draw(occupations: np.ndarray, n_shots: int, keys: np.ndarray) -> np.ndarray:
    n_circuits, n_stops, n_qubits = occupations.shape
    bits = np.empty((n_circuits, n_stops, n_shots, n_qubits), np.uint8)
    for circuit, stop in np.ndindex(n_circuits, n_stops):
        generator = generator_of(keys[circuit, stop])
        for shot in range(n_shots):
            for q in range(n_qubits):
                bits[circuit, stop, shot, q] = (
                    next_uniform(generator) < occupations[circuit, stop, q]
                )
    return bits
