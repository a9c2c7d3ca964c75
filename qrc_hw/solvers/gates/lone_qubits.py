"""Circuits with every two-qubit gate taken out, so that each qubit evolves alone."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qrc_hw.circuits.program import Circuits, GateProgram
from qrc_hw.circuits.to_qiskit import linear_angle
from qrc_hw.devices.device import Device
from qrc_hw.devices.native import rotations_circuit
from qrc_hw.model.observables import Moments, Pairs
from qrc_hw.random_keys import generator_of, next_uniform
from qrc_hw.simd import kernel
from qrc_hw.solvers.gates.direct import DirectSolver

_HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)


class _Turns(NamedTuple):
    """Each is constant gates, and then a rotation about Z by offset + gain·parameters[slot]."""

    qubit: np.ndarray
    constant: np.ndarray
    offset: np.ndarray
    gain: np.ndarray
    slot: np.ndarray


class LoneQubits(DirectSolver):
    """Keeps the single-qubit gates around and between the CZ gates, without any noise."""

    def shots(
        self, circuits: Circuits, chain: Device | None, n_shots: int, keys: np.ndarray
    ) -> np.ndarray:
        return _draw(lone_occupations(circuits), n_shots, keys)

    def moments(
        self, circuits: Circuits, chain: Device | None, pairs: Pairs, keys: np.ndarray
    ) -> np.ndarray:
        moments = Moments(circuits.program.n_qubits, pairs)
        return moments.evaluate(lone_occupations(circuits))[:, :, None]

    def reading_bytes(self, program: GateProgram, n_moments: int) -> int:
        return 32 * n_moments


def lone_occupations(circuits: Circuits) -> np.ndarray:
    """The chance that each qubit is 1, (n_circuits, n_stops, n_qubits)."""
    program = circuits.program
    start = np.eye(2, dtype=complex)[np.isin(range(program.n_qubits), program.occupied).astype(int)]
    parts = map(_turns, program.parts)
    return _occupations(start, *parts, circuits.parameters, circuits.stops, bool(program.resets))


@lru_cache(maxsize=16)
def _turns(part: GateProgram) -> _Turns:
    circuit, turns = rotations_circuit(part), []
    constants = [np.eye(2, dtype=complex)] * part.n_qubits
    for step in circuit.data:
        if len(step.qubits) > 1:
            continue
        qubit = circuit.find_bit(step.qubits[0]).index
        if not step.is_parameterized():
            constants[qubit] = step.matrix @ constants[qubit]
            continue
        slot, offset, gain = linear_angle(step.params[0])
        to_z = {"rx": _HADAMARD, "rz": np.eye(2)}[step.name].astype(complex)
        turns.append((qubit, to_z @ constants[qubit], offset, gain, slot))
        constants[qubit] = to_z
    turns += [(qubit, last, 0.0, 0.0, -1) for qubit, last in enumerate(constants)]
    return _Turns(*map(np.array, zip(*turns, strict=True)))


@kernel
def _occupations(
    start: np.ndarray,
    opening: _Turns,
    block: _Turns,
    closing: _Turns,
    parameters: np.ndarray,
    stops: np.ndarray,
    is_reset: bool,
) -> np.ndarray:
    out = np.empty((len(parameters), len(stops), len(start)))
    for circuit, rows in enumerate(parameters):
        states, stop = start.copy(), 0
        _turn(states, opening, rows[0])
        for done in range(1, stops[-1] + 1):
            _turn(states, block, rows[done - 1])
            if done == stops[stop]:
                closed = states.copy()
                _turn(closed, closing, rows[done - 1])
                out[circuit, stop] = closed[:, 1].real ** 2 + closed[:, 1].imag ** 2
                stop += 1
            if is_reset:
                states = start.copy()
    return out


@kernel
def _turn(states: np.ndarray, turns: _Turns, row: np.ndarray) -> None:
    for turn, q in enumerate(turns.qubit):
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
