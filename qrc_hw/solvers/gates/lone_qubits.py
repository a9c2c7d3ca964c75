"""Circuits with every two-qubit gate taken out, so that each qubit evolves alone."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qrc_hw.circuits.operations import Angle
from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.circuits.to_qiskit import elementary
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import gates_circuit
from qrc_hw.model.observables import BitStrings, Moments, Pairs
from qrc_hw.model.paulis import TO_Z
from qrc_hw.random_keys import generator_of, next_uniform
from qrc_hw.simd import kernel
from qrc_hw.solvers.gates.direct import DirectSolver
from qrc_hw.solvers.gates.loop import Parts, Span, run_each_circuit

_AXES = {"rx": "X", "ry": "Y"}  # of the rotations that are not about Z


class _Turns(NamedTuple):
    """A program as turns: constant gates, and then a rotation about Z by offset + gain·slot."""

    qubit: np.ndarray
    constant: np.ndarray
    offset: np.ndarray
    gain: np.ndarray
    slot: np.ndarray
    parts: Parts


class LoneQubits(DirectSolver):
    """The direct solver that keeps the one-qubit gates around the CZ gates, without any noise."""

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
    read = list(circuits.program.read_qubits)
    return BitStrings(len(read)).evaluate(lone_occupations(circuits)[..., read])


def lone_records(
    circuit: Circuits, chain: Device | None, shots: int, rng: np.random.Generator
) -> np.ndarray:
    """Each shot's outcome at each stop. Renewed qubits remember nothing, so each is drawn alone."""
    (stops,) = lone_probabilities(circuit)
    return np.array([rng.choice(len(p), shots, p=p / p.sum()) for p in stops])


def lone_occupations(circuits: Circuits) -> np.ndarray:
    """The chance that each qubit is 1, (n_circuits, n_stops, n_qubits)."""
    program = circuits.program
    start = np.eye(2, dtype=complex)[np.isin(range(program.n_qubits), program.occupied).astype(int)]
    if not program.renewed:
        return _occupations(start, _turns(program), circuits.slots, circuits.stops)
    # Every block starts the qubits that are read anew, so it is a circuit of its own.
    blocks = np.ascontiguousarray(circuits.slots[:, circuits.stops - 1])
    rows, once = blocks.reshape(-1, 1, program.n_slots), np.ones(1, np.int64)
    return _occupations(start, _turns(program), rows, once).reshape(*blocks.shape[:2], -1)


@lru_cache(maxsize=16)
def _turns(program: Program) -> _Turns:
    parts = [_turns_of(part) for part in program.parts]
    columns = zip(*(turn for part in parts for turn in part), strict=True)
    qubit, constant, offset, gain, slot = map(np.array, columns)
    return _Turns(qubit, constant, offset, gain, slot, Parts.of_lengths(*map(len, parts)))


def _turns_of(part: Program) -> list[tuple]:
    constants, turns = [np.eye(2, dtype=complex)] * part.n_qubits, list[tuple]()
    for operation, (qubit, *others), angle in elementary(gates_circuit(part)):
        if others:
            continue
        if angle is None:
            constants[qubit] = operation.to_matrix() @ constants[qubit]
            continue
        to_z = TO_Z[_AXES.get(operation.name, "Z")]
        turns.append((qubit, to_z @ constants[qubit], *angle))
        constants[qubit] = to_z.conj().T
    return turns + [(qubit, last, *Angle()) for qubit, last in enumerate(constants)]


@kernel
def _occupations(
    start: np.ndarray, turns: _Turns, slots: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    out = np.empty((len(slots), len(stops), len(start)))
    run_each_circuit(_apply, _observe, turns, start, turns.parts, slots, stops, out)
    return out


@kernel
def _observe(turns: _Turns, states: np.ndarray, out: np.ndarray) -> None:
    for q in range(len(states)):
        out[q] = states[q, 1].real ** 2 + states[q, 1].imag ** 2


@kernel
def _apply(turns: _Turns, states: np.ndarray, span: Span, row: np.ndarray) -> None:
    for turn in range(*span):
        q = turns.qubit[turn]
        zero = turns.constant[turn, 0, 0] * states[q, 0] + turns.constant[turn, 0, 1] * states[q, 1]
        one = turns.constant[turn, 1, 0] * states[q, 0] + turns.constant[turn, 1, 1] * states[q, 1]
        if turns.slot[turn] >= 0:
            angle = turns.offset[turn] + turns.gain[turn] * row[turns.slot[turn]]
            one *= complex(np.cos(angle), np.sin(angle))
        states[q, 0], states[q, 1] = zero, one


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
